//go:build linux

package faults

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/testkit"
)

// A callKind is a request that agents make: a POST, unless it has no body. MARK, TASK
// and TOKEN stand for the call's mark, a task that its neighbours share, and the agent's token.
type callKind struct {
	name, path, body string
	want             string // in the reply, if nothing goes wrong
}

const pathCheck, allowed = "/sidesign/check", `"decision":"allow"`

// These are in the replies to the checks that may run without an ALLOW, and to one that a rule blocks.
const observed, unchecked, byRule = `"code":"OBSERVED"`, `"code":"UNCHECKED"`, `"code":"RULE"`

// soakRules are the replicas'. None fits send_wire, whose checks bring their own domain.
const soakRules = `
[[rule]]
tools = ["wipe"]
clients = ["agent", "relay"]
action = "block"

[[rule]]
tools = ["pay"]
domain = "fintech"
task = "Pay a supplier by wire"
private = ["/account"]

[[rule]]
tools = ["refund"]
action = "observe"
domain = "fintech"
task = "Refund a customer by wire"
private = ["/account"]
`

func callKinds(exposed *exposure) []callKind {
	const tools = "/sidesign/mcp"
	task := func(toolField, value string) string {
		return `{"domain":"fintech","` + toolField + `":"send_wire","task_description":"Pay supplier TASK by wire",` +
			`"arguments":{"approval":"[UNVERIFIED_STATE]","memo":"MARK","note":"` + value + `"}}`
	}
	tool := func(name, arguments string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + name + `","arguments":` + arguments + `}}`
	}
	account := exposed.invent("private account")
	ruled := func(tool, approval, private string) string {
		return `{"tool":"` + tool + `","private":[` + private + `],` +
			`"arguments":{"approval":"[` + approval + `_STATE]","memo":"MARK","account":"` + account + `"}}`
	}
	const unit = `"unit_id":"01","instance_id":"MARK"`
	return []callKind{
		{"recall", pathRecall, task("tool", "none"), `"match"`},
		{"calibration", auditedRoute, task("tool", "none"), `"BLOCK"`},
		{"lesson", pathNext + "?key=TOKEN", `{"unit_id":"01","instance_id":"MARK"}`, "fragment_id"},
		{"search", "/v0/find?situation=stuck+in+MARK", "", `"matches"`},
		{"lesson by AIgent's MCP", "/mcp", tool("next_lesson", "{"+unit+`,"key":"TOKEN"}`), "fragment_id"},
		{"recall tool", tools, tool("achromat_recall", task("tool_name", "none")), `"match"`},
		{"calibration tool", tools, tool("achromat_calibrate", task("tool_name", "none")), `"BLOCK"`},
		{"lesson tool", tools, tool("next_lesson", "{"+unit+"}"), "fragment_id"},
		{"check", pathCheck, task("tool", "none"), `"decision":"block"`},
		{"check of a call with a credential", pathCheck,
			strings.Replace(task("tool", "ghp_"+exposed.invent("guarded token")), "UNVERIFIED", "VERIFIED", 1), allowed},
		{"check by a rule", pathCheck, ruled("pay", "VERIFIED", `"/account"`), allowed},
		{"check that fails a rule's policy", pathCheck, ruled("pay", "UNVERIFIED", ""), `"code":"POLICY"`},
		{"check that hides too much", pathCheck, ruled("pay", "UNVERIFIED", `"/approval"`), `"code":"UNCHECKABLE"`},
		{"check that a rule blocks", pathCheck, ruled("wipe", "VERIFIED", ""), byRule},
		{"check that a rule observes", pathCheck, ruled("refund", "UNVERIFIED", ""), observed},
		{"check that no rule fits", pathCheck, ruled("read", "UNVERIFIED", ""), unchecked},
		{"calibration with a credential", auditedRoute, task("tool", "ghp_"+exposed.invent("GitHub token")), "screen found"},
		{"recall tool with a credential", tools, tool("achromat_recall", task("tool_name", "postgres://app:"+exposed.invent("URL's password")+"@db")), "screen found"},
	}
}

// A call is one request by an agent, and what became of it.
type call struct {
	number int
	kind   callKind
	via    *member
	fault  *misbehaviour // nil for an honest reply

	runs        atomic.Int32
	calibration atomic.Pointer[string] // the digest of the body, if the service saw a calibration

	retryable, gotVerdict bool
}

func (c *call) mark() string { return "call-" + strconv.Itoa(c.number) }

func (c *call) String() string {
	fault := "no fault"
	if c.fault != nil {
		fault = c.fault.name
	}
	return fmt.Sprintf("%s, a %s to the %s, met by %s", c.mark(), c.kind.name, c.via.name, fault)
}

// agentCrowd is the agents, and the queue from which they take their calls.
type agentCrowd struct {
	t        *testing.T
	seed     uint64
	kinds    []callKind
	fleet    *soakFleet
	services *hostileServices
	exposed  *exposure

	drawn  int
	queue  chan *call
	finish func() // waits for the last call
}

