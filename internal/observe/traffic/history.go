package traffic

import (
	"cmp"
	"net/http"
	"slices"
	"sync"
	"time"

	"sidesign/internal/chain"
)

// keptCalls is how many of the latest calls the status shows.
const keptCalls = 50

// A history is the latest calls, and the latest news of each route. Every
// request adds to it, so adding only copies: words are made when it is read.
type history struct {
	mu     sync.Mutex
	calls  []Call // oldest first, with no two alike
	count  uint64
	routes map[routeKey]Contact
}

type routeKey struct{ service, route string }

func (h *history) add(e *Entry, serviceName, route string, now time.Time) {
	if e.carriesOthers() {
		return
	}
	call := Call{
		Time: now, CallKind: CallKind{
			Client: e.Principal.Name, Service: serviceName, Route: route,
			Status: e.Status, Source: e.Source, Code: e.Code, local: e.local, gaveUp: e.gaveUp,
		},
	}
	if e.Request != nil {
		o := &e.Request.Outcome
		call.Domain, call.Tool, call.Verdict = o.Domain, o.Tool, knownVerdict(o.Verdict)
		call.Decision, call.Reason, call.result = o.Decision, e.reason, o.Result
		call.Receipt, call.ReceiptFault, call.withheld = o.Receipt, o.ReceiptFault, o.IsWithheld
	}
	contact, isNews := e.contact(now)

	h.mu.Lock()
	defer h.mu.Unlock()
	h.count++
	call.Number = h.count
	h.keep(call)
	if isNews {
		key := routeKey{serviceName, route}
		if contact.WorkedAt = h.routes[key].WorkedAt; contact.Fault == NoFailure {
			contact.WorkedAt = now
		}
		h.routes[key] = contact
	}
}

// keep puts call last, in the place of any like it, so that one client's retries push out nobody's BLOCK.
func (h *history) keep(call Call) {
	i := len(h.calls) - 1
	for i >= 0 && h.calls[i].CallKind != call.CallKind {
		i--
	}
	if i >= 0 {
		earlier := &h.calls[i]
		call.Repeats, call.Since = earlier.Repeats+1, cmp.Or(earlier.Since, earlier.Time)
		h.calls = slices.Delete(h.calls, i, i+1)
	} else if len(h.calls) == keptCalls {
		h.calls = slices.Delete(h.calls, 0, 1)
	}
	h.calls = append(h.calls, call)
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
	h := &r.history
	h.mu.Lock()
	calls := append([]Call{}, h.calls...)
	h.mu.Unlock()

	slices.Reverse(calls)
	for i := range calls {
		c := &calls[i]
		c.Title, c.Outcome = routeTitle(c.Route), c.outcome()
		c.Stopped = c.Status >= http.StatusBadRequest || c.Code != "" || c.Verdict == "BLOCK"
	}
	return calls
}

// Contacts returns the latest contact on each route of a service, in no order.
func (r *Recorder) Contacts(serviceName string) []Contact {
	h := &r.history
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
