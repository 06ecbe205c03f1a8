package guard

import (
	"cmp"
	"context"
	"fmt"

	"sidesign/internal/guard/mask"
	"sidesign/internal/guard/rules"
)

// A Decider is all that the hook and the wrapper need of a [Guard].
type Decider interface {
	Decide(context.Context, *Case) Decision
}

// A Case is a call with the rule that fits it, and what its way in can do.
type Case struct {
	*rules.Choice
	Directory string // where the agent works, for the journal
	CanAsk    bool   // a person can be asked, and the call then waits for the answer
	Observe   bool   // the decision is recorded as it is, and the way in lets the call run all the same

	call       mask.Call
	fault      error // why it cannot be checked, if that is known beforehand
	isDemanded bool  // its caller has asked for a check itself, which a lax rule does not ease
}

// CaseOf returns the case for a call, or nil if the rules leave nothing to decide.
func CaseOf(all rules.Rules, call rules.ToolCall) *Case {
	choice := all.For(call)
	if choice == nil || choice.Action == rules.Run {
		return nil
	}
	c := &Case{Choice: choice, call: choice.Call()}
	if c.IsLocal() { // Such a rule seldom lists private values, and the journal must not have those of the rule after it.
		c.call.Private = append([]string(nil), c.call.Private...)
		for _, r := range all {
			c.call.Private = append(c.call.Private, r.Private...)
		}
	}
	return c
}

// IsLocal reports whether the rule decides by itself, so that the case needs no key and sends nothing.
func (c *Case) IsLocal() bool { return c.Action == rules.Block || c.Action == rules.Ask }

// OnlyObserves reports whether the call runs, whatever is decided and whatever fails.
func (c *Case) OnlyObserves() bool { return c.Observe || c.ruleObserves() }

func (c *Case) ruleObserves() bool { return c.Action == rules.Observe && !c.isDemanded }

// place returns where the rule stands, or "" if the case has no rule of a file.
func (c *Case) place() string {
	if c.File == "" {
		return ""
	}
	return c.Where()
}

// byRule returns the decision of a local rule.
func (c *Case) byRule() Decision {
	if c.Action == rules.Block {
		d := blocked(codeRule, fmt.Sprintf("The rule at %s forbids it. %s",
			c.Where(), cmp.Or(c.Message, "Do not reach the same end in another way: ask the user.")))
		d.why = cmp.Or(c.Message, c.Why)
		return d
	}
	d := blocked(codeAsk, fmt.Sprintf("The rule at %s needs a person's consent, and nobody can be asked here. "+
		"Ask the user to do it, and do not reach the same end in another way.", c.Where()))
	if d.why = cmp.Or(c.Message, c.Why); c.Message != "" {
		d.Message += "\n" + c.Message
	}
	return d
}

// enforce returns what becomes of the call, given what was found. Nothing is eased for a caller that has given up.
func (c *Case) enforce(ctx context.Context, found Decision) Decision {
	d := found
	switch {
	case c.ruleObserves():
		d = allowed(codeObserved, "This tool call is only observed, and may run.")
		d.Would, d.ReceiptID, d.Masked = found.Answer, found.ReceiptID, found.Masked
	case c.Observe, ctx.Err() != nil:
	case found.Answer == Unavailable && c.RunsInOutage() && !c.isDemanded:
		d = allowed(codeUnchecked, "This tool call could not be checked, and its rule lets it run.")
	case c.CanAsk && c.Action == rules.Ask:
		d.Prompt = fmt.Sprintf("sidesign's rule at %s leaves this call to you. %s", c.Where(), found.why)
	case c.CanAsk && c.Override && found.isOverridable:
		d.Prompt = overridePrompt(found)
	case c.CanAsk && c.Override && found.Code == codePolicy:
		d.Message += "\nIf the user wants it to run all the same, make the very same call again, and they will be asked."
	}
	return d
}

func overridePrompt(found Decision) string {
	if found.Repeated {
		return "sidesign blocked this call, and the agent is trying it again. Say yes only to overrule the block. " + found.why
	}
	return "sidesign could not check this call. If you say yes, it runs unchecked. " + found.why
}
