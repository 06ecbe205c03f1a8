package rules

import (
	"cmp"
	"slices"
)

// ForCaller is [Rules.For] for a call that has come over the network. What its caller says
// of the host, the name and the responses may lead to a stricter rule than the exact name does, and never to a laxer one.
func (rules Rules) ForCaller(call ToolCall) *Choice {
	told := rules.For(call)
	if call.Host == "" && !call.IsOwnName && call.Responses == nil {
		return told
	}
	names, plain := knownNames(call.Tool), call
	plain.Host, plain.IsOwnName, plain.Responses = "", false, nil
	exact := slices.DeleteFunc(slices.Clone(rules), func(r *Rule) bool { return !slices.ContainsFunc(names, r.names) }).For(plain)
	if exact == nil || told == nil {
		told = cmp.Or(told, exact)
	} else {
		private := slices.Concat(exact.private, told.private)
		told = slices.MaxFunc([]*Choice{exact, told}, func(a, b *Choice) int { return byStrictness(a.Rule, b.Rule) })
		slices.Sort(private)
		told.private = slices.Compact(private)
	}
	if told != nil {
		told.ToolCall = call
	}
	return told
}

// ForName returns the strictest rule that names a call's tool, or nil. It is for a call whose arguments are not known.
func (rules Rules) ForName(call ToolCall) *Choice {
	call.Arguments = CommandArguments("") // They may hold one.
	named := rules.naming(call)
	if named == nil {
		return nil
	}
	for i := range named {
		named[i].why = "it names the tool"
	}
	return choiceAmong(named, call)
}

func byStrictness(a, b *Rule) int {
	return cmp.Or(cmp.Compare(a.Action.strictness(), b.Action.strictness()), cmp.Compare(b.leeway(), a.leeway()))
}
