package rules

import (
	"fmt"
	"slices"
	"testing"
)

func ruleFor(tool, more string) string {
	return fmt.Sprintf("[[rule]]\ntools = [%q]\ndomain = 'fintech'\ntask = 'Pay a supplier by wire'\n%s\n", tool, more)
}

func mustRead(t *testing.T, text string) Rules {
	t.Helper()
	rules, err := rulesOf(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestANameFitsBehindAHostsPrefixAndIsSentWithoutIt(t *testing.T) {
	const wire = "dispatch_wire"
	rules := mustRead(t, ruleFor(wire, "")+ruleFor("*_filing", "")+ruleFor("get-rate", ""))
	for _, c := range []struct{ tool, byHook, byWrapper string }{
		{wire, wire, wire},
		{"Dispatch_Wire", wire, wire},
		{"\u00a0dispatch_wire\u3000", wire, wire},
		{"\uFEFF dispatch\u200b_wire\u2060", wire, wire},
		{"mcp__bank__dispatch_wire", wire, wire},
		{"mcp__my_bank-eu__dispatch_wire", wire, wire},
		{"MCP:dispatch_wire", wire, wire},
		{"mcp__sec__submit_filing", "submit_filing", "submit_filing"},

		{"mcp__my__bank__dispatch_wire", wire, ""},
		{"mcp_bank_dispatch_wire", wire, ""},
		{"mcp_my_bank_dispatch_wire", wire, ""},
		{"bank-dispatch_wire", wire, ""},
		{"my-bank-get-rate", "get-rate", ""},

		{"bank_dispatch_wire", "", ""}, // Only OpenCode names a tool so.
		{"mcp__bank__undo_dispatch_wire", "", ""},
		{"mcp__bank__undo-dispatch_wire", "", ""},
		{"mcp__dispatch_wire__status", "", ""},
		{"mcp__bank__", "", ""}, {"MCP:", "", ""}, {"-", "", ""},
	} {
		for isOwnName, want := range map[bool]string{false: c.byHook, true: c.byWrapper} {
			if got := sentAs(rules, ToolCall{Tool: c.tool, Arguments: []byte("{}"), IsOwnName: isOwnName}); got != want {
				t.Errorf("%+q is sent as %q, want %q (as the server's own name: %t)", c.tool, got, want, isOwnName)
			}
		}
	}
}

func TestEveryRuleIsTriedOnASurerNameBeforeAnyOnAGuess(t *testing.T) {
	rules := mustRead(t, ruleFor("wire", "as = 'guess'")+ruleFor("send_wire", "as = 'bare'")+
		ruleFor("mcp__bank__send_wire", "as = 'whole'\nmatch = { '/to' = 'abroad' }"))
	for _, c := range []struct{ tool, to, want string }{
		{"mcp__bank__send_wire", "abroad", "whole"},
		{"mcp__bank__send_wire", "home", "bare"},
		{"mcp_bank_send_wire", "abroad", "bare"},
		{"mcp_bank_wire", "abroad", "guess"},
	} {
		if got := sentAs(rules, ToolCall{Tool: c.tool, Arguments: fmt.Appendf(nil, `{"to":%q}`, c.to)}); got != c.want {
			t.Errorf("%+v is sent as %q", c, got)
		}
	}
}

func TestAServersNameMayEndInAnUnderscore(t *testing.T) {
	for _, tool := range []string{"mcp__bank___send_wire", "mcp__bank__prod___send_wire", "mcp_bank__send_wire"} {
		if got := guessedNames(tool, ""); !slices.Contains(got, "send_wire") {
			t.Errorf("%s is read as %q", tool, got)
		}
	}
}

func TestAServersNameAloneIsAFault(t *testing.T) {
	for name, isFault := range map[string]bool{"mcp__bank": true, "mcp__bank__*": false, "mcp__bank*": false, "mcp__bank__pay": false} {
		if err := checkTool(name); (err != nil) != isFault {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
