package audit

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"

	"sidesign/internal/text/rawjson"
)

// A Printer shows records. It checks no signature.
type Printer struct {
	Out     io.Writer
	Since   time.Time // earlier records are left out
	Client  string    // if set, so are those of other clients
	Stopped bool      // and all but the guard's decisions that stopped a call, or would have
	JSON    bool      // print each line as it is stored

	// Skip is told of each line that is not a record, apart from a torn last one.
	Skip func(*BadLine)
}

// Print shows the inputs' records, merged by time.
func (p *Printer) Print(ctx context.Context, inputs Inputs) error {
	out := bufio.NewWriter(p.Out)
	defer out.Flush()
	type head struct {
		in     *Input
		record record
	}
	var heads []head // by time
	load := func(in *Input) error {
		r, found, err := p.find(ctx, in)
		if found {
			i := sort.Search(len(heads), func(i int) bool { return heads[i].record.Time.After(r.Time) })
			heads = slices.Insert(heads, i, head{in, r})
		}
		return err
	}
	for _, in := range inputs {
		if err := load(in); err != nil {
			return err
		}
	}
	for len(heads) > 0 {
		first := heads[0]
		heads = slices.Delete(heads, 0, 1)
		shown := []string{string(first.in.line.text)}
		if !p.JSON {
			shown = first.record.show()
		}
		first.in.advance()
		if err := cmp.Or(printLines(out, shown...), load(first.in)); err != nil {
			return err
		}
	}
	return out.Flush()
}

// find moves in on to its next record that is to be shown.
func (p *Printer) find(ctx context.Context, in *Input) (r record, found bool, err error) {
	for ; in.ok; in.advance() {
		if err = cmp.Or(in.err, context.Cause(ctx)); err != nil {
			return r, false, err
		}
		switch r, err = parseLine(in.line.text); {
		case in.line.torn:
		case err != nil:
			p.Skip(&BadLine{in.name, in.line.number, err.Error()})
		case !r.Time.Before(p.Since) && (p.Client == "" || r.Client == p.Client) && (!p.Stopped || r.isStop()):
			return r, true, nil
		}
	}
	return r, false, nil
}

// isStop reports whether the guard stopped a call, or would have but for a rule that only observes.
func (r *record) isStop() bool {
	answer := cmp.Or(r.Would, r.Decision)
	return answer != "" && answer != "allow"
}

// printLines is the one way to the terminal, so that nothing in a record can
// steer it or pass for a line of its own.
func printLines(out io.Writer, lines ...string) error {
	for _, text := range lines {
		if _, err := out.Write(append(rawjson.EscapeUnprintable([]byte(text)), '\n')); err != nil {
			return err
		}
	}
	return nil
}

// show returns a headline, and below it the details that r has.
func (r *record) show() []string {
	shown := []string{r.Time.UTC().Format("2006-01-02 15:04:05.000Z") + "  " + r.headline()}
	add := func(label, value string) {
		if value != "" {
			shown = append(shown, fmt.Sprintf("    %-15s %s", label, value))
		}
	}
	add("id", r.ID)
	add("subject", r.Subject)
	add("pod", r.Pod)
	add("trace", r.TraceID)
	if r.ID != "" {
		add("nonce", r.Nonce)
		add("receipt", r.ReceiptID)
	}
	add("reason", r.Reason)
	add("would", r.Would)
	add("rule", r.Rule)
	add("cause", r.Cause)
	add("failed check", r.ReceiptFault)
	add("request", r.Request.show())
	add("query", r.Query.show())
	for _, c := range r.Situations {
		add("situation", c.show())
	}
	for _, c := range r.ReturnDeposits {
		add("return_deposit", c.show())
	}
	var reply struct {
		Directive string `json:"steering_directive"`
		Error     string `json:"error"`
	}
	_ = json.Unmarshal([]byte(r.Reply.Text), &reply) // Any other reply has neither.
	add("steering", reply.Directive)
	add("error", reply.Error)
	return shown
}

func (r *record) headline() string {
	var outcome string
	switch r.Event {
	case eventLost:
		return fmt.Sprintf("%d short records were lost, because the file could not take them", r.Lost)
	case eventRepeated:
		kind := "refusals"
		if r.Decision != "" {
			kind = "decisions"
		}
		return fmt.Sprintf("%s  %d more %s with %s were counted, and have no record each", cmp.Or(r.Client, "-"), r.Repeats, kind,
			join(" ", fmt.Sprint(r.Status), r.Code, r.Decision))
	case eventTorn:
		return fmt.Sprintf("a write was interrupted; its %d bytes are kept in this record", r.Torn.Size)
	case eventOutcome:
		outcome = join(" ", fmt.Sprint(r.Status), r.Code, r.Verdict, r.Decision)
		if r.Receipt != "" {
			outcome += ", receipt " + r.Receipt
		}
		if r.Source != "service" {
			outcome += ", from the " + r.Source
		}
	default:
		outcome = string(r.Event)
		if r.Source == sourceSandbox {
			outcome += " to the sandbox"
		}
	}
	return join("  ", cmp.Or(r.Client, "-"), r.Service+" "+r.Route, join("/", r.Domain, r.Tool), outcome)
}

// join leaves out the parts that are empty.
func join(separator string, parts ...string) (joined string) {
	for _, part := range parts {
		if joined != "" && part != "" {
			joined += separator
		}
		joined += part
	}
	return joined
}

var (
	// escapes matches an escaped backslash, so as to step over it, or a run of escapes beyond ASCII.
	escapes = regexp.MustCompile(`\\\\|(?i:\\u(?:00[89a-f][0-9a-f]|0[1-9a-f][0-9a-f]{2}|[1-9a-f][0-9a-f]{3}))+`)

	lineBreak = regexp.MustCompile(`\r?\n[ \t]*`)
)

// show returns the text on one line, and spells out the letters that many JSON libraries escape.
func (c content) show() string {
	switch {
	case c.Size == 0:
		return ""
	case c.Text == "":
		return fmt.Sprintf("%d bytes, sha256 %s", c.Size, c.SHA256)
	}
	return escapes.ReplaceAllStringFunc(lineBreak.ReplaceAllString(strings.TrimSpace(c.Text), " "), func(escaped string) string {
		letters := escaped
		if escaped != `\\` {
			_ = json.Unmarshal([]byte(`"`+escaped+`"`), &letters) // On an error they stay escaped.
		}
		return letters
	})
}
