package rules

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatWouldLoadAndNeverFitIsAFaultThatNamesItsCause(t *testing.T) {
	match := func(expression string) string { return goodRule + "match = { '/command' = '" + expression + "' }" }
	changed := func(from, to string) string { return strings.Replace(goodRule, from, to, 1) }
	single := changed("[[rule]]", "[rule]")
	for text, want := range map[string]string{
		match(`kubectl\|helm`):         `line 5: \| is a pipe`,
		match(`\(kubectl\|helm\)`):     `line 5: \| is a pipe`,
		match(`\bkubectl\b\|\bhelm\b`): `line 5: \| is a pipe`,
		match(`\<kubectl\>`):           `line 5: \< is the character <`,
		match(`(kubectl|helm)\>`):      `line 5: \> is the character >`,
		match("‘kubectl’"):             "line 5: the expression has a smart quote",
		match("git\u00a0push"):         "line 5: the expression has an invisible character or a special space (U+00A0)",

		changed("Bash", "Bash Edit"):      `"Bash Edit" has a space`,
		changed("Bash", "Ｂash"):           "a full-width character",
		changed("Bash", "Bash;Edit"):      "has ';' in it",
		changed("Bash", "{Bash}"):         "has '{' in it",
		changed("Bash", "'Bash'"):         `has '\'' in it`,
		changed("Bash", "“Bash”"):         "has a smart quote",
		changed("Bash", "Bash\u200b"):     `line 2: the name "Bash\u200b" has an invisible`,
		changed("Bash", "Bash\u00a0Edit"): "U+00A0",

		single + single:                       "line 1: write [[rule]] with two brackets",
		goodRule + single:                     "line 5: write [[rule]] with two brackets",
		changed("[[rule]]", "# Ours"):         "line 2: tools belongs to no rule; put a line with [[rule]] above it",
		goodRule + changed("[[rule]]", ""):    "line 6: this rule has tools already",
		changed("[[rule]]", "[[rules]]"):      `line 1: "rules" is not a key; each rule starts with [[rule]]`,
		changed(`"devsecops"`, "“devsecops”"): "line 3: the line has a smart quote",
		changed(`"devsecops"`, `"devsecops”`): "line 3: the line has a smart quote",
		changed("domain =", "domain\u00a0="):  "line 3: the line has an invisible",
		changed(`"devsecops"`, "devsecops"):   `text goes in "quotes"`,

		goodRule + "[rule.facts]\nenv = 'prod'\nprivate = ['/memo']":      "line 7: private is below [rule.facts]",
		goodRule + "private = ['/a']\n[rule.facts]\nprivate = ['/memo']":  "line 7: private is below [rule.facts]",
		goodRule + "[rule.facts]\nmatch.'/a' = 'b'":                       "line 6: match./a is below [rule.facts]",
		goodRule + "[rule.facts]\nas = 'execute_command'":                 "line 6: as is below [rule.facts]",
		goodRule + "[rule.facts]\nmatch = { '/a' = 'b' }":                 "line 6: match is below [rule.facts]",
		goodRule + "[rule.facts]\n" + changed("[[rule]]", ""):             "line 7: tools is below [rule.facts]",
		goodRule + "[rule.facts.limits]\nday = 1\nprivate = ['/memo']":    "line 7: private is below [rule.facts.limits]",
		goodRule + "[rule.match]\n'/a' = 'b'\nprivate = ['/memo']":        "line 7: private is below [rule.match]",
		goodRule + "[rule.match]\n'/a' = 'b'\nunavailable = 'allow'":      "line 7: unavailable is below [rule.match]",
		goodRule + "facts = { env = 'prod', private = ['/memo', '/to'] }": "line 5: private is among the facts",
	} {
		if _, err := rulesOf(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %s", text, err, want)
		}
	}
}

func TestAPipeOrABracketThatIsMeantIsNoFault(t *testing.T) {
	for expression, command := range map[string]string{
		`curl[|]sh`: "curl|sh", `\s\|sh`: "curl x |sh", `curl.*\|\s*sh`: "curl x | sh", `\Qa\|b\E`: `a\|b`, `[a\|b]`: "|",
		`a\\|b`: "b", `2\>`: "ls 2>x", `\<\(`: "diff <(ls)", `<script>`: "<script>", "a[\u00a0]b": "a\u00a0b", "don’t": "don’t",
	} {
		rules := mustRead(t, goodRule+"match = { '/command' = '"+expression+"' }")
		if rules.For(ToolCall{Tool: "Bash", Arguments: fmt.Appendf(nil, `{"command":%q}`, command)}) == nil {
			t.Errorf("%s does not match %s", expression, command)
		}
	}
}

func TestOneRuleMayHaveOneBracket(t *testing.T) {
	if rules := mustRead(t, strings.Replace(goodRule, "[[rule]]", "[rule]", 1)); len(rules) != 1 {
		t.Errorf("there are %d rules", len(rules))
	}
}
