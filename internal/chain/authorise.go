package chain

import (
	"context"
	"fmt"
	"strings"

	"sidesign/internal/net/target"
)

// Authorise is the step that refuses what the route's or the client's rules forbid.
// It comes before every step that could answer a request or charge for it.
type Authorise struct{}

// Handle implements [Step].
func (Authorise) Handle(ctx context.Context, req *Request, next Handler) (*Reply, error) {
	if err := CheckRules(req); err != nil {
		return nil, err
	}
	return next.Handle(ctx, req)
}

// CheckRules returns the [*Error] that refuses req, or nil. It counts nothing, so it can be asked again while the request runs.
func CheckRules(req *Request) error {
	switch route, isClient := req.Route, req.Principal.IsClient; {
	case !req.Service.On():
		return req.Service.ErrOff()
	case route.Access == Nobody, route.Access == NoClients && isClient:
		return route.Refusal
	case !isClient:
		return nil
	case req.Service.Permit == nil:
		return Forbidden("the service "+req.Service.Name+" is not open to clients", "")
	}
	return req.Service.Permit(req)
}

// Reaches reports whether some router could take the request's path for route or for one
// below it. SIDESIGN_ALLOWED_PATHS can open such spellings, and must not lift a rule.
func (r *Request) Reaches(route string) bool {
	path, _, _ := strings.Cut(target.Loosely(r.URL), ";")
	return target.Under(path, route)
}

// Require returns the refusal of a client whose rules lack a permission, or nil.
func (p Principal) Require(permission Permission) error {
	if p.Rules.Allows(permission) {
		return nil
	}
	return Forbidden(fmt.Sprintf("the client %s may not use %s", p.Name, permission),
		"an operator can add that to its allow= in the clients file")
}
