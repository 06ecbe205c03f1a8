package app

import (
	"context"
	"net/http"

	"sidesign/internal/achromat"
	"sidesign/internal/service"
	"sidesign/internal/target"
)

// sandboxControl keeps a test's control requests from leaving the machine, and
// has the App forget what they make untrue.
type sandboxControl struct{ app *App }

func (a *App) sandboxControlStep() service.Step { return sandboxControl{a} }

// Handle implements [service.Step].
func (c sandboxControl) Handle(ctx context.Context, req *service.Request, next service.Handler) (*service.Reply, error) {
	if req.Service.Name != achromat.Name || req.HasCall() {
		return next.Handle(ctx, req)
	}
	path := target.Loosely(req.URL)
	if !target.Under(path, "/sandbox") {
		return next.Handle(ctx, req)
	}
	if !target.IsLoopback(req.Service.Origin.Hostname()) {
		return nil, service.Forbidden("the /sandbox routes are for a sandbox on this machine, so nothing was sent; " +
			"start sidesign with --sandbox, or give SIDESIGN_ACHROMAT_URL the loopback address of `sidesign sandbox`")
	}
	req.Route.StaysHere = true
	reply, err := next.Handle(ctx, req)
	if err != nil || req.Method != http.MethodPost || reply.StatusCode != http.StatusOK || reply.Header.Get(service.SourceHeader) != "sandbox" {
		return reply, err
	}
	switch path {
	case "/sandbox/reset":
		c.app.forget()
	case "/sandbox/lessons", "/sandbox/faults":
		c.app.forgetRecalls() // A cached reply would hide what the test has just staged.
	}
	return reply, nil
}

// forget clears all that the App has learned from the services.
func (a *App) forget() {
	a.forgetRecalls()
	if a.quota != nil {
		a.quota.Reset()
	}
	if a.identity != nil {
		a.identity.Reset()
	}
	if a.aigent != nil {
		a.aigent.Reset()
	}
}

func (a *App) forgetRecalls() {
	if a.cache != nil {
		a.cache.Reset()
	}
}
