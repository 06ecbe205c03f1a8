package record

import (
	"net/http"
	"sync"
	"time"

	"sidesign/internal/service"
)

// keptCalls is how many of the latest calls the status shows.
const keptCalls = 50

// A history is the latest calls, and the latest news of each route. Every
// request adds to it, so adding only copies: words are made when it is read.
type history struct {
	mu     sync.Mutex
	calls  [keptCalls]Call // a ring, in which call n is at n%keptCalls
	count  uint64
	routes map[routeKey]Contact
}

type routeKey struct{ service, route string }

func (h *history) add(e *Entry, serviceName, route string, now time.Time) {
	if e.carriesOthers() {
		return
	}
	call := Call{
		Time: now, Client: e.Principal.Name, Service: serviceName, Route: route,
		Status: e.Status, Source: e.Source, Code: e.Code, local: e.local,
	}
	if e.Request != nil {
		o := &e.Request.Outcome
		call.Domain, call.Tool, call.Verdict = o.Domain, o.Tool, knownVerdict(o.Verdict)
		call.Decision, call.Reason = o.Decision, o.Reason
		call.Receipt, call.ReceiptFault, call.withheld = o.Receipt, o.ReceiptFault, o.IsWithheld
	}
	contact, isNews := e.contact(now)

	h.mu.Lock()
	defer h.mu.Unlock()
	h.count++
	call.Number = h.count
	h.calls[h.count%keptCalls] = call
	if isNews {
		h.routes[routeKey{serviceName, route}] = contact
	}
}

// carriesOthers reports whether the request is no call in itself: a tunnel, a
// request for some other host, or a message to sidesign's own MCP server, whose
// tool calls have their own entries. One that was refused is worth showing.
func (e *Entry) carriesOthers() bool {
	refused := e.Source == service.FromProxy && e.Status >= http.StatusBadRequest
	return !refused && (e.Request == nil || e.Service.Origin == nil && e.Request.Route.Kind != service.Check)
}

// Calls returns the latest calls, newest first.
func (r *Recorder) Calls() []Call {
	h := &r.history
	h.mu.Lock()
	ring, count := h.calls, h.count
	h.mu.Unlock()

	calls := make([]Call, min(count, keptCalls))
	for i := range calls {
		calls[i] = ring[(count-uint64(i))%keptCalls]
		calls[i].Outcome = calls[i].outcome()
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
