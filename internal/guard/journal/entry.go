package journal

import (
	"bytes"
	"encoding/json"
	"time"
)

// version is that of the format. A reader passes over a line of any other.
const version = 1

// An Entry is one line of the journal. Whoever fills it in masks it first.
type Entry struct {
	Version   int       `json:"v"`
	Time      time.Time `json:"time"`
	Host      string    `json:"host,omitempty"`
	Directory string    `json:"directory,omitempty"`
	Tool      string    `json:"tool"`
	Rule      string    `json:"rule"` // FILE:LINE
	Action    string    `json:"action"`

	// Decision is allow, block or unavailable. A call ran in spite of it unless it was Enforced.
	Decision string `json:"decision"`
	Code     string `json:"code,omitempty"`
	Enforced bool   `json:"enforced"`
	Asked    bool   `json:"asked,omitempty"` // the person was asked, whose answer no hook hears
	Why      string `json:"why"`

	Service     string    `json:"service,omitempty"` // the host that judges; none for the built-in sandbox
	Key         string    `json:"key,omitempty"`     // the same for calls that are the same to Achromat
	Sent        bool      `json:"sent,omitempty"`    // the service was tried for this very call
	Repeated    bool      `json:"repeated,omitempty"`
	Directive   string    `json:"directive,omitempty"`
	ReceiptID   string    `json:"receipt_id,omitempty"`
	PausedUntil time.Time `json:"paused_until,omitzero"` // no check is sent before then

	// Call has the masked arguments, if they could be masked. It is last, so that a search can leave it out.
	Call json.RawMessage `json:"call,omitempty"`
}

// The decisions and the code that the journal acts on.
const (
	allow       = "allow"
	unavailable = "unavailable"
	codePolicy  = "POLICY"
)

// WasStopped reports whether the call was kept from running, or left to the person.
func (e Entry) WasStopped() bool { return e.Enforced && e.Decision != allow }

// Line returns the entry as the journal has it.
func (e Entry) Line() ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	e.Version = version
	err := encoder.Encode(e)
	return line.Bytes(), err
}

func parse(line []byte) (e Entry, ok bool) {
	if json.Unmarshal(line, &e) != nil || e.Version != version {
		return Entry{}, false
	}
	return e, true
}
