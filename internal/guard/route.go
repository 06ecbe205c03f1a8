package guard

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/guard/mask"
	"sidesign/internal/guard/rules"
)

const (
	path = "/check"

	// maxCheck leaves room for private values, which are far larger than anything that Achromat takes.
	maxCheck = 1 << 20
)

// Route implements [chain.Endpoint], for /sidesign/check.
func (g *Guard) Route(_ string, u *url.URL) (chain.Route, bool) {
	return chain.Route{Name: "check", Kind: "check", Carries: chain.UnmaskedCall, StaysHere: true, MaxBody: maxCheck}, u.Path == path
}

// Handle implements [chain.Endpoint].
func (g *Guard) Handle(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
	call, err := parseCall(req)
	if err != nil {
		return nil, chain.BadRequest(err.Error(), "")
	}
	d := g.decide(ctx, req, &Case{Choice: &rules.Choice{Rule: &rules.Rule{Action: rules.Check}}, call: call})
	body, _ := json.Marshal(d) // A lesson has been parsed, and all else always marshals.
	return d.reply(append(body, '\n')), nil
}

// reply returns a reply with the decision's status.
func (d Decision) reply(body []byte) *chain.Reply {
	reply := chain.OwnReply(chain.FromProxy, body)
	switch d.Answer {
	case Block:
		reply.StatusCode = http.StatusForbidden
	case Unavailable:
		reply.StatusCode = http.StatusServiceUnavailable
	}
	if d.RetryAfter > 0 {
		reply.Header.Set("Retry-After", strconv.Itoa(d.RetryAfter))
	}
	return reply
}

// parseCall refuses a field that it does not know, since a mistyped "private" would send what was meant to stay.
func parseCall(req *chain.Request) (call mask.Call, err error) {
	names := []string{"domain", "tool", "task_description", "arguments", "private", "teach"}
	fields := req.Fields()
	if req.Method != http.MethodPost || fields == nil {
		return call, errors.New("POST one JSON object, with domain, tool, task_description and arguments")
	}
	for name := range fields.All() {
		if !slices.Contains(names, name) || fields.Count(name) > 1 {
			return call, errors.New("a field is unknown or repeated; the fields are " + strings.Join(names, ", "))
		}
	}
	if len(fields.Get("private")) > 4*mask.MaxPointerBytes { // Decoded, short strings take many times their size.
		return call, mask.ErrManyPointers
	}
	if json.Unmarshal(fields.JSON(), &call) != nil {
		return call, errors.New("domain, tool and task_description are strings, private is a list of strings, and teach is true or false")
	}
	return call, call.Validate()
}
