// Package authorise decides whether a caller may make a request.
package authorise

import (
	"context"
	"fmt"
	"strings"

	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/service"
	"sidesign/internal/target"
)

// A Step refuses what the route's or the client's rules forbid. It comes before
// every step that could answer a request or charge for it.
type Step struct{}

// Handle implements [service.Step].
func (Step) Handle(ctx context.Context, req *service.Request, next service.Handler) (*service.Reply, error) {
	if err := Check(req); err != nil {
		return nil, err
	}
	return next.Handle(ctx, req)
}

// Check returns the [*service.Error] that refuses req, or nil. It counts nothing,
// so it can be asked again while the request runs.
func Check(req *service.Request) error {
	switch route, rules := req.Route, req.Principal.Rules; {
	case !req.Service.On():
		return req.Service.ErrOff()
	case route.Access == service.Nobody, route.Access == service.NoClients && req.Principal.IsClient:
		return route.Refusal
	case rules.Allow == nil && rules.Domains == nil:
		return nil
	case req.Service.Name == achromat.Name:
		return checkAchromat(req)
	case req.Service.Name == aigent.Name && (route.Keyed || reaches(req, "/mcp")):
		return require(req.Principal, service.MayUseAIgent)
	default: // This includes sidesign's own MCP server, whose tool calls come here one by one.
		return nil
	}
}

// reaches reports whether some router could take req's path for route or for one
// below it. SIDESIGN_ALLOWED_PATHS can open such spellings, and must not lift a rule.
func reaches(req *service.Request, route string) bool {
	path, _, _ := strings.Cut(target.Loosely(req.URL), ";")
	return target.Under(path, route)
}

func require(client service.Principal, permission service.Permission) error {
	if client.Rules.Allows(permission) {
		return nil
	}
	return service.Forbidden(fmt.Sprintf("the client %s may not use %s; an operator can add that to its allow= in the clients file", client.Name, permission))
}
