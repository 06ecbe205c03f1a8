package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sidesign/internal/achromat/receipt"
)

// maxListed bounds the keys that a [Report] names, since a forger can make any number.
const maxListed = 100

// A Verifier checks files.
type Verifier struct {
	trusted     []string
	receiptKeys receipt.Keys
}

// A Report is what a [Verifier] has seen of one chain, in the lines that were intact.
type Report struct {
	Files []string // oldest first
	Fault error    // the first; a line that is not intact is a [*BadLine]

	previous string // the hash of the latest line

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
	v := &Verifier{receiptKeys: receiptKeys}
	for _, key := range trusted {
		key = strings.TrimSuffix(strings.TrimSpace(key), "=")
		if _, ok := decodeKey(key); !ok {
			return nil, errors.New("a public key is 43 characters of base64url, as sidesign status shows it")
		}
		v.trusted = append(v.trusted, key)
	}
	return v, nil
}

// Verify sorts the inputs into chains by their first records, and checks each chain.
func (v *Verifier) Verify(ctx context.Context, inputs Inputs) (chains []*Report) {
	type start struct {
		in    *Input
		first record
	}
	var left []start
	for _, in := range inputs {
		if in.ok {
			first, _ := parseLine(in.line.text) // It is checked in its turn.
			left = append(left, start{in, first})
		}
	}
	slices.SortStableFunc(left, func(a, b start) int { return a.first.Time.Compare(b.first.Time) })
	for len(left) > 0 {
		i := max(slices.IndexFunc(left, func(s start) bool { return s.first.Previous == "" }), 0)
		chain := &Report{Receipts: map[receipt.Result]int{}}
		// Replicas write side by side. A file that takes up where nothing leaves off,
		// after another has ended, is the same writer's with something missing.
		if first := left[i].first; first.Previous != "" {
			if j := slices.IndexFunc(chains, func(c *Report) bool { return c.Fault == nil && !c.To.After(first.Time) }); j >= 0 {
				chain.Fault = &BadLine{left[i].in.name, left[i].in.line.number, "it follows a record that is in none of the files: " +
					"a file is missing, or records were cut, as from the end of " + chains[j].Files[len(chains[j].Files)-1] +
					"; if the two are different replicas', verify each alone"}
			}
		}
		for i >= 0 {
			chain.Files = append(chain.Files, left[i].in.name)
			chain.Fault = cmp.Or(chain.Fault, v.verifyFile(ctx, chain, left[i].in))
			left = slices.Delete(left, i, i+1)
			i = slices.IndexFunc(left, func(s start) bool { return s.first.Previous == chain.previous && chain.previous != "" })
		}
		if chain.Records > 0 || chain.Fault != nil {
			chains = append(chains, chain)
		}
	}
	return chains
}

// verifyFile adds a file to a chain.
func (v *Verifier) verifyFile(ctx context.Context, chain *Report, in *Input) error {
	for ; in.ok; in.advance() {
		if err := cmp.Or(in.err, context.Cause(ctx)); err != nil {
			return err
		}
		c := checked{line: in.line}
		c.fault = v.check(&c)
		if reason := chain.follow(&c); reason != "" {
			return &BadLine{in.name, c.number, reason}
		}
	}
	return nil
}

// A checked is a line with all that can be told of it alone.
type checked struct {
	line
	record  record
	hash    string
	receipt receipt.Result // "" if it has none that can be checked
	fault   string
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
func (report *Report) follow(c *checked) (fault string) {
	r := &c.record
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
		return "it begins a new chain: records are out of order, or several files were joined into one"
	case r.Previous != report.previous:
		return "it does not follow the record before it: a record was removed, added or moved"
	}
	report.previous = c.hash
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
