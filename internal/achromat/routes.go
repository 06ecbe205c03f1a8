package achromat

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/net/target"
)

const (
	// Name is the service's name in paths, metrics and the status.
	Name = "achromat"

	// canonicalHost serves everything. apiHost serves the API and /mcp, and
	// redirects other pages to canonicalHost.
	canonicalHost = "achromat.ai"
	apiHost       = "mom.achromat.ai"

	pathHealth    = "/api/v1/health"
	pathMe        = "/api/v1/agents/me"
	pathChallenge = "/api/v1/agents/challenge"
	pathRegister  = "/api/v1/agents/register"
	pathMCP       = "/mcp"

	routeRegister = "register"
)

// The routes whose body is a [Call].
const (
	PathRecall    = "/api/v1/recall"
	PathCalibrate = "/api/v1/calibrate"
)

// The kinds of route that have a quota.
const (
	Recall    chain.Kind = "recall"    // asks for a lesson about a tool call
	Calibrate chain.Kind = "calibrate" // asks for a verdict on a tool call
)

// The permissions that a client needs for them.
const (
	MayRecall    chain.Permission = "recall"
	MayCalibrate chain.Permission = "calibrate"
)

// Describe returns the service with its names and routes, and no transport yet.
// The allowed paths are prefixes that are open whatever the other rules say.
func Describe(origin *url.URL, allowedPaths []string) *chain.Service {
	return &chain.Service{
		Name: Name, Title: "Achromat", Hosts: []string{canonicalHost, apiHost}, Origin: origin,
		Route: router{allowedPaths}.route, Permit: permit, Tools: tools(), PublicPath: pathHealth,
	}
}

type router struct{ allowedPaths []string }

// route asks for a signature everywhere under /api/, except on the public routes,
// each of which is public for certain methods.
func (r router) route(method string, u *url.URL) chain.Route {
	path, get := target.Path(u), method == http.MethodGet
	switch {
	case path == PathRecall:
		return callRoute(method, Recall, chain.CallToLookUp)
	case path == PathCalibrate:
		return callRoute(method, Calibrate, chain.CallToJudge)
	case path == pathMe:
		return chain.Route{Name: "me", Keyed: true}
	case path == pathHealth:
		return chain.Route{Name: "health", Keyed: !chain.Repeatable(method)}
	case path == "/api/v1/feed", isFeedEntry(path):
		return chain.Route{Name: "feed", Keyed: !chain.Repeatable(method)}
	case path == "/api/v1/search":
		return chain.Route{Name: "search", Keyed: !get}
	case path == pathChallenge:
		return r.restrict(u, chain.Route{Name: "challenge", Keyed: !get})
	case path == pathRegister:
		return r.restrict(u, chain.Route{Name: routeRegister, Keyed: method != http.MethodPost})
	case path == pathMCP, path == pathMCP+"/":
		return chain.Route{Name: "other", Kind: chain.MCP.IfPost(method)}
	case strings.HasPrefix(target.Loosely(u), PathCalibrate): // A forgiving router would give a verdict here too.
		route := callRoute(method, Calibrate, chain.CallToJudge)
		route.Keyed = strings.HasPrefix(path, "/api/")
		return r.restrict(u, route)
	default:
		return r.restrict(u, chain.Route{Name: "other", Keyed: strings.HasPrefix(path, "/api/")})
	}
}

func callRoute(method string, kind chain.Kind, carries chain.Payload) chain.Route {
	if method != http.MethodPost {
		return chain.Route{Name: string(kind), Keyed: true}
	}
	return chain.Route{Name: string(kind), Kind: kind, Carries: carries, Keyed: true}
}

func isFeedEntry(path string) bool {
	id, ok := strings.CutPrefix(path, "/api/v1/feed/")
	return ok && isUUID(id)
}

func isUUID(id string) bool {
	return len(id) == 36 && strings.Count(id, "-") == 4 && strings.Trim(id, "0123456789abcdefABCDEF-") == ""
}

// restrict shuts the routes that obey any key with a role, and keeps a fleet's
// clients to the routes of an agent's daily work.
func (r router) restrict(u *url.URL, route chain.Route) chain.Route {
	switch path := target.Loosely(u); {
	case slices.ContainsFunc(r.allowedPaths,
		func(prefix string) bool { return target.Under(path, target.Loosely(target.URL(prefix, ""))) }):
	case target.Under(path, "/api/v1/admin"), target.Under(path, "/api/v1/bounties"):
		route.Access = chain.Nobody
		route.Refusal = chain.Forbidden("this Achromat route is privileged", "to allow it, list it in SIDESIGN_ALLOWED_PATHS")
	case target.Under(path, "/api"), strings.HasPrefix(target.Path(u), "/api/"):
		route.Access = chain.NoClients
		route.Refusal = chain.Forbidden("clients may reach only recall, calibrate, agents/me, health, feed and search",
			"to allow this route, list it in SIDESIGN_ALLOWED_PATHS")
	}
	return route
}

// isCanonicalPage reports whether req asks the canonical host, by name, for a
// page that the API's host would only redirect there.
func isCanonicalPage(req *chain.Request) bool {
	path := target.Path(req.URL)
	isPage := !strings.HasPrefix(path, "/api/") && !target.Under(path, pathMCP)
	return req.Host == canonicalHost && chain.Repeatable(req.Method) && isPage
}
