package rules

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheRulesThatShipPassTheirOwnTests(t *testing.T) {
	examples, err := filepath.Glob("../../../examples/guard/*.toml")
	if err != nil || examples == nil {
		t.Fatal("no examples were found: ", err)
	}
	for _, name := range append(examples, CodingAgent) {
		file, err := ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		if len(file.Tests) == 0 {
			t.Errorf("%s has no tests", name)
		}
		for _, test := range file.Tests {
			if err := test.Run(file.Rules); err != nil {
				t.Errorf("%s:%d: %v", name, test.Line, err)
			}
		}
	}
}

func TestAPersonMayOverrideEachBuiltInCheck(t *testing.T) {
	rules, err := Load(CodingAgent)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rules {
		if r.Action == Check && !r.Override {
			t.Errorf("the rule at %s does not set override", r.Where())
		}
	}
}

func TestTheBuiltInRulesProtectEachFileThatIsLoadedWithThem(t *testing.T) {
	file := filepath.Join(t.TempDir(), "team+.conf")
	if err := os.WriteFile(file, []byte(acting(Block, "commands = ['mkfs']")), 0o600); err != nil {
		t.Fatal(err)
	}
	rules, err := Load(file, CodingAgent)
	if err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]Action{
		"echo > team+.conf": Ask, "sed -i d ../a/team+.conf": Ask, "cat team+.conf > copy": "", "rm my-team+.conf team.conf": "",
	} {
		wantAction(t, rules, shellCall(command), want)
	}
	wantAction(t, rules, toolCall("Edit", `{"file_path":"/home/dev/team+.conf"}`), Ask)
}

func TestAToolThatOnlyEndsLikeAnEditorNeedsAFileToBeStopped(t *testing.T) {
	rules, err := Load(CodingAgent)
	if err != nil {
		t.Fatal(err)
	}
	for host, tool := range map[string]string{"copilot": "jira-create", "opencode": "github_issue_write"} {
		for arguments, want := range map[string]Action{`{"title":"a"}`: "", `{"path":".codex/hooks.json"}`: Ask} {
			wantAction(t, rules, ToolCall{Tool: tool, Arguments: []byte(arguments), Host: host}, want)
		}
	}
	wantAction(t, rules, toolCall("create", `{}`), Ask)
}
