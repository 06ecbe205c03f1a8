package audit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sidesign/internal/achromat/receipt"
)

// These bound the lines that are checked side by side, and so the memory in use.
const (
	chunkLines = 1024
	chunkBytes = 1 << 20
)

// maxListed bounds the keys that a [Report] names, since a forger can make any number.
const maxListed = 100

// A Verifier checks files, which it must be given oldest first.
type Verifier struct {
	Report Report

	trusted     []string
	receiptKeys receipt.Keys
	previous    string // the hash of the latest line
}

// A Report is what a [Verifier] has seen in the lines that were intact.
type Report struct {
	Records  int
	From, To time.Time

	Keys        []KeyUse // in the order of their first records
	ByOtherKeys int      // the records of keys beyond those listed

	Receipts        map[receipt.Result]int // by the result of checking them again
	ReceiptsNotKept int                    // recorded by hash alone, so not checked again
	RecordedInvalid int                    // invalid when they came

	Continues bool   // the first record follows one that was not given
	Sandbox   int    // records that a sandbox wrote
	Restarts  int    // chains that began anew on a stream
	Torn      int    // writes that were interrupted
	Lost      uint64 // short records that were dropped
}

// A KeyUse is how many records a public key signed.
type KeyUse struct {
	Key     string
	Records int
}

// NewVerifier returns a Verifier that accepts only records signed by the trusted
// public keys. If there are none, it accepts any key.
func NewVerifier(trusted []string, receiptKeys receipt.Keys) (*Verifier, error) {
	v := &Verifier{receiptKeys: receiptKeys, Report: Report{Receipts: map[receipt.Result]int{}}}
	for _, key := range trusted {
		key = strings.TrimSuffix(strings.TrimSpace(key), "=")
		if _, ok := decodeKey(key); !ok {
			return nil, errors.New("a public key is 43 characters of base64url, as sidesign status shows it")
		}
		v.trusted = append(v.trusted, key)
	}
	return v, nil
}

// Verify checks the next file. The first line that is not intact is a [*BadLine].
func (v *Verifier) Verify(ctx context.Context, name string, in io.Reader) error {
	chunk, size := make([]checked, 0, chunkLines), 0
	flush := func() error {
		v.checkEach(chunk)
		for i := range chunk {
			if reason := v.follow(&chunk[i]); reason != "" {
				return &BadLine{name, chunk[i].number, reason}
			}
		}
		clear(chunk)
		chunk, size = chunk[:0], 0
		return context.Cause(ctx)
	}
	for l, err := range lines(name, in) {
		if err != nil {
			return cmp.Or(flush(), err)
		}
		l.text = bytes.Clone(l.text)
		if chunk, size = append(chunk, checked{line: l}), size+len(l.text); len(chunk) == chunkLines || size >= chunkBytes {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

// A checked is a line with all that can be told of it alone.
type checked struct {
	line
	record  record
	hash    string
	receipt receipt.Result // "" if it has none that can be checked
	fault   string
}

// checkEach uses every core, since nearly all the time goes into signatures.
func (v *Verifier) checkEach(chunk []checked) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(chunk)); i = next.Add(1) - 1 {
				chunk[i].fault = v.check(&chunk[i])
			}
		})
	}
	workers.Wait()
}

func (v *Verifier) check(c *checked) (fault string) {
	var err error
	if c.record, err = parseLine(c.text); err != nil {
		return err.Error()
	}
	r := &c.record
	switch {
	case !isSignedBy(c.text, r.Key):
		return "its signature does not match, so it was changed after it was written"
	case len(v.trusted) > 0 && !slices.Contains(v.trusted, r.Key):
		return fmt.Sprintf("it is signed by %q, which no --key names", r.Key)
	}
	c.hash = hashOf(c.text)

	request, hasRequest := r.Request.bytes()
	if reply, hasReply := r.Reply.bytes(); r.Receipt != "" && hasRequest && hasReply {
		c.receipt = receipt.Check(v.receiptKeys, request, reply, r.Time.Add(time.Duration(r.ClockOffset)*time.Millisecond)).Result
	}
	if r.Receipt == string(receipt.Verified) && c.receipt == receipt.Invalid {
		return "its receipt was recorded as verified, and is now invalid"
	}
	return ""
}

// follow adds a line to the chain, or returns the reason why it does not belong there.
func (v *Verifier) follow(c *checked) (fault string) {
	r, report := &c.record, &v.Report
	switch {
	case c.torn:
		report.Torn++
		return ""
	case c.fault != "":
		return c.fault
	case report.Records == 0:
		report.Continues, report.From = r.Previous != "", r.Time
	case r.NewStream:
		report.Restarts++
	case r.Previous == "":
		return "it begins a new chain: records are out of order, or the files do not belong together"
	case r.Previous != v.previous:
		return "it does not follow the record before it: a record was removed, added or moved, or the files are not oldest first"
	}
	v.previous = c.hash
	report.count(r, c.receipt)
	return ""
}

func (report *Report) count(r *record, result receipt.Result) {
	report.Records, report.To, report.Lost = report.Records+1, r.Time, report.Lost+r.Lost
	if r.Source == sourceSandbox {
		report.Sandbox++
	}
	if r.Event == eventTorn {
		report.Torn++
	}
	switch i := slices.IndexFunc(report.Keys, func(use KeyUse) bool { return use.Key == r.Key }); {
	case i >= 0:
		report.Keys[i].Records++
	case len(report.Keys) < maxListed:
		report.Keys = append(report.Keys, KeyUse{r.Key, 1})
	default:
		report.ByOtherKeys++
	}
	if result != "" {
		report.Receipts[result]++
	} else if r.Receipt != "" {
		report.ReceiptsNotKept++
	}
	if r.Receipt == string(receipt.Invalid) {
		report.RecordedInvalid++
	}
}
