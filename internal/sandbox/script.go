package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	maxCalls  = 1000
	maxFaults = 256 // waiting on one route
	maxTimes  = 1_000_000
	maxDelay  = 10 * time.Minute

	// faultHeader marks a staged failure, so that a proxy does not cure it by sending the request again.
	faultHeader = "Sandbox-Fault"
)

// A script holds the faults that a test has staged, and the calls that have come.
type script struct {
	mu      sync.Mutex
	faults  map[string][]*fault // by route, in the order of their turns
	calls   []seenCall
	resetCh chan struct{} // closed by the next reset
}

// A fault is what happens to the next calls of one route.
type fault struct {
	name       string // empty for a call that is only slow
	times      int    // still to come; guarded by the script's lock
	delay      time.Duration
	retryAfter int // in seconds; zero for what the service would say

	obsolete <-chan struct{} // closed once the sandbox has been reset
}

type seenCall struct {
	Route   string          `json:"route"`
	Request json.RawMessage `json:"request"`
	Status  int             `json:"status"` // zero for a connection that was reset
}

type callsReply struct {
	Calls []seenCall `json:"calls"`
}

func newScript() *script {
	return &script{faults: map[string][]*fault{}, resetCh: make(chan struct{})}
}

func (s *script) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.resetCh)
	s.faults, s.calls, s.resetCh = map[string][]*fault{}, nil, make(chan struct{})
}

func (s *script) addFault(r *request) reply {
	f, added := readControl(r), &fault{}
	route := f.text("route",
		must(func(s string) bool { return failures(s, r.now) != nil }, "must be recall, calibrate or next_lesson"))
	if known := faultNames(route, r.now); f.optional("fault") || !f.optional("delay_ms") {
		added.name = f.text("fault", must(func(name string) bool { return slices.Contains(known, name) || known == nil },
			"on this route must be one of "+strings.Join(known, ", ")))
	}
	added.times = f.whole("times", 1, 1, maxTimes)
	added.delay = time.Duration(f.whole("delay_ms", 0, 0, int(maxDelay.Milliseconds()))) * time.Millisecond
	if added.retryAfter = f.whole("retry_after", 0, 1, int(day.Seconds())); added.retryAfter != 0 && added.name == "" {
		f.report("retry_after", problems{"needs a fault"})
	}
	if refusal, bad := f.refusal(); bad {
		return refusal
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.faults[route]) == maxFaults {
		return badControl(detail{
			"route", fmt.Sprintf("has %d faults waiting, which is its limit; use times, or POST /sandbox/reset", maxFaults),
		})
	}
	added.obsolete = s.resetCh
	s.faults[route] = append(s.faults[route], added)
	return done()
}

// play answers a call by the route's next fault, or else by serve, and notes it.
// A fault that has no reply of its own is for serve to act out.
// It leaves the fault in r, for what is still to be done to the connection.
func (s *script) play(r *request, route string, body []byte, serve func(staged string) reply) (result reply) {
	f, staged, failed := s.take(route), "", false
	if f != nil {
		r.faults = append(r.faults, f)
	}
	if f != nil && f.name != "" {
		staged = f.name
		result, failed = failures(route, r.now)[staged]
	}
	if !failed {
		result = serve(staged)
	}
	s.note(route, body, result.status)
	return result
}

func (s *script) take(route string) *fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := s.faults[route]
	if len(waiting) == 0 {
		return nil
	}
	if waiting[0].times--; waiting[0].times == 0 {
		s.faults[route] = waiting[1:]
	}
	return waiting[0]
}

// note keeps a call. Its body is made into JSON only if a test asks for it.
func (s *script) note(route string, body []byte, status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.calls) == maxCalls {
		s.calls[0] = seenCall{}
		s.calls = s.calls[1:]
	}
	s.calls = append(s.calls, seenCall{route, body, status})
}

// history returns the calls, oldest first. A body that is not JSON is given as a string, and none as null.
func (s *script) history() []seenCall {
	s.mu.Lock()
	calls := append([]seenCall{}, s.calls...)
	s.mu.Unlock()
	for i, c := range calls {
		switch body := bytes.TrimPrefix(c.Request, []byte("\uFEFF")); {
		case len(body) == 0:
			calls[i].Request = nil
		case isJSON(body):
			calls[i].Request = body
		default:
			calls[i].Request = json.RawMessage(marshal(string(body)))
		}
	}
	return calls
}

// deliver sends the reply to a request that has met these faults. No lock may be held.
func deliver(w http.ResponseWriter, r *http.Request, result reply, faults []*fault) {
	for _, f := range faults {
		if !f.wait(w, r) || f.name == faultReset {
			resetConnection(w)
			return
		}
		if f.name == faultHTML {
			result = edgeRefusal(http.StatusBadGateway) // even for a call over MCP
		}
		if f.name != "" {
			w.Header().Set(faultHeader, f.name)
		}
		if f.retryAfter > 0 {
			result = result.with("Retry-After", strconv.Itoa(f.retryAfter))
		}
	}
	result.write(w)
}

// wait sits out the delay, and reports whether the reply is still wanted. One from
// before a reset is not, since it would teach the proxy something in the next test.
func (f *fault) wait(w http.ResponseWriter, r *http.Request) bool {
	if f.delay == 0 {
		return true
	}
	control := http.NewResponseController(w)
	_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{}) // The server's own may be shorter.
	select {
	case <-time.After(f.delay):
		return true
	case <-f.obsolete:
	case <-r.Context().Done():
	}
	return false
}

func resetConnection(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler) // HTTP/2 resets the stream.
	}
	if tcp, isTCP := conn.(*net.TCPConn); isTCP {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
