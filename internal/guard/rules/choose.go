package rules

import (
	"fmt"
	"slices"
	"sync"

	"sidesign/internal/guard/shell"
)

// A candidate is a rule that names a call's tool.
type candidate struct {
	*Rule
	name  string           // the reading of the tool's name by which it does
	match func() shell.Fit // of its expressions, which are compiled only if all else fits
	why   string

	filesInScript func() bool // whether its expression for files matches anywhere in the call's command
}

// For returns the rule that decides a call, or nil if none fits. Each simple command
// in the call finds its own first rule, and the strictest of those decides.
func (rules Rules) For(call ToolCall) *Choice {
	named := rules.naming(call)
	var patterned, whole []candidate // The second has the rules that fit the call as a whole.
	for _, c := range named {
		// After a rule that only may fit, as by a missing value, a stricter action still counts.
		isStricter := whole == nil || c.Action.strictness() > whole[len(whole)-1].Action.strictness()
		switch {
		case !isStricter:
		case c.Commands != nil:
			patterned = append(patterned, c)
		case c.isMatched():
			whole = append(whole, c.because(c.whyWhole()))
		}
		if c.Commands == nil && c.match() == shell.Surely {
			break
		}
	}
	fitting := whole
	if patterned != nil {
		fitting = fitScript(scriptOf(call), patterned, whole)
	}
	if fitting == nil && call.Responses != nil { // Only the server knows which argument a response stands for.
		if i := slices.IndexFunc(named, func(c candidate) bool { return !c.Action.isLax() }); i >= 0 {
			fitting = []candidate{named[i].because("it names the tool, and a response may stand for any argument")}
		}
	}
	if fitting == nil {
		return nil
	}
	return choiceAmong(fitting, call)
}

// naming returns the rules that are for the call's client and its tool. All are tried on each reading of the name in turn.
func (rules Rules) naming(call ToolCall) (named []candidate) {
	readings := knownNames(call.Tool)
	known := len(readings)
	if !call.IsOwnName {
		readings = append(readings, guessedNames(call.Tool, call.Host)...)
	}
	for i, name := range readings {
		isServersTool := i > 0 || call.IsOwnName
		for _, r := range rules {
			switch {
			case !r.names(name), r.Clients != nil && !slices.Contains(r.Clients, call.Client):
			case r.Action.isLax() && (i >= known || call.Responses != nil && (r.Match != nil || r.Commands != nil)):
			case r.Tools == nil && isServersTool && !hasCommand(call.Arguments): // Its monitor or exec need be no shell.
			case i >= known && r.stopsFiles() && filesOf(call).all == nil: // Nor need jira-create be an editor.
			case !slices.ContainsFunc(named, func(c candidate) bool { return c.Rule == r }):
				named = append(named, candidate{
					Rule: r, name: name,
					match:         sync.OnceValue(func() shell.Fit { return r.matches(call) }),
					filesInScript: sync.OnceValue(func() bool { return r.matchesFilesInScript(call) }),
				})
			}
		}
	}
	return named
}

// fitScript returns the rules that the script's commands find, each once. A command that
// none of the patterned rules surely fits goes on to the rule for the whole call, if there is one.
func fitScript(s script, patterned, whole []candidate) (fitting []candidate) {
	add := func(found ...candidate) {
		for _, c := range found {
			if !slices.ContainsFunc(fitting, func(other candidate) bool { return other.Rule == c.Rule }) {
				fitting = append(fitting, c)
			}
		}
	}
	for _, command := range s.commands {
		found, isSettled := fitCommand(command, patterned, s.inDoubt)
		add(found...)
		if command.IsUnknown() {
			add(forUnknown(patterned, "the command starts a program that cannot be known beforehand")...)
		}
		if !isSettled {
			add(whole...)
		}
	}
	if s.isUnreadable {
		add(forUnknown(patterned, "the call has no command that can be read")...)
	}
	if s.isUnreadable || s.commands == nil {
		add(whole...)
	}
	return fitting
}

// fitCommand returns the first rule that surely fits a command, after those before it that may: each is one reading.
func fitCommand(command shell.Command, patterned []candidate, inDoubt bool) (found []candidate, isSettled bool) {
	for _, c := range patterned {
		switch pattern, fit := c.fit(command); {
		case fit == shell.No, c.Action.isLax() && (fit == shell.Maybe || inDoubt):
		case fit == shell.Surely:
			return append(found, c.because(fmt.Sprintf("a command fits %q", pattern))), true
		case !command.IsUnknown():
			found = append(found, c.because(fmt.Sprintf("a command that cannot be read for certain may fit %q", pattern)))
		}
	}
	return found, false
}

// fit says how well a command fits the rule's patterns and its expressions together.
func (c candidate) fit(command shell.Command) (pattern string, fit shell.Fit) {
	if c.Action.isLax() {
		pattern, fit = command.BestPermit(c.Commands)
	} else {
		pattern, fit = command.BestFit(c.Commands)
	}
	if fit == shell.No || c.match() == shell.No {
		return "", shell.No
	}
	return pattern, min(fit, c.match(), c.matchFilesOf(command))
}

// forUnknown returns the rule for a program that could be any: the first that checks, or else the first that does anything.
func forUnknown(patterned []candidate, why string) []candidate {
	for _, actions := range [][]Action{{Check}, {Ask, Block}, {Observe}} {
		for _, c := range patterned {
			if slices.Contains(actions, c.Action) && c.isMatched() {
				return []candidate{c.because(why)}
			}
		}
	}
	return nil
}

// choiceAmong lets the strictest rule decide. The whole call leaves, so what is private to any of them stays private.
func choiceAmong(fitting []candidate, call ToolCall) *Choice {
	strictest := slices.MaxFunc(fitting, func(a, b candidate) int { return byStrictness(a.Rule, b.Rule) })
	choice := &Choice{Rule: strictest.Rule, ToolCall: call, Why: strictest.why, name: strictest.policyName(strictest.name)}
	for _, c := range fitting {
		choice.private = append(choice.private, c.Private...)
	}
	if slices.ContainsFunc(fitting, func(c candidate) bool { return c.Commands != nil }) {
		choice.private = append(choice.private, proseFields()...)
	}
	return choice
}

// leeway orders rules of one action by how readily a call runs without an ALLOW.
func (r *Rule) leeway() int {
	switch {
	case r.RunsInOutage():
		return 2
	case r.Override:
		return 1
	}
	return 0
}

func (c candidate) isMatched() bool {
	return c.match() == shell.Surely || c.match() == shell.Maybe && !c.Action.isLax()
}

func (c candidate) because(why string) candidate {
	c.why = why
	return c
}

func (c candidate) whyWhole() string {
	switch {
	case len(c.Match) == 0:
		return "it names the tool"
	case c.match() == shell.Surely:
		return "it names the tool, and the arguments match"
	}
	return "it names the tool, and an argument is missing or may match"
}
