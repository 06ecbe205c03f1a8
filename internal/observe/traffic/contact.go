package traffic

import (
	"net/http"
	"slices"
	"time"

	"sidesign/internal/chain"
)

// A Failure is a way in which a service can fail a call.
type Failure string

// The faults. A refusal of the call itself, such as a 400 or a 429, is none.
const (
	NoFailure   Failure = ""
	Unreachable Failure = "unreachable"
	TimedOut    Failure = "timed out"
	Silent      Failure = "silent" // no answer had come when the agent gave up
	BrokeOff    Failure = "broke off"
	ServerError Failure = "server error"
	Denied      Failure = "denied"   // a 401 or 403, where the key should have been enough
	Unproven    Failure = "unproven" // a verdict that its receipt does not prove
)

// A Contact is what one call showed of its service's health.
type Contact struct {
	At    time.Time
	Route string
	// WorkedAt is when a call on the route last met no fault, if one has.
	WorkedAt time.Time

	Fault Failure

	Status int
	Code   string

	// Why says how no connection could be made, if none could.
	Why chain.FaultKind

	// ReceiptFault names the check that an unproven verdict failed.
	ReceiptFault string

	// Replied says that a reply came, if only from a relay's signer.
	Replied bool

	// KeyInDoubt says that the key was not confirmed at the time of the fault.
	// If it is now, the service has answered since.
	KeyInDoubt bool
}

// Answer returns the call's status and code.
func (c *Contact) Answer() string { return describe(c.Status, c.Code) }

// contact reports what the entry shows of its service, if anything. A cache hit
// or a refusal of sidesign's own shows nothing.
func (e *Entry) contact(now time.Time) (Contact, bool) {
	if e.Request == nil || e.Status == StatusAgentGone && !e.gaveUp || e.local {
		return Contact{}, false
	}
	route := &e.Request.Route
	c := Contact{
		At: now, Route: routeTitle(route.Name), Fault: failureOfCode(e.Code), Status: e.Status, Code: e.Code, Why: e.fault.Kind,
		Replied: e.Reply != nil,
	}
	switch {
	case e.gaveUp:
		c.Fault = Silent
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
	case (e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden) && route.Keyed && route.Kind != chain.Plain:
		if !slices.Contains(e.Service.RefusesCall, e.Code) {
			c.Fault = Denied
		}
	}
	if c.Fault != NoFailure && e.Service.Key != nil {
		c.KeyInDoubt = e.Service.Key().State != chain.Confirmed
	}
	return c, true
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
