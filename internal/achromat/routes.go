package achromat

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"sidesign/internal/service"
	"sidesign/internal/target"
)

const (
	routeRecall    = "recall"
	routeCalibrate = "calibrate"
	routeMe        = "me"
	routeHealth    = "health"
	routeFeed      = "feed"
	routeSearch    = "search"
	routeChallenge = "challenge"
	routeRegister  = "register"
	routeOther     = "other"

	pathMe        = "/api/v1/agents/me"
	pathChallenge = "/api/v1/agents/challenge"
	pathRegister  = "/api/v1/agents/register"
)

// Route names a path in normal form, from a small fixed set.
func Route(path string) string {
	switch path {
	case "/api/v1/recall":
		return routeRecall
	case "/api/v1/calibrate":
		return routeCalibrate
	case pathMe:
		return routeMe
	case "/api/v1/health":
		return routeHealth
	case "/api/v1/feed":
		return routeFeed
	case "/api/v1/search":
		return routeSearch
	case pathChallenge:
		return routeChallenge
	case pathRegister:
		return routeRegister
	}
	if id, ok := strings.CutPrefix(path, "/api/v1/feed/"); ok && isUUID(id) {
		return routeFeed
	}
	return routeOther
}

func isUUID(s string) bool {
	return len(s) == 36 && strings.Count(s, "-") == 4 && strings.Trim(s, "0123456789abcdefABCDEF-") == ""
}

// isSigned reports whether the service wants a signature: everywhere under
// /api/ except on its public routes, each of which is public for one method.
func isSigned(req *http.Request, route string) bool {
	switch route {
	case routeHealth, routeFeed, routeSearch, routeChallenge:
		return req.Method != http.MethodGet
	case routeRegister:
		return req.Method != http.MethodPost
	default:
		return strings.HasPrefix(target.Path(req.URL), "/api/")
	}
}

// permit refuses the routes that obey any key with a role, and keeps a fleet's
// clients to the routes of an agent's daily work.
func (s *Service) permit(u *url.URL, route string, isClient bool) error {
	if route != routeOther && route != routeChallenge && route != routeRegister {
		return nil
	}
	path := target.Loosely(u)
	if slices.ContainsFunc(s.opts.AllowedPaths, func(prefix string) bool {
		return target.Under(path, target.Loosely(target.URL(prefix, "")))
	}) {
		return nil
	}
	switch {
	case target.Under(path, "/api/v1/admin"), target.Under(path, "/api/v1/bounties"):
		return service.Forbidden("this Achromat route is privileged; to allow it, list it in SIDESIGN_ALLOWED_PATHS")
	case isClient && (target.Under(path, "/api") || strings.HasPrefix(target.Path(u), "/api/")):
		return service.Forbidden("clients may reach only recall, calibrate, agents/me, health, feed and search; " +
			"to allow this route, list it in SIDESIGN_ALLOWED_PATHS")
	}
	return nil
}
