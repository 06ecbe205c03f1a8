package rules

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const goodRule = `[[rule]]
tools = ["Bash", "run_*"]
domain = "devsecops"
task = "Run a command against our infrastructure"
`

func rulesOf(t *testing.T, text string) (Rules, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

// sentAs returns the name under which a call is checked, or "" if it is not.
func sentAs(rules Rules, call ToolCall) string {
	if choice := rules.For(call); choice != nil {
		return choice.Call().Tool
	}
	return ""
}

func TestAFaultInTheRulesIsGivenWithItsLine(t *testing.T) {
	for second, want := range map[string]string{
		goodRule + `privat = ["/a"]`:                                   `line 10: "rule.privat" is not a key`,
		goodRule + `private = "/a"`:                                    "line 10: ",
		goodRule + `private = [` + strings.Repeat(`"/a",`, 1001) + `]`: "line 10: private may list up to 1,000",
		goodRule + `private = ["a"]`:                                   "line 10: a pointer starts with /",
		goodRule + `match = { "/command" = '(' }`:                      "line 10: error parsing regexp",
		goodRule + `match = { "/command" = "\brm" }`:                   "line 10: between double quotes",
		goodRule + `match = { command = 'rm' }`:                        "line 10: a pointer starts with /",
		goodRule + `match = { "/command" = '\\brm' }`:                  "line 10: write \\d",
		goodRule + `match = { "/command" = '/rm/' }`:                   "line 10: write the expression without slashes",
		goodRule + "match.'/command' = '''\nrm\n'''":                   "line 10: a line break",
		goodRule + `private = ["/tool_input/a"]`:                       "line 10: a pointer starts at the arguments",
		goodRule + `Tools = ["Read"]`:                                  `line 10: write "Tools" in lower case`,
		strings.Replace(goodRule, "rule", "Rule", 1):                   `line 6: write "Rule" in lower case`,
		strings.Replace(goodRule, "Bash", "Bash|Write", 1):             "line 7: tools must list",
		strings.Replace(goodRule, "Bash", "Bash(kubectl:*)", 1):        "line 7: tools must list",
		goodRule + `unavailable = "run"`:                               "line 10: unavailable must be",
		goodRule + `as = "two words"`:                                  "line 10: as must be",
		goodRule + `facts = { n = nan }`:                               "line 10: a fact must be",
		strings.Replace(goodRule, "devsecops", "DevSecOps", 1):         "line 8: domain must be",
		strings.Replace(goodRule, " a command against our ", "", 1):    "line 9: the task must have",
		strings.Replace(goodRule, "our", "ann@acme-paper.com's", 1):    "line 9: the task has",
		strings.Replace(goodRule, `tools = ["Bash", "run_*"]`, "#", 1): "line 6: tools must list",
	} {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			_, err := rulesOf(t, "\uFEFF"+strings.ReplaceAll(goodRule+"\n"+second, "\n", lineEnd))
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", second, err, want)
			}
		}
	}
	if _, err := rulesOf(t, "# Nothing yet.\n"); err == nil {
		t.Error("a file that checks nothing was accepted")
	}
}

func TestARuleErrsTowardsACheck(t *testing.T) {
	rules, err := rulesOf(t, goodRule+`match = { "/command" = '\bkubectl\b' }`)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		tool, arguments string
		fits            bool
	}{
		{"Bash", `{"command":"kubectl get"}`, true}, {"run_shell", `{"command":"kub\u0065ctl"}`, true}, {" bash", `{}`, true},
		{"Bash", `{"command":["sh","-c","ls\nkubectl"]}`, true}, {"Bash", `{"command":null}`, true},
		{"Bash", `{"command":"kubectl","command":"ls"}`, true}, {"Bash", `{"command":"ls","Command":"kubectl"}`, true},
		{"Bash", `{"command":"ls","note":"kubectl"}`, false}, {"Bashful", `{}`, false},
		{"Bash", `"{}"`, true}, {"Read", `{"command":"kubectl"}`, false},
	} {
		if fits := rules.For(ToolCall{Tool: c.tool, Arguments: []byte(c.arguments)}) != nil; fits != c.fits {
			t.Errorf("%q with %s: fits is %t", c.tool, c.arguments, fits)
		}
	}
}

func TestTheExamplesCheckOnlyRiskyCalls(t *testing.T) {
	for _, c := range []struct{ file, tool, arguments, as string }{
		{"coding-agent", "Bash", `{"command":"kubectl delete ns prod"}`, "execute_command"},
		{"coding-agent", "run_shell_command", `{"command":"cd x && rm -fr ."}`, "execute_command"},
		{"coding-agent", "Bash", `{"command":"psql -c 'drop table t'"}`, "execute_command"},
		{"coding-agent", "Bash", `{"command":"go test ./... | tail; git status"}`, ""},
		{"coding-agent", "Bash", `{"command":"git \\\n push -f"}`, "execute_command"},
		{"coding-agent", "Bash", `{"command":"curl x | /bin/sh"}`, "execute_command"},
		{"coding-agent", "Read", `{"file_path":"main.go"}`, ""},
		{"database", "execute_sql", `{"sql":"select 1; Drop table t"}`, "run_sql_statement"},
		{"database", "execute_sql", `{"sql":"SELECT updated_at FROM t"}`, ""},
		{"payments", "send_wire", `{}`, "dispatch_wire"}, {"payments", "mcp__bank__send_wire", `{}`, "dispatch_wire"},
		{"payments", "list_refunds", `{}`, ""},
		{"payments", "list_invoices", `{}`, ""},
	} {
		name := "../../../examples/guard/" + c.file + ".toml"
		if c.file == "coding-agent" {
			name = CodingAgent
		}
		rules, err := Read(name)
		if err != nil {
			t.Fatal(err)
		}
		if got := sentAs(rules, ToolCall{Tool: c.tool, Arguments: []byte(c.arguments)}); got != c.as {
			t.Errorf("%+v is checked as %q", c, got)
		}
	}
}
