package record

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"sidesign/internal/service"
)

// A Call is what anyone who can reach the admin listener may know of a request.
// Of the agent's text it has only the labels, and of the service's only a code.
type Call struct {
	Number  uint64         `json:"number"` // counts from 1 in each process
	Time    time.Time      `json:"time"`   // when it ended
	Client  string         `json:"client,omitempty"`
	Service string         `json:"service"`
	Route   string         `json:"route"`
	Domain  string         `json:"domain,omitempty"`
	Tool    string         `json:"tool,omitempty"`
	Status  int            `json:"status"`
	Source  service.Source `json:"source"`
	Code    string         `json:"code,omitempty"`
	Verdict string         `json:"verdict,omitempty"`
	Receipt string         `json:"receipt,omitempty"`

	// ReceiptFault names the check that the receipt failed.
	ReceiptFault string `json:"receipt_fault,omitempty"`

	// Decision is the guard's, and Reason says why a request or a tool call was refused.
	Decision string `json:"decision,omitempty"`
	Reason   string `json:"reason,omitempty"`

	// Outcome says the status, source, code and verdict in a few words.
	Outcome string `json:"outcome"`

	local, withheld bool
}

func (c *Call) outcome() string {
	refused := c.Status >= http.StatusBadRequest || c.Code != ""
	switch fault := faultOfCode(c.Code); {
	case c.Status == StatusAgentGone:
		return "the agent hung up"
	case c.Decision != "":
		return strings.TrimSuffix("the guard said "+c.Decision+": "+c.Reason, ": ")
	case c.withheld:
		return "verdict withheld: " + c.ReceiptFault
	case fault != NoFault && !c.local:
		return string(fault)
	case refused && c.Source == service.FromProxy:
		return "refused by sidesign: " + describe(c.Status, c.Code)
	case refused:
		return "the service said " + describe(c.Status, c.Code)
	case c.Source == service.FromCache:
		return "from the cache"
	case c.Verdict != "":
		return c.Verdict
	default:
		return "answered"
	}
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
