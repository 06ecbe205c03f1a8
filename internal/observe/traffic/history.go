package traffic

import (
	"cmp"
	"net/http"
	"slices"
	"sync"
	"time"

	"sidesign/internal/chain"
)

const (
	// keptCalls is how many rows each list of calls has.
	keptCalls = 50

	// abandonedAfter is how many agents in a row must hang up early for that to count against the service.
	abandonedAfter = 3
)

// A history is the latest calls, and the latest news of each route. Every
// request adds to it, so adding only copies: words are made when it is read.
type history struct {
	mu             sync.Mutex
	calls, stopped callList
	count          uint64
	routes         map[routeKey]Contact
	hangUps        map[routeKey]int // since the route's latest answer
}

type routeKey struct{ service, route string }

func newHistory() *history {
	return &history{stopped: callList{since: time.Now()}, routes: map[routeKey]Contact{}, hangUps: map[routeKey]int{}}
}

func (h *history) add(e *Entry, serviceName, route string, now time.Time) {
	if e.carriesOthers() {
		return
	}
	key := cmp.Or(e.meant, routeKey{serviceName, route})
	call := e.call(key, now)
	contact, isNews := e.contact(now)

	h.mu.Lock()
	defer h.mu.Unlock()
	if isNews {
		h.learn(key, contact)
	}
	if e.Request != nil && e.Request.Outcome.ForCheck { // The check's own row tells of it.
		return
	}
	h.count++
	call.Number = h.count
	h.calls.keep(call)
	if call.Stopped {
		h.stopped.keep(call)
	}
}

// learn makes contact the latest news of its route. An early hang-up is news only as one of several, and hides no other fault.
func (h *history) learn(key routeKey, contact Contact) {
	earlier := h.routes[key]
	if contact.Fault != Abandoned {
		delete(h.hangUps, key)
	} else if h.hangUps[key]++; h.hangUps[key] < abandonedAfter || earlier.Fault.IsOutage() {
		return
	}
	if contact.WorkedAt = earlier.WorkedAt; contact.Fault == NoFailure && contact.Status < http.StatusBadRequest {
		contact.WorkedAt = contact.At
	}
	h.routes[key] = contact
}

// A callList is the latest calls of some sort.
type callList struct {
	rows  []Call    // oldest first, with no two alike
	since time.Time // none that is later has been dropped
}

// keep puts call last, in the place of any like it, so that one client's retries push out nobody's BLOCK.
func (l *callList) keep(call Call) {
	i := len(l.rows) - 1
	for i >= 0 && l.rows[i].CallKind != call.CallKind {
		i--
	}
	if i >= 0 {
		earlier := &l.rows[i]
		call.Repeats, call.Since = earlier.Repeats+1, cmp.Or(earlier.Since, earlier.Time)
		call.ReceiptID = cmp.Or(call.ReceiptID, earlier.ReceiptID)
		l.rows = slices.Delete(l.rows, i, i+1)
	} else if len(l.rows) == keptCalls {
		l.since = l.rows[0].Time
		l.rows = slices.Delete(l.rows, 0, 1)
	}
	l.rows = append(l.rows, call)
}

// read returns the calls in words, newest first.
func (l *callList) read() []Call {
	calls := append([]Call{}, l.rows...)
	slices.Reverse(calls)
	for i := range calls {
		c := &calls[i]
		c.Title, c.Outcome = routeTitle(c.Route), c.outcome()
	}
	return calls
}

// carriesOthers reports whether the request is no call in itself: a tunnel, a
// request for some other host, or a message to sidesign's own MCP server, whose
// tool calls have their own entries. One that was refused is worth showing.
func (e *Entry) carriesOthers() bool {
	refused := e.Source == chain.FromProxy && e.Status >= http.StatusBadRequest
	return !refused && (e.Request == nil || e.Service.Origin == nil && e.Request.Route.Carries != chain.UnmaskedCall)
}

// Calls returns the latest calls, newest first.
func (r *Recorder) Calls() []Call {
	r.history.mu.Lock()
	defer r.history.mu.Unlock()
	return r.history.calls.read()
}

// StoppedCalls returns the latest BLOCKs, refusals and failures, newest first, and how far back the list is whole.
func (r *Recorder) StoppedCalls() (calls []Call, since time.Time) {
	r.history.mu.Lock()
	defer r.history.mu.Unlock()
	return r.history.stopped.read(), r.history.stopped.since
}

// Contacts returns the latest contact on each route of a service, in no order.
func (r *Recorder) Contacts(serviceName string) []Contact {
	h := r.history
	h.mu.Lock()
	defer h.mu.Unlock()
	var contacts []Contact
	for key, contact := range h.routes {
		if key.service == serviceName {
			contacts = append(contacts, contact)
		}
	}
	return contacts
}
