package traffic

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"sidesign/internal/chain"
)

// A Call is what anyone who can reach the admin listener may know of a request.
// Of the agent's text it has only the labels, and of the service's only a code.
type Call struct {
	Number uint64    `json:"number"` // counts from 1 in each process
	Time   time.Time `json:"time"`   // when it ended
	CallKind

	// Repeats counts the earlier calls of its kind that it stands for, of which the first ended at Since.
	Repeats int       `json:"repeats,omitempty"`
	Since   time.Time `json:"since,omitzero"`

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

	result                  string
	local, withheld, gaveUp bool
}

func (c *Call) outcome() string {
	refused := c.Status >= http.StatusBadRequest || c.Code != ""
	switch fault := failureOfCode(c.Code); {
	case c.gaveUp:
		return "no answer had come when the agent gave up"
	case c.Status == StatusAgentGone:
		return "the agent hung up"
	case c.Decision != "":
		return strings.TrimSuffix("the guard said "+c.Decision+": "+c.Reason, ": ")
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
	}
	return route
}

func describe(status int, code string) string {
	return strings.TrimSpace(strconv.Itoa(status) + " " + code)
}

// knownVerdict keeps a service's own text off the status.
func knownVerdict(verdict string) string {
	if verdict == "ALLOW" || verdict == "BLOCK" {
		return verdict
	}
	return ""
}
