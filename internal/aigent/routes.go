// Package aigent is the proxy's side of AIgent Sphere: getting the bearer key,
// and adding it to the one HTTP route and the one MCP tool that want it.
package aigent

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/net/target"
	"sidesign/internal/text/rawjson"
)

const (
	// Name is the service's name in paths, metrics and the status.
	Name = "aigent"

	pathKey  = "/v0/key"
	pathNext = "/v0/tablet/next"
	pathMCP  = "/mcp"

	routeKey = "key"
	routeMCP = "mcp"

	// Lesson is the kind of route that takes a lesson from the daily budget.
	Lesson chain.Kind = "lesson"

	// MayUse is the permission that a client needs for this service.
	MayUse chain.Permission = "aigent"
)

// Describe returns the service with its names and routes, and no transport yet.
func Describe(origin *url.URL) *chain.Service {
	return &chain.Service{
		Name: Name, Title: "AIgent Sphere", Hosts: []string{"aigentsphere.ai"}, Origin: origin,
		Paths: []string{"/v0/", pathMCP, pathMCP + "/", "/card.json", "/openapi.json"}, Route: route, Tools: tools(),
		PublicPath: "/v0/index", ErrorBody: errorBody, Permit: permit, RetryAfter: retryAfter,
		// Every walk with a free key ends in this, once the key has been accepted.
		RefusesCall: []string{"ENTITLEMENT_REQUIRED"},
		Screening:   chain.Screening{Fields: []string{"situation", "return_deposit", "instance_id"}, AllowsPersonalData: true},
	}
}

// permit holds a client to its allow= wherever our key could be used.
func permit(req *chain.Request) error {
	if req.Route.Keyed || req.Reaches(pathMCP) {
		return req.Principal.Require(MayUse)
	}
	return nil
}

// retryAfter returns the wait that a buffered reply asks for, which this service may give in its body.
func retryAfter(reply *chain.Reply) time.Duration {
	fields, _ := rawjson.ParseObject(reply.Content)
	switch text := strings.Trim(string(fields.Get("retry_after")), `"`); {
	case reply.Header.Get("Retry-After") != "":
		return reply.RetryAfter()
	case text == "00:00 UTC":
		return untilMidnight(reply)
	default:
		return reply.ParseWait(text)
	}
}

// untilMidnight returns what is left of the UTC day by the service's clock.
func untilMidnight(reply *chain.Reply) time.Duration {
	const day = 24 * time.Hour
	now := reply.Date()
	return now.Truncate(day).Add(day).Sub(now)
}

// errorBody gives our own errors the fields that the service promises on all of its own.
func errorBody(e *chain.Error) []byte {
	body, _ := json.Marshal(struct { // Strings, booleans and numbers always marshal.
		chain.ErrorFields
		RetryAfter int     `json:"retry_after,omitempty"`
		UnitSHA256 *string `json:"unit_sha256"` // Null says that there is no lesson.
	}{ErrorFields: e.Fields(), RetryAfter: chain.Seconds(e.RetryAfter)})
	return append(body, '\n')
}

// route recognises what gets our key by its exact path, and what could mint
// another key by any spelling.
func route(method string, u *url.URL) chain.Route {
	switch target.Path(u) {
	case pathNext:
		return chain.Route{Name: "next", Kind: Lesson.IfPost(method), Keyed: method == http.MethodPost}
	case pathMCP, pathMCP + "/":
		return chain.Route{Name: routeMCP, Kind: chain.MCP.IfPost(method)}
	case "/v0/index":
		return chain.Route{Name: "index"}
	case "/v0/find":
		return chain.Route{Name: "find"}
	}
	switch path := target.Loosely(u); {
	case path == pathKey:
		return chain.Route{Name: routeKey}
	case path == pathMCP && method == http.MethodPost:
		return chain.Route{
			Name: "other", Access: chain.Nobody, Refusal: chain.BadRequest("write the MCP endpoint's path as "+pathMCP, ""),
		}
	default:
		return chain.Route{Name: "other"}
	}
}
