package guard

import (
	"errors"
	"fmt"
	"slices"

	"sidesign/internal/guard/mask"
	"sidesign/internal/guard/rules"
)

var (
	errOversized = errors.New("it is over 1 MiB; split it into smaller calls, or keep its data in a file")
	errHidesMore = errors.New("private hides a value that the rule needs judged; take it out of private, " +
		"or have an operator add it to the rule's")
)

// casesOf returns the case that decides a client's check. If a rule observes
// something else than the caller has asked to have checked, that is a second case.
func casesOf(all rules.Rules, client string, check Check) (deciding, observed *Case) {
	ruled := ruledCase(all, client, check)
	if !check.isOwn() {
		return ruled, nil
	}
	if ruled.Action != rules.Run && ruled.Action != rules.Observe {
		ruled.isDemanded = true
		return ruled, nil
	}
	own := &Case{Choice: &rules.Choice{Rule: &rules.Rule{Action: rules.Check}}, call: check.ownCall()}
	own.call.Private = ruled.call.Private
	switch {
	case check.Oversized:
		own.fault = errOversized
	case ruled.Action == rules.Run:
	case ruled.call.Domain == own.call.Domain && ruled.call.Tool == own.call.Tool && len(ruled.Facts) == 0:
		ruled.isDemanded = true // One verdict serves both.
		return ruled, nil
	default:
		own.call.Teach = own.call.Teach && ruled.call.Teach
		return own, ruled
	}
	return own, nil
}

// ruledCase returns what the rules alone make of a check. A call that none fits has a rule that stands nowhere, and lets it run.
func ruledCase(all rules.Rules, client string, check Check) *Case {
	call := rules.ToolCall{
		Tool: check.Tool, Arguments: check.Arguments, Responses: check.Responses,
		Client: client, Host: check.Host, IsOwnName: check.OwnName,
		MayBeWithheld: len(check.Private) > 0 && mask.IsWithheld(check.Arguments),
	}
	choose := all.ForCaller
	if check.Oversized {
		choose = all.ForName
	}
	choice := choose(call)
	if choice == nil {
		unruled := &rules.Choice{Rule: &rules.Rule{Action: rules.Run}}
		return &Case{Choice: unruled, call: mask.Call{Tool: check.Tool, Private: check.Private}}
	}
	c := &Case{Choice: choice, CanAsk: check.CanAsk, call: choice.Call()}
	switch {
	case check.Oversized:
		c.fault = errOversized
	case c.Action != rules.Check:
		c.call.Private = slices.Concat(c.call.Private, check.Private)
	case c.call.HidesMore(check.Private):
		c.fault = fmt.Errorf("%w, at %s", errHidesMore, c.Where())
	}
	return c
}
