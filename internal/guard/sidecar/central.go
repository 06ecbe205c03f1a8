package sidecar

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/guard"
	"sidesign/internal/guard/journal"
	"sidesign/internal/guard/rules"
	"sidesign/internal/screen"
)

// CaseOf returns the case for a call whose rule only the sidecar knows. It is for [Central] to decide.
func CaseOf(call rules.ToolCall) *guard.Case {
	return &guard.Case{Choice: &rules.Choice{Rule: &rules.Rule{Action: rules.Check}, ToolCall: call}}
}

// Central has the sidecar's rules decide each call.
type Central struct {
	Client  *Client
	Journal *journal.Journal // may be nil
	Screen  *screen.Screen
	Log     *zap.Logger
}

// Decide implements [guard.Decider].
func (s Central) Decide(ctx context.Context, c *guard.Case) guard.Decision {
	d := s.Client.ask(ctx, guard.Check{
		Tool: c.Tool, Arguments: c.Arguments, Responses: c.Responses, Host: c.Host, OwnName: c.IsOwnName,
		CanAsk: c.CanAsk && !c.Observe,
	})
	if !c.CanAsk || ctx.Err() != nil {
		d.Prompt = ""
	}
	if d.Answer != guard.Allow || d.Code != "UNCHECKED" { // Most calls fit no rule.
		s.record(c, d)
	}
	return d
}

// record logs a decision and writes it in the journal. It leaves the arguments out, since only the rule says which are private.
func (s Central) record(c *guard.Case, d guard.Decision) {
	safe := func(text string) string { return fmt.Sprintf("%.2000s", s.Screen.Mask(text)) }
	e := journal.Entry{
		Time: time.Now().UTC().Truncate(time.Millisecond), Host: c.Host, Directory: safe(c.Directory),
		Tool: safe(c.Tool), Rule: safe(cmp.Or(d.Rule, "the sidecar")), Action: "central", Service: s.Client.origin.Host,
		Decision: safe(string(cmp.Or(d.Would, d.Answer))), Code: safe(d.Code), Why: safe(d.Why()),
		Enforced: !c.Observe && d.Would == "", Asked: d.Prompt != "", Sent: d.ReceiptID != "" && !d.Repeated, Repeated: d.Repeated,
		Directive: safe(d.Directive), ReceiptID: safe(d.ReceiptID),
	}
	s.Log.Info("the sidecar has decided", zap.String("tool", e.Tool), zap.String("decision", e.Decision),
		zap.String("code", e.Code), zap.Bool("enforced", e.Enforced))
	if s.Journal == nil {
		return
	}
	if err := s.Journal.Append(e); err != nil {
		s.Log.Warn("cannot write the journal", zap.Error(err))
	}
}
