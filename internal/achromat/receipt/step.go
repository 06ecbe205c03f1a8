package receipt

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sidesign/internal/achromat"
	"sidesign/internal/chain"
	"sidesign/internal/text/rawjson"
)

// standInHeader tells a relay that its signer's upstream is a stand-in, which the relay cannot see for itself.
const standInHeader = chain.OwnHeaderPrefix + "Stand-In"

// Options configure a [Step].
type Options struct {
	Keys Keys

	// Require withholds a verdict that is not proven. Without it, the result is only noted.
	Require bool

	// StandIn says that the upstream is a mock on loopback, which cannot have the evaluator's key.
	StandIn bool

	// Relay says that replies come from a shared signer, which has checked them.
	// It may have withheld nothing, because of its version or its settings.
	Relay bool

	Metrics prometheus.Registerer
}

// A Step checks the receipt of each calibration, notes the result beside the
// verdict, and withholds a verdict that is not proven.
type Step struct {
	opts    Options
	results *prometheus.CounterVec
}

// NewStep returns a Step, and registers its metric.
func NewStep(opts Options) *Step {
	s := &Step{opts: opts, results: promauto.With(opts.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "sidesign_receipts_total", Help: "Calibrations answered with a verdict, by the result of checking the receipt.",
	}, []string{"result"})}
	for _, result := range []Result{Verified, Invalid, UnknownKey, Absent} {
		s.results.WithLabelValues(string(result)) // An alert sees the first only as a rise from zero.
	}
	return s
}

// Handle implements [chain.Step].
func (s *Step) Handle(ctx context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	reply, err := next.Handle(ctx, req)
	outcome := &req.Outcome
	// A relay's signer has withheld it.
	if err == nil && reply.Code == chain.CodeUnverified && reply.Source() == chain.FromProxy {
		outcome.IsWithheld = true
		outcome.Receipt, outcome.ReceiptFault = reply.Header.Get(chain.ReceiptHeader),
			reply.Header.Get(chain.ReceiptFaultHeader)
	}
	if err != nil || !asksForVerdict(req) || !s.opts.Require && reply.StatusCode != http.StatusOK {
		return reply, err
	}
	if s.opts.Require {
		if err := reply.Buffer(); err != nil { // Only a reply that came as a stream is still unread.
			return nil, chain.Interrupted(req.Method, "the reply broke off, or did not end in time")
		}
	}
	fields := parseObject(reply.Content)
	unreadable := whyUnreadable(reply, fields)
	if s.opts.Require && fields != nil {
		labelAsJSON(reply.Header)
	}
	if unreadable == "" && isPlainError(reply, fields) {
		return reply, nil // Not even an agent that ignores the status can find a verdict in this error.
	}

	found := Assessment{Result: Absent, Fault: unreadable}
	if unreadable == "" {
		found = s.check(req, reply, fields)
	}
	s.results.WithLabelValues(string(found.Result)).Inc()
	outcome.ReceiptID, outcome.Receipt, outcome.ReceiptFault = fields.Text("receipt_id"), string(found.Result), found.Fault
	if s.opts.Require && (unreadable != "" || !passes(found.Result, fields, s.isStandIn(reply))) {
		outcome.IsWithheld, outcome.WithheldReply = true, reply.Content
		reply.Withhold(s.refusal(found))
	} else {
		outcome.Verdict, outcome.Steering = fields.Text("verdict"), found.Steering
	}
	reply.Header.Set(chain.ReceiptHeader, string(found.Result))
	if found.Fault != "" {
		reply.Header.Set(chain.ReceiptFaultHeader, found.Fault)
	}
	if s.opts.StandIn && unreadable == "" { // A relay must not excuse what could not be checked here.
		reply.Header.Set(standInHeader, "true")
	}
	return reply, nil
}

func isPlainError(reply *chain.Reply, fields rawjson.Object) bool {
	return reply.StatusCode >= http.StatusBadRequest && fields.Count("verdict")+fields.Count("allowed") == 0
}