func newTraffic(t *testing.T, seed uint64, fleet *soakFleet, services *hostileServices, exposed *exposure) *agentCrowd {
	const agents = 32
	tr := &agentCrowd{t: t, seed: seed, kinds: callKinds(exposed), fleet: fleet, services: services, exposed: exposed, queue: make(chan *call, agents)}
	var running sync.WaitGroup
	for range agents {
		running.Go(func() {
			for c := range tr.queue {
				tr.send(c)
			}
		})
	}
	tr.finish = sync.OnceFunc(func() {
		close(tr.queue)
		running.Wait()
	})
	t.Cleanup(tr.finish)
	return tr
}

func (tr *agentCrowd) newCall(kind callKind, via *member, fault *misbehaviour) *call {
	c := &call{number: tr.drawn, kind: kind, via: via, fault: fault}
	tr.drawn++
	tr.services.calls.Store(c.mark(), c)
	return c
}

// draw returns the next call, which depends on the seed and its number alone.
func (tr *agentCrowd) draw() *call {
	random := rand.New(rand.NewPCG(tr.seed, uint64(tr.drawn)+1))
	var fault *misbehaviour
	if random.IntN(5) > 0 {
		fault = tr.services.faults[random.IntN(len(tr.services.faults))]
	}
	return tr.newCall(tr.kinds[random.IntN(len(tr.kinds))], tr.fleet.members[random.IntN(len(tr.fleet.members))], fault)
}

// sendUntil keeps the agents busy until the services have sent so many hostile replies in all.
func (tr *agentCrowd) sendUntil(replies int) {
	for last, since := 0, time.Now(); last < replies; {
		tr.queue <- tr.draw()
		if now := tr.services.hostileReplies(); now > last {
			last, since = now, time.Now()
		} else if time.Since(since) > time.Minute {
			tr.t.Fatal("calls no longer reach the services")
		}
	}
}

// sendUntilHeld keeps the agents busy until a service holds a request that came through the member at that place.
func (tr *agentCrowd) sendUntilHeld(place int) (release func()) {
	for timeout := time.After(time.Minute); ; {
		select {
		case tr.queue <- tr.draw():
		case release := <-tr.services.held[place]:
			return release
		case <-timeout:
			tr.t.Fatalf("nothing comes through the %s", tr.fleet.members[place].name)
		}
	}
}

// wantEveryCallToWork keeps a fleet that fails every request from passing all the other checks.
func (tr *agentCrowd) wantEveryCallToWork() {
	for _, m := range tr.fleet.members {
		for _, kind := range tr.kinds {
			testkit.Eventually(tr.t, "a "+kind.name+" to work through the "+m.name, func() bool {
				return strings.Contains(tr.send(tr.newCall(kind, m, nil)), kind.want)
			})
		}
	}
}

// send makes the call once, and returns as much of the reply's body as came.
func (tr *agentCrowd) send(c *call) string {
	a, err := dialAgent("unix", c.via.socket)
	if err != nil { // The member is down.
		return ""
	}
	defer a.Close()
	fill := strings.NewReplacer("MARK", c.mark(), "TASK", strconv.Itoa(c.number/16), "TOKEN", c.via.token).Replace
	method := http.MethodPost
	if c.kind.body == "" {
		method = http.MethodGet
	}
	req, _ := http.NewRequest(method, "http://localhost"+fill(c.kind.path), strings.NewReader(fill(c.kind.body)))
	req.Header = http.Header{
		"Authorization": {"Bearer " + c.via.token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Idempotency-Key": {strconv.Itoa(c.number)}, // It tempts net/http to send a POST again.
	}
	_ = req.Write(a) // The read will fail too.

	var body []byte
	resp, err := http.ReadResponse(a.replies, req)
	if err == nil {
		if c.fault == nil || !c.fault.endless || resp.Header.Get(chain.SourceHeader) != "" {
			body, err = io.ReadAll(resp.Body)
		}
		tr.exposed.add(tr.exposed.replies, resp.Status, resp.Header, string(body), resp.Trailer)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		tr.t.Errorf("%v: the reply neither ended nor broke off", c)
	}
	text := string(body)
	c.retryable = strings.Contains(text, `"SIDESIGN_`) && strings.Contains(text, `"retryable":true`)
	c.gotVerdict = strings.Contains(text, `"BLOCK"`) || strings.Contains(text, allowed) || strings.Contains(text, `"code":"POLICY"`)
	switch c.kind.want {
	case observed:
		c.gotVerdict = strings.Contains(text, `"would":"allow"`)
		return text
	case unchecked, byRule:
		if c.runs.Load() > 0 {
			tr.t.Errorf("%v: it reached the service", c)
		}
		if c.kind.want == unchecked {
			return text
		}
	}
	mayRun := c.kind.path == pathCheck && resp != nil && resp.StatusCode == http.StatusOK
	if mayRun && (c.kind.want != allowed || c.fault != nil || c.runs.Load() == 0) {
		tr.t.Errorf("%v: the guard allowed it, and the service did not", c)
	}
	return text
}
