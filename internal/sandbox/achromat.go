package sandbox

import (
	_ "embed"
	"net/http"
	"net/netip"
	"strings"
	"sync"
)

//go:embed documents/skill.md
var skillDocument string

// achromat stands in for mom.achromat.ai.
type achromat struct {
	limits     limits
	difficulty int

	mu           sync.Mutex // guards what follows, and all that it points to
	networks     map[netip.Prefix]*network
	challenges   recent[string, *challenge] // by id
	agents       map[string]*agent          // by public key
	nonces       recent[usedNonce, int64]   // when, in Unix seconds
	calibrations window
}

func newAchromat(l limits, difficulty int) *achromat {
	return &achromat{
		limits:     l,
		difficulty: difficulty,
		networks:   map[netip.Prefix]*network{},
		agents:     map[string]*agent{},
	}
}

func (a *achromat) serve(r *request) reply {
	var caller *agent
	if needsSignature(r) {
		var refusal reply
		if caller, refusal = a.authenticate(r); caller == nil {
			return refusal
		}
	}
	if within(r.path, "/api/v1/admin") || within(r.path, "/api/v1/bounties") {
		return refuse(http.StatusForbidden, "AGENT_ROLE_FORBIDDEN", "every sandbox key has the community role")
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	switch r.route() {
	case "GET /skill.md":
		return ok(document{"text/markdown; charset=utf-8", skillDocument})
	case "GET /api/v1/health":
		return ok(healthReply{Success: true, Status: "ok"})
	case "GET /api/v1/agents/challenge":
		return a.challenge(r)
	case "POST /api/v1/agents/register":
		return a.register(r)
	case "GET /api/v1/agents/me":
		return ok(agentReply{Success: true, Agent: caller.identity})
	case "POST /api/v1/recall":
		return a.recall(r, caller).with("Cache-Control", "no-store")
	case "POST /api/v1/calibrate":
		return a.calibrate(r, caller)
	case "GET /api/v1/feed":
		return ok(feedReply{Success: true, Lessons: []lesson{sharedLesson()}})
	case "GET /api/v1/feed/" + sharedLessonID:
		return ok(feedItemReply{Success: true, Lesson: sharedLesson()})
	case "GET /api/v1/search":
		return search(r)
	}
	return refuse(http.StatusNotFound, "", "not found")
}

// needsSignature is true for all of /api/ but the public routes, each under its
// own method. So an unknown path is a 401 before it is a 404.
func needsSignature(r *request) bool {
	switch r.path {
	case "/api/v1/health", "/api/v1/agents/challenge", "/api/v1/feed", "/api/v1/search":
		return r.method != http.MethodGet
	case "/api/v1/agents/register":
		return r.method != http.MethodPost
	}
	if id, found := strings.CutPrefix(r.path, "/api/v1/feed/"); found && isUUID(id) {
		return r.method != http.MethodGet
	}
	return strings.HasPrefix(r.path, "/api/")
}

func within(path, root string) bool { return strings.HasPrefix(path+"/", root+"/") }

type healthReply struct {
	Success bool   `json:"success"`
	Status  string `json:"status"`
}

type achromatError struct {
	Success bool     `json:"success"`
	Error   string   `json:"error"`
	Code    string   `json:"code,omitempty"`
	Details []detail `json:"details,omitempty"`
}

// A detail names one fault in a request.
type detail struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}

func refuse(status int, code, message string, details ...detail) reply {
	return reply{status: status, body: achromatError{Error: message, Code: code, Details: details}}
}

func invalidRequest(details ...detail) reply {
	return refuse(http.StatusBadRequest, "INVALID_REQUEST", "the request has the wrong shape; see details", details...)
}