// asksForVerdict is also true of a call sent by another method than POST, which an upstream might answer all the same.
func asksForVerdict(req *chain.Request) bool {
	return req.Route.Kind == achromat.Calibrate || req.Route.Name == string(achromat.Calibrate) && len(req.Body) > 0
}

// passes is the rule for what an agent may see. A BLOCK needs no proof, since to obey a false one runs nothing.
func passes(result Result, reply rawjson.Object, standIn bool) bool {
	return result == Verified || result != Invalid && (isBlock(reply) || standIn)
}

func (s *Step) isStandIn(reply *chain.Reply) bool {
	return s.opts.StandIn || s.opts.Relay && reply.Header.Get(standInHeader) == "true"
}

func (s *Step) check(req *chain.Request, reply *chain.Reply, fields rawjson.Object) Assessment {
	if !s.opts.Relay {
		// The reply's Date is no witness: an old reply played again would bring its own.
		return check(s.opts.Keys, req.Body, fields, time.Now().Add(reply.ClockOffset))
	}

	// Only the signer knows the service's clock and all the trusted keys. So a relay's own
	// check can fail a receipt that the signer has passed, and never the other way round.
	own := check(s.opts.Keys, req.Body, fields, reply.Date())
	switch said := Result(reply.Header.Get(chain.ReceiptHeader)); {
	case own.Result == Invalid, own.Result == said:
		return own
	case said == Verified:
		return Assessment{
			Result: Verified, Steering: steering(parseObject([]byte(fields.Object("receipt").Text("canonical_payload")))),
		}
	case said == Invalid, said == UnknownKey:
		fault := reply.Header.Get(chain.ReceiptFaultHeader)
		return Assessment{Result: said, Fault: cmp.Or(fault, "the signer's check of the receipt gave "+string(said))}
	default:
		return Assessment{Result: Absent, Fault: "the signer has checked no receipt"}
	}
}

// whyUnreadable returns the reason why an agent might find a verdict in a reply where the check can find none, or "".
func whyUnreadable(reply *chain.Reply, fields rawjson.Object) string {
	const byteOrderMarksAndSpace = "\xEF\xBB\xBF\xFE\xFF\x00 \t\r\n" // in UTF-8, UTF-16 and UTF-32
	switch {
	case reply.StatusCode/100 == 3:
		return "the reply is a redirect, which leads past the check"
	case reply.Content == nil, !reply.IsDecodable():
		return "the reply is over 1 MiB, or in an encoding that cannot be read"
	case fields == nil && bytes.HasPrefix(bytes.TrimLeft(reply.Content, byteOrderMarksAndSpace), []byte("{")):
		return "the reply is not one JSON object in UTF-8"
	}
	return ""
}

// labelAsJSON has an agent parse a body as the check did. Under another type or
// character set, such as UTF-7, the same bytes can spell other fields.
func labelAsJSON(header http.Header) {
	switch strings.ToLower(strings.Join(header["Content-Type"], ",")) {
	case "application/json", "application/json; charset=utf-8":
	default:
		header.Set("Content-Type", "application/json")
	}
}

func (s *Step) refusal(found Assessment) *chain.Error {
	advice := "The reply may have been changed on its way, so tell an operator"
	switch {
	case found.Result == UnknownKey:
		advice = "If the evaluator has published a new key, an operator can add it to SIDESIGN_RECEIPT_KEYS"
	case found.Fault == faultNoReceipt:
		advice = "This can be a passing fault of the evaluator's, so a later calibration may succeed"
	}
	setting := "SIDESIGN_RECEIPTS=report"
	if s.opts.Relay {
		setting += " on the relay and its signer"
	}
	return chain.UnverifiedVerdict("the verdict is withheld because "+found.Fault+"", "do not make the call. "+
		advice+". To pass on unproven verdicts, set "+setting)
}
