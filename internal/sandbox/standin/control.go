package standin

import (
	"context"
	"net/http"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/session"
	"sidesign/internal/aigent"
	"sidesign/internal/chain"
	"sidesign/internal/net/target"
)

const pathReset = "/sandbox/reset"

// Control is the step that keeps a test's control requests from leaving the
// machine, and builds again whatever remembers something that they make untrue.
type Control struct {
	// Each of these is nil while its service is off.
	Achromat *session.Session
	AIgent   *aigent.Session
}

// Handle implements [chain.Step].
func (c Control) Handle(ctx context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	if req.Service.Name != achromat.Name || req.HasCall() || !req.Reaches("/sandbox") {
		return next.Handle(ctx, req)
	}
	if !target.IsLoopback(req.Service.Origin.Hostname()) {
		return nil, chain.Forbidden("the /sandbox routes are for a sandbox on this machine, so nothing was sent",
			"start sidesign with --sandbox, or give SIDESIGN_ACHROMAT_URL the loopback address of `sidesign sandbox`")
	}
	req.Route.StaysHere = true
	reply, err := next.Handle(ctx, req)
	if err == nil && isCarriedOut(req, reply) {
		c.follow(target.Loosely(req.URL))
	}
	return reply, err
}

func isCarriedOut(req *chain.Request, reply *chain.Reply) bool {
	return req.Method == http.MethodPost && reply.StatusCode == http.StatusOK && reply.Header.Get(chain.SourceHeader) == "sandbox"
}

// OnReset is the step that calls itself once a sandbox has been reset. Unlike [Control], it also serves in a relay.
type OnReset func()

// Handle implements [chain.Step].
func (restart OnReset) Handle(ctx context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	reply, err := next.Handle(ctx, req)
	if err == nil && isCarriedOut(req, reply) && target.Loosely(req.URL) == pathReset {
		restart()
	}
	return reply, err
}

// follow acts on a control request that the sandbox has carried out.
func (c Control) follow(path string) {
	switch path {
	case pathReset:
		if c.AIgent != nil {
			c.AIgent.Restart()
		}
		c.Achromat.Restart()
	case "/sandbox/lessons", "/sandbox/faults": // A cached reply would hide what the test has just staged.
		c.Achromat.RestartCache()
	}
}
