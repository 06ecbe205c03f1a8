// Package authorise decides whether a caller may make a request.
package authorise

import (
	"context"

	"sidesign/internal/service"
)

// A Step refuses what the route's rules forbid. It comes before every step that
// could answer a request or charge for it.
type Step struct{}

// Handle implements [service.Step].
func (Step) Handle(ctx context.Context, req *service.Request, next service.Handler) (*service.Reply, error) {
	switch route := req.Route; {
	case !req.Service.On():
		return nil, req.Service.ErrOff()
	case route.Access == service.Nobody, route.Access == service.NoClients && req.Principal.IsClient:
		return nil, route.Refusal
	}
	return next.Handle(ctx, req)
}
