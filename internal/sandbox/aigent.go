package sandbox

import (
	_ "embed"
	"net/http"
	"net/netip"
	"strings"
	"sync"
)

var (
	//go:embed documents/card.json
	cardDocument string
	//go:embed documents/openapi.json
	openAPIDocument string
)

// aigent stands in for aigentsphere.ai.
type aigent struct {
	limits limits
	script *script

	mu     sync.Mutex // guards what follows, and all that it points to
	issued recent[netip.Addr, *window]
	walks  recent[string, *walk] // by bearer key
}

// reset forgets all but the keys.
func (a *aigent) reset() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.issued = recent[netip.Addr, *window]{}
	for _, w := range a.walks.values() {
		*w = walk{}
	}
}

func (a *aigent) serve(r *request) reply {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch r.route() {
	case "POST /v0/key":
		return a.issueKey(r)
	case "POST /v0/tablet/next":
		return a.next(r, bearerKey(r.header), r.body)
	case "GET /v0/index":
		return ok(index())
	case "GET /v0/find":
		return find(r.parameters().Get("situation"))
	case "GET /card.json":
		return ok(document{"application/json", cardDocument})
	case "GET /openapi.json":
		return ok(document{"application/json", openAPIDocument})
	}
	if r.path == "/mcp" {
		return serveMCP(r, a)
	}
	return fail(http.StatusNotFound, "NOT_FOUND", "no such route").reply()
}

// bearerKey returns "" unless there is exactly one Bearer credential.
func bearerKey(h http.Header) string {
	scheme, key, _ := strings.Cut(h.Get("Authorization"), " ")
	if len(h.Values("Authorization")) != 1 || !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return key
}

type keyReply struct {
	Key  string `json:"key"`
	Tier string `json:"tier"`
}

func (a *aigent) issueKey(r *request) reply {
	issued, found := a.issued.get(r.client)
	if !found {
		issued = &window{}
		a.issued.put(r.client, issued)
	}
	if !issued.spend(a.limits.aigentKeys, r.now) {
		return failUntilMidnight("RATE_LIMITED", "this address has had its keys for the day").reply()
	}
	key := "sandbox_" + newToken()
	a.walks.put(key, &walk{})
	return ok(keyReply{Key: key, Tier: "free"})
}

// A failure is the error contract: always a code, and retryable beside it.
type failure struct {
	status     int
	Error      string   `json:"error"`
	Code       string   `json:"code"`
	Retryable  bool     `json:"retryable"`
	RetryAfter string   `json:"retry_after,omitzero"`
	Hint       string   `json:"hint,omitzero"`
	Fields     []string `json:"fields,omitzero"`
	KnownUnits []string `json:"known_units,omitzero"`
}

func fail(status int, code, message string, fields ...string) *failure {
	return &failure{status: status, Error: message, Code: code, Fields: fields}
}

func failUntilMidnight(code, message string) *failure {
	return &failure{status: http.StatusTooManyRequests, Error: message, Code: code, Retryable: true, RetryAfter: "00:00 UTC"}
}

func (f *failure) reply() reply { return reply{status: f.status, body: f} }
