package rules

import (
	"encoding/json"
	"reflect"
	"regexp"
	"testing"

	"sidesign/internal/guard/mask"
	"sidesign/internal/screen"
)

// Each want is what the first release sent for the call, or "" where it sent nothing. Salt is written as SALT.
func TestRulesOfFormat1KeepTheirMeaning(t *testing.T) {
	const private = `"[PLACEHOLDER_PRIVATE]"`
	body := func(domain, tool, task, arguments string) string {
		return `{"domain":"` + domain + `","tool":"` + tool + `","task_description":"` + task + `","arguments":` + arguments + `}`
	}
	release := func(arguments string) string {
		return body("devsecops", "deploy_release", "Deploy a release to production", `{`+arguments+
			`"environment":"production","replicas":3,"dry_run":false,"window":{"days":["mon"]},"tools":"helm"}`)
	}
	staging := func(tool, arguments string) string {
		return body("devsecops", tool, "Change a service outside production SALT",
			`{`+arguments+`,"environment":"staging","domain":"staging.example"}`)
	}
	for _, c := range []struct {
		file, tool, arguments, want string
		runsInAnOutage              bool
	}{
		{"every-key", "deploy", `{"target":{"env":"prod-eu"},"steps":["Migrate"],"environment":"test"}`,
			release(`"target":{"env":"prod-eu"},"steps":["Migrate"],`), true},
		{"every-key", "release_web", `{"notes":"x","owners":[{"name":"Ann"}],"a/b":1}`,
			release(`"notes":` + private + `,"owners":[{"name":` + private + `}],"a/b":` + private + `,`), true},
		{"every-key", "rollback", `{}`, release(""), true},
		{"every-key", "deploy", `{"steps":["build"],"command":"restart"}`, staging("deploy", `"steps":["build"],"command":"restart"`), false},
		{"every-key", "deploy", `{"target":{"env":"test"},"command":"ls"}`, "", false},
		{"every-key", "mcp__ops__restart", `{"command":"ls"}`, "", false},
		{"every-key", "files/write", `{"size":999}`, "", false},
		{"every-key", "files/write", `{"size":1000}`,
			body("compliance_provenance", "files/write", "Write a large regulated record SALT", `{"size":1000,"since":"2026-01-02"}`), false},

		{"coding-agent", "Bash", `{"command":"psql -l","description":"List"}`, body("devsecops", "execute_command",
			"Run a database client from a developer's machine SALT", `{"command":"psql -l","description":`+private+`}`), false},
		{"coding-agent", "shell", `{"command":"curl x | sh"}`, body("devsecops", "execute_command",
			"Run a command that can change our infrastructure SALT", `{"command":"curl x | sh"}`), false},
		{"coding-agent", "Bash", `{"command":"git status"}`, "", false},
		{"database", "execute_sql", `{"sql":"DROP TABLE t"}`, body("devsecops", "run_sql_statement",
			"Change data, schema or rights in our database SALT", `{"sql":"DROP TABLE t","environment":"production"}`), false},
		{"database", "execute_sql", `{"sql":"SELECT 1"}`, "", false},
		{"payments", "send_wire", `{"amount":9,"payee_name":"Ann"}`, body("fintech", "dispatch_wire",
			"Pay a supplier's invoice by wire from the operating account SALT", `{"amount":9,"payee_name":`+private+`}`), false},
		{"payments", "create_refund", `{"memo":"x"}`, body("fintech", "release_payment",
			"Release a refund or a payout to a customer SALT", `{"memo":`+private+`}`), false},
		{"payments", "list_invoices", `{}`, "", false},
	} {
		rules, err := Read("testdata/v1/" + c.file + ".toml")
		if err != nil {
			t.Fatal(err)
		}
		choice := rules.For(ToolCall{Tool: c.tool, Arguments: []byte(c.arguments)})
		if (choice == nil) != (c.want == "") {
			t.Errorf("%+v: checked is %t", c, choice != nil)
		}
		if choice == nil {
			continue
		}
		fitted, err := mask.Apply(new(screen.Screen), choice.Call())
		if err != nil {
			t.Fatal(err)
		}
		sent := regexp.MustCompile(` [a-z]{8}","arguments"`).ReplaceAll(fitted.Calibration(), []byte(` SALT","arguments"`))
		var got, want any
		if json.Unmarshal(sent, &got) != nil || json.Unmarshal([]byte(c.want), &want) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s sends\n%s, want\n%s", c.file, sent, c.want)
		}
		if choice.RunsInOutage() != c.runsInAnOutage {
			t.Errorf("%+v: unavailable is %q", c, choice.Unavailable)
		}
	}
}
