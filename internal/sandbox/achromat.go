package sandbox

import (
	_ "embed"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"
)

//go:embed documents/skill.md
var skillDocument string

// achromat stands in for achromat.ai.
type achromat struct {
	limits     limits
	difficulty int
	notary     notary
	script     *script
	builtIn    *lesson

	mu         sync.Mutex // guards what follows, and all that it points to
	networks   recent[netip.Prefix, *network]
	challenges recent[string, *challenge] // by id
	agents     recent[string, *agent]     // by public key
	nonces     recent[usedNonce, int64]   // when, in Unix seconds
	memory
}

// Lessons and traps hold arguments, so fewer of them are kept than of other things.
const (
	keptLessons = 4096
	keptTraps   = 1024
)

// A memory is what Achromat has learned since the last reset.
type memory struct {
	lessons      recent[task, []*lesson] // one for each rule that was violated, whoever made it
	paraphrases  recent[task, *lesson]
	served       recent[servedLesson, bool]   // others' lessons that a key has recalled
	traps        recent[agentTask, *trap]     // until they are paired
	firstExpiry  recent[agentTask, time.Time] // of the first trap for each task
	rules        []rule
	calibrations window
	unsigned     window // recalls
}

func newMemory() (m memory) {
	m.lessons.size, m.paraphrases.size = keptLessons, keptLessons
	m.traps.size, m.firstExpiry.size = keptTraps, keptTraps
	return m
}

func newAchromat(l limits, script *script, difficulty int, now time.Time) *achromat {
	a := &achromat{limits: l, difficulty: difficulty, notary: newNotary(), script: script, memory: newMemory()}
	a.builtIn = a.sharedLesson(now)
	return a
}

// reset forgets all but the keys, and what a registration that is under way needs.
func (a *achromat) reset() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.memory = newMemory()
	for _, n := range a.networks.values() {
		*n = newNetwork()
	}
	for _, key := range a.agents.values() {
		key.usage = newUsage()
	}
}

func (a *achromat) serve(r *request) reply {
	if r.header.Values("CF-Connecting-IP") != nil {
		return edgeRefusal(http.StatusForbidden) // Only Cloudflare may set it.
	}
	result := a.dispatch(r)
	if within(r.path, "/api") && result.header.Get("Cache-Control") == "" {
		return result.with("Cache-Control", "no-store")
	}
	return result
}

func (a *achromat) dispatch(r *request) reply {
	var caller *agent
	if needsSignature(r) {
		var refusal reply
		if caller, refusal = a.authenticate(r); caller == nil {
			a.noteRefusal(r, refusal)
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
		return ok(healthReply{Success: true, Service: "achromat-mom"})
	case "GET /api/v1/agents/challenge":
		return a.challenge(r)
	case "POST /api/v1/agents/register":
		return a.register(r)
	case "GET /api/v1/agents/me":
		return ok(standingReply{Success: true, Agent: standing{identity: caller.identity}})
	case "POST /api/v1/recall":
		return a.script.play(r, routeRecall, r.body, func(string) reply { return a.recall(r, caller) })
	case "POST /api/v1/calibrate":
		return a.script.play(r, routeCalibrate, r.body, func(staged string) reply { return a.calibrate(r, caller, staged) })
	case "GET /api/v1/feed":
		return a.feed(r)
	case "GET /api/v1/search":
		return a.search(r)
	}
	if r.path == "/mcp" {
		return a.preview(r)
	}
	if page := domainPage(r); page != "" {
		return ok(document{"text/markdown; charset=utf-8", page})
	}
	if id := feedID(r); id != "" {
		return a.feedItem(r, id)
	}
	return refuse(http.StatusNotFound, "", "not found")
}

// noteRefusal lists a recall or calibration whose signature was refused. It leaves
// out those that a proxy cures and sends again, or one call of an agent's would show as two.
func (a *achromat) noteRefusal(r *request, refusal reply) {
	route := strings.TrimPrefix(r.route(), "POST /api/v1/")
	refused, _ := refusal.body.(achromatError)
	if (route == routeRecall || route == routeCalibrate) && refused.Code != "AGENT_KEY_UNKNOWN" &&
		refused.Code != "AGENT_SIGNATURE_EXPIRED" {
		a.script.note(route, r.body, refusal.status)
	}
}

// needsSignature is true for all of /api/v1 but the public routes, each under its
// own method. So an unknown path is a 401 before it is a 404.
func needsSignature(r *request) bool {
	switch r.method + " " + r.path {
	case "GET /api/v1/health", "HEAD /api/v1/health", "GET /api/v1/feed", "HEAD /api/v1/feed",
		"GET /api/v1/search", "GET /api/v1/agents/challenge", "POST /api/v1/agents/register":
		return false
	case "POST /api/v1/recall":
		// It may come unsigned, but a bad signature never passes for none.
		for name := range r.header {
			if strings.HasPrefix(name, "Achromat-") {
				return true
			}
		}
		return false
	}
	return within(r.path, "/api/v1") && !isUUID(feedID(r))
}

func within(path, root string) bool { return strings.HasPrefix(path+"/", root+"/") }

type healthReply struct {
	Success bool   `json:"success"`
	Service string `json:"service"`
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

func oversized() reply {
	return refuse(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE", "a body may have at most 65536 bytes")
}

// networkLimited refuses one request too many of some kind in a minute.
func networkLimited(kind string) reply {
	return refuse(http.StatusTooManyRequests, "RATE_LIMITED", "this network has had its "+kind+" for the minute")
}

func invalidRequest(details ...detail) reply {
	return refuse(http.StatusBadRequest, "INVALID_REQUEST", "the request has the wrong shape; see details", details...)
}
