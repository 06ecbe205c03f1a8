//go:build unix

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

const commandRules = `[[rule]]
commands = ["mkfs"]
action = "block"
message = "Ask the storage team."

[[rule]]
commands = ["psql"]
domain = "devsecops"
task = "Run a client against our database"

[[test]]
command = "sudo mkfs sda"
expect = "block"

[[test]]
tool = "Bash"
arguments = { command = ["ls"] }
expect = "run"
`

func writeRules(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules.toml")
	testkit.WriteFile(t, path, text)
	return path
}

func wantRules(t *testing.T, env testkit.Env, exit int, args []string, want ...string) string {
	t.Helper()
	p := testkit.Prepare(t, env, append([]string{"rules"}, args...)...).Launch()
	testkit.Equal(t, "exit code", p.Wait(), exit)
	testkit.Contains(t, p.Stdout()+p.Logs(), want...)
	return p.Stdout()
}

func TestRulesCheckRunsTheTestsAndWarnsOfADomain(t *testing.T) {
	t.Parallel()
	check := func(exit int, from, to string, want ...string) {
		t.Helper()
		wantRules(t, testkit.Env{}, exit, []string{"check", writeRules(t, strings.Replace(commandRules, from, to, 1))}, want...)
	}
	check(0, "", "", "2 rules, 2 tests, 0 failed")
	check(0, "devsecops", "devops", `rules.toml:6: warning: the domain "devops"`)
	check(1, `"mkfs"`, `"mkswap"`, `rules.toml:11: expected block for "sudo mkfs sda", and no rule fits`, "1 failed")
	check(1, `"ls"`, `"psql"`, `rules.toml:15: expected run for "Bash", and got check from`)
	check(1, `"block"`, `"deny"`, "rules.toml, line 3: action must be")
}

func TestRulesTrySaysWhatWouldHappen(t *testing.T) {
	t.Parallel()
	file := writeRules(t, commandRules)
	env := testkit.Env{"SIDESIGN_RULES_FILE": file + ", builtin:coding-agent"}
	wantRules(t, env, 0, []string{"try", "mkfs sda"}, "Action   block", file+":1", `fits "mkfs"`, "Ask the storage team.", "Sends    nothing")
	wantRules(t, env, 0, []string{"try", "--json", "git push"}, `{"action":"check","rule":"builtin:coding-agent:`)
	wantRules(t, env, 0, []string{"try", "--json", "--rules", file, "git push"}, `{"action":"run","why":"no rule fits"}`)
	wantRules(t, testkit.Env{}, 0, []string{"try", "git push"}, "builtin:coding-agent:")
	wantRules(t, env, 2, []string{"try", "git", "push"}, "as one argument")

	out := wantRules(t, env, 0, []string{"try", "PGPASSWORD=x7Kq2mVz9Lp4Tw8R psql"}, `"domain":"devsecops"`, "PGPASSWORD=[PLACEHOLDER_")
	testkit.Equal(t, "the password is shown", strings.Contains(out, "x7Kq2mVz9Lp4Tw8R"), false)
}

func TestTheBuiltInRulesCanBeCopiedIntoAFile(t *testing.T) {
	t.Parallel()
	copied := writeRules(t, wantRules(t, testkit.Env{}, 0, []string{"show", "builtin:coding-agent"}, "[[rule]]", "[[test]]"))
	wantRules(t, testkit.Env{}, 0, []string{"try", "--rules", copied, "git push"}, "Action   check", copied)
	wantRules(t, testkit.Env{}, 2, []string{"show", "builtin:other"}, "the program has builtin:coding-agent")
}
