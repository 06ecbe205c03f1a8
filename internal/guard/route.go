package guard

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sidesign/internal/chain"
)

const (
	path = "/check"

	// maxCheck leaves room for private values, which are far larger than anything that Achromat takes.
	maxCheck = 1 << 20

	// A check may have this many private pointers, and bytes of them. Each is kept in all of its readings.
	maxPointers, maxPointerBytes = 1000, 32 << 10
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
	d := g.decide(ctx, req, call)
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
func parseCall(req *chain.Request) (call Call, err error) {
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
	if len(fields.Get("private")) > 4*maxPointerBytes { // Decoded, short strings take many times their size.
		return call, errManyPointers
	}
	if json.Unmarshal(fields.JSON(), &call) != nil {
		return call, errors.New("domain, tool and task_description are strings, private is a list of strings, and teach is true or false")
	}
	return call, call.validate()
}

func (c Call) validate() error {
	switch arguments := bytes.TrimSpace(c.Arguments); {
	case c.Tool == "":
		return errors.New("tool is required")
	case !json.Valid(c.Arguments) || arguments[0] != '{' && string(arguments) != "null":
		return errors.New("arguments must be a JSON object")
	case hasTooMany(c.Private):
		return errManyPointers
	}
	return cmp.Or(checkDomain(c.Domain), checkTask(c.Task, c.Teach), checkPointers(c.Private...))
}

var errManyPointers = errors.New("private may list up to 1,000 pointers, of 32 KiB together; " +
	"use * for any key, or point to the object that holds them")

func hasTooMany(pointers []string) bool {
	return len(pointers) > maxPointers || len(strings.Join(pointers, "")) > maxPointerBytes
}
