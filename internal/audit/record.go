// Package audit keeps a record of what agents asked for and what came back, in
// which a later change shows. docs/audit.md gives the format.
//
// The chain's two steps ([Log.OutcomeStep] and [Log.CalibrationStep]) hand records to a [Log].
// One goroutine takes them in batches, links each to the one before, has the
// identity sign it, and appends it. A [Verifier] and a [Printer] read them again.
package audit

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"strings"
	"time"
	"unicode/utf8"
)

const version = 1

// An event is what a record is about.
type event string

const (
	eventSending  event = "sending"  // a calibration is about to leave
	eventOutcome  event = "outcome"  // how a request ended
	eventRepeated event = "repeated" // more refusals or decisions of one kind were only counted
	eventLost     event = "lost"     // short records found no room
	eventTorn     event = "torn"     // the start of a line was found at the file's end, and moved here
)

// A record is one line, less its signature.
type record struct {
	Version int       `json:"v"`
	Time    time.Time `json:"time"`
	Event   event     `json:"event"`

	// ID is the same in the records of one calibration.
	ID      string `json:"id,omitempty"`
	Client  string `json:"client,omitempty"`
	Subject string `json:"subject,omitempty"`
	Pod     string `json:"pod,omitempty"`
	TraceID string `json:"trace_id,omitempty"`
	Service string `json:"service,omitempty"`
	Route   string `json:"route,omitempty"`
	Domain  string `json:"domain,omitempty"`
	Tool    string `json:"tool,omitempty"`
	Nonce   string `json:"nonce,omitempty"`

	Status    int    `json:"status,omitempty"`
	Source    string `json:"source,omitempty"`
	Code      string `json:"code,omitempty"`
	Verdict   string `json:"verdict,omitempty"`
	ReceiptID string `json:"receipt_id,omitempty"`
	Receipt   string `json:"receipt,omitempty"`

	// ReceiptFault names the check that the receipt failed.
	ReceiptFault string `json:"receipt_fault,omitempty"`

	// Decision is the guard's, and Reason says why a request or a tool call was refused.
	Decision string `json:"decision,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Rule is the one that fits, Would is what it found if it only observes, and Cause is Reason in a sentence.
	Rule  string `json:"rule,omitempty"`
	Would string `json:"would,omitempty"`
	Cause string `json:"cause,omitempty"`
	// ClockOffset is how many milliseconds the service's clock was ahead of Time.
	ClockOffset int64 `json:"clock_offset_ms,omitempty"`

	Request        content   `json:"request,omitzero"`
	Query          content   `json:"query,omitzero"`
	Situations     []content `json:"situation,omitempty"`
	ReturnDeposits []content `json:"return_deposit,omitempty"`
	Reply          content   `json:"reply,omitzero"`

	Repeats int     `json:"repeats,omitempty"`
	Lost    uint64  `json:"lost,omitempty"`
	Torn    content `json:"torn,omitzero"`

	// NewStream marks the first record on a stream, where the one before cannot be read back.
	NewStream bool   `json:"new_stream,omitempty"`
	Previous  string `json:"prev"`
	Key       string `json:"key"`
}

// A content stands for some bytes. If it keeps them, they are Base64 where that
// is set, and otherwise Text.
type content struct {
	SHA256 string `json:"sha256"`
	Size   int    `json:"size"`
	Text   string `json:"text,omitempty"`
	Base64 []byte `json:"base64,omitempty"`
}

// maxKept is the most bytes that a content keeps, which bounds a line's length.
const maxKept = 1 << 20

// digestOf stands for data by its hash and size alone.
func digestOf(data []byte) content {
	if len(data) == 0 {
		return content{}
	}
	return content{SHA256: hashOf(data), Size: len(data)}
}

// copyOf keeps data exactly, and as text that a person can read.
func copyOf(data []byte) content {
	c := digestOf(data)
	switch {
	case len(data) > maxKept:
	case utf8.Valid(data):
		c.Text = string(data)
	default:
		c.Base64 = data
		if unzipped, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
			data, _ = io.ReadAll(io.LimitReader(unzipped, maxKept)) // A damaged body is readable up to its fault.
		}
		c.Text = strings.ToValidUTF8(string(data), "\uFFFD")
	}
	return c
}

func (c content) digest() content { return content{SHA256: c.SHA256, Size: c.Size} }

// bytes returns what c stands for, if it has kept that.
func (c content) bytes() (data []byte, kept bool) {
	if data = c.Base64; data == nil {
		data = []byte(c.Text)
	}
	return data, len(data) == c.Size
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
