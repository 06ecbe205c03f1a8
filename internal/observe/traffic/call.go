package traffic

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"sidesign/internal/chain"
)

// A Call is what a peer on this machine may know of a request. Of the agent's text it has
// only the labels, and of the service's only a code, a receipt's id and a screened directive.
type Call struct {
	Number uint64    `json:"number"` // counts from 1 in each process
	Time   time.Time `json:"time"`   // when it ended
	CallKind

	// Repeats counts the earlier calls of its kind that it stands for, of which the first ended at Since.
	Repeats int       `json:"repeats,omitempty"`
	Since   time.Time `json:"since,omitzero"`

	// ReceiptID is that of the latest of them to have a receipt.
	ReceiptID string `json:"receipt_id,omitempty"`

	// Title names the route for a person, and Outcome says in a few words what came of the call.
	Title   string `json:"title"`
	Outcome string `json:"outcome"`
	// Stopped marks a BLOCK, a refusal or a failure.
	Stopped bool `json:"stopped,omitempty"`
}

// A CallKind is all that calls have in common if they are alike.
type CallKind struct {
	Client  string       `json:"client,omitempty"`
	Service string       `json:"service"`
	Route   string       `json:"route"`
	Domain  string       `json:"domain,omitempty"`
	Tool    string       `json:"tool,omitempty"`
	Status  int          `json:"status"`
	Source  chain.Source `json:"source"`
	Code    string       `json:"code,omitempty"`
	Verdict string       `json:"verdict,omitempty"`
	Receipt string       `json:"receipt,omitempty"`

	// ReceiptFault names the check that the receipt failed.
	ReceiptFault string `json:"receipt_fault,omitempty"`

	// Decision is the guard's, and Reason says why a request or a tool call was refused.
	Decision string `json:"decision,omitempty"`
	Reason   string `json:"reason,omitempty"`

	// These are a check's, as in [chain.Outcome].
	Would     string `json:"would,omitempty"`
	Rule      string `json:"rule,omitempty"`
	Cause     string `json:"cause,omitempty"`
	Directive string `json:"directive,omitempty"`

	result                  string
	local, withheld, gaveUp bool
}

// call returns the entry as a row, which has no number and no words yet.
func (e *Entry) call(key routeKey, now time.Time) Call {
	c := Call{Time: now, CallKind: CallKind{
		Client: e.Principal.Name, Service: key.service, Route: key.route,
		Status: e.Status, Source: e.Source, Code: e.Code, local: e.local, gaveUp: e.gaveUp,
	}}
	if e.Request != nil {
		o := &e.Request.Outcome
		c.Domain, c.Tool, c.Verdict = o.Domain, o.Tool, knownVerdict(o.Verdict)
		c.Decision, c.Reason, c.result = o.Decision, e.reason, o.Result
		c.Would, c.Rule, c.Cause, c.Directive = o.Would, o.Rule, o.Cause, o.Directive
		c.Receipt, c.ReceiptFault, c.withheld = o.Receipt, o.ReceiptFault, o.IsWithheld
		c.ReceiptID = knownID(o.ReceiptID)
	}
	c.Stopped = c.Status >= http.StatusBadRequest || c.Code != "" || c.Verdict == "BLOCK"
	return c
}

func (c *Call) outcome() string {
	refused := c.Status >= http.StatusBadRequest || c.Code != ""
	switch fault := failureOfCode(c.Code); {
	case c.gaveUp:
		return "no answer had come when the agent gave up"
	case c.Status == StatusAgentGone:
		return "the agent hung up"
	case c.Decision != "":
		return c.decision()
	case c.withheld:
		return "verdict withheld: " + c.ReceiptFault
	case fault != NoFailure && !c.local:
		return string(fault)
	case refused && c.Source == chain.FromProxy:
		return list("refused by sidesign: "+describe(c.Status, c.Code), cmp.Or(c.Reason, c.result))
	case refused:
		return list("the service said "+describe(c.Status, c.Code), c.result)
	case c.Source == chain.FromCache:
		return list(c.result, "from the cache")
	default:
		return cmp.Or(list(c.Verdict, c.result), "answered")
	}
}

// decision says what became of a tool call that the guard was asked about. The call's Cause says why.
func (c *Call) decision() string {
	switch {
	case c.Decision == "unavailable":
		return "stopped, since it could not be checked"
	case c.Reason == "ASK":
		return "left for a person to approve"
	case c.Decision != "allow":
		return "blocked"
	case c.Would == "block":
		return "only observed, and would have been blocked"
	case c.Would == "unavailable":
		return "only observed, and could not be checked"
	case c.Would != "":
		return "only observed, and would have been allowed"
	case c.Reason == "UNCHECKED":
		return "allowed without a check"
	}
	return "allowed"
}

func list(first, second string) string { return strings.Trim(first+", "+second, ", ") }

// routeTitle spells out the routes whose names say little.
func routeTitle(route string) string {
	switch route {
	case "me":
		return "identity check"
	case "next":
		return "next lesson"
	case "find":
		return "lesson search"
	case "index":
		return "lesson index"
	case "check":
		return "guard check"
	case "other":
		return "other request"
	}
	return route
}

func describe(status int, code string) string {
	return strings.TrimSpace(strconv.Itoa(status) + " " + code)
}

// knownID keeps all but an id off the status, since a receipt that is not verified can hold anything.
func knownID(id string) string {
	const maxID = 64
	if len(id) > maxID || strings.Trim(id, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_") != "" {
		return ""
	}
	return id
}

// knownVerdict keeps a service's own text off the status.
func knownVerdict(verdict string) string {
	if verdict == "ALLOW" || verdict == "BLOCK" {
		return verdict
	}
	return ""
}
