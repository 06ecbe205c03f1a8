package traffic

import (
	"net/http"
	"slices"
	"time"

	"sidesign/internal/chain"
)

// A Failure is a way in which a service can fail a call.
type Failure string

// The faults. A refusal of the call itself, such as a 400, is none.
const (
	NoFailure   Failure = ""
	Unreachable Failure = "unreachable"
	TimedOut    Failure = "timed out"
	Silent      Failure = "silent" // no answer had come when the agent gave up
	BrokeOff    Failure = "broke off"
	ServerError Failure = "server error"
	Denied      Failure = "denied"    // a 401 or 403, where the key should have been enough
	Unproven    Failure = "unproven"  // a verdict that its receipt does not prove
	Abandoned   Failure = "abandoned" // agents keep hanging up early, with no answer between
	Limited     Failure = "limited"   // a quota, a budget or a rate limit turned the call away
)

// IsOutage reports whether the fault shows that the service does not work. The others call only for a warning.
func (f Failure) IsOutage() bool { return f != NoFailure && f != Abandoned && f != Limited }

// A Contact is what one call showed of its service's health.
type Contact struct {
	At    time.Time
	Route string
	// WorkedAt is when a call on the route last succeeded, if one has.
	WorkedAt time.Time

	Fault Failure

	Status int
	Code   string

	// Until is when a limit ends, if its reply said so.
	Until time.Time

	// Why says how no connection could be made, if none could.
	Why chain.FaultKind

	// ReceiptFault names the check that an unproven verdict failed.
	ReceiptFault string

	// Replied says that a reply came, if only from a relay's signer. BySigner says that it did.
	Replied, BySigner bool

	// KeyInDoubt says that the key was not confirmed at the time of the fault.
	// If it is now, the service has answered since.
	KeyInDoubt bool
}

// Answer returns the call's status and code.
func (c *Contact) Answer() string { return describe(c.Status, c.Code) }

// contact reports what the entry shows of its service, if anything. A cache hit
// or a refusal of sidesign's own shows nothing.
func (e *Entry) contact(now time.Time) (Contact, bool) {
	if e.Request == nil || e.Status == StatusAgentGone && !e.left || e.local {
		return Contact{}, false
	}
	route := &e.Request.Route
	c := Contact{
		At: now, Route: routeTitle(route.Name), Fault: failureOfCode(e.Code), Status: e.Status, Code: e.Code, Why: e.fault.Kind,
		Replied: e.Reply != nil, BySigner: e.Reply != nil && e.Source == chain.FromProxy,
	}
	switch {
	case e.gaveUp:
		c.Fault = Silent
		return c, true
	case e.left:
		c.Fault = Abandoned
		return c, true
	case e.isLimited():
		c.Fault, c.Until = Limited, e.retryAt(now)
		return c, true
	case e.isUnproven():
		c.Fault, c.ReceiptFault = Unproven, e.Request.Outcome.ReceiptFault
		return c, true
	case c.Replied && e.Status == http.StatusOK && route.Kind == chain.Plain && e.Reply.IsEventStream():
		return Contact{}, false // It may have been opened hours ago, and every such stream ends by being cut.
	case c.Fault != NoFailure:
	case e.Source != chain.FromService:
		return Contact{}, false
	case e.Status >= http.StatusInternalServerError:
		c.Fault = ServerError
	case e.refusesKey():
		c.Fault = Denied
	}
	if c.Fault != NoFailure && e.Service.Key != nil {
		c.KeyInDoubt = e.Service.Key().State != chain.Confirmed
	}
	return c, true
}

// isLimited reports whether a service or a signer has turned the call away for being one too many.
// Over MCP that comes as a code in a 200.
func (e *Entry) isLimited() bool {
	return e.Reply != nil && e.Service.Origin != nil &&
		(e.Status == http.StatusTooManyRequests || e.Code == "RATE_LIMITED" || e.Code == "BUDGET_EXHAUSTED")
}

// retryAt returns when the reply says to try again, or the zero time.
func (e *Entry) retryAt(now time.Time) time.Time {
	read := (*chain.Reply).RetryAfter
	if e.Service.RetryAfter != nil {
		read = e.Service.RetryAfter
	}
	if wait := read(e.Reply); wait > 0 {
		return now.Add(wait).Round(time.Second)
	}
	return time.Time{}
}

// refusesKey reports whether the service has refused sidesign's key, and not just this call.
func (e *Entry) refusesKey() bool {
	route, isRefusal := e.Request.Route, e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden
	return isRefusal && route.Keyed && route.Kind != chain.Plain && !slices.Contains(e.Service.RefusesCall, e.Code)
}

// failureOfCode reads the codes with which sidesign, or a relay's signer, says that no answer came.
func failureOfCode(code string) Failure {
	switch code {
	case "SIDESIGN_UPSTREAM_UNREACHABLE":
		return Unreachable
	case "SIDESIGN_UPSTREAM_TIMEOUT":
		return TimedOut
	case "SIDESIGN_UPSTREAM_INTERRUPTED":
		return BrokeOff
	default:
		return NoFailure
	}
}
