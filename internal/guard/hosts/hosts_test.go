package hosts_test

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"sidesign/internal/guard/hosts"
	"sidesign/internal/testkit"
)

func TestEachHostsInputIsReadWithoutWaitingForItsEnd(t *testing.T) {
	const copilots = `{"cwd":"/p","toolName":"bash","toolArgs":{"command":"ls"}}`
	for name, text := range map[string]string{
		"Claude's form":       `{"cwd":"/p","tool_name":"bash","tool_input":{"command":"ls"}}`,
		"Copilot's":           copilots,
		"Copilot's, as text":  `{"cwd":"/p","toolName":"bash","toolArgs":"{\"command\":\"ls\"}"}`,
		"a BOM and line ends": "\uFEFF" + `{"cwd":"/p","tool_name":"bash","tool_input":{"command":"ls"}}` + "\r\n",
		"UTF-16":              "\xff\xfe" + strings.Join(strings.Split(copilots, ""), "\x00") + "\x00",
	} {
		for _, host := range append(hosts.All(), "") {
			in, open := io.Pipe()
			go func() { _, _ = io.Copy(open, iotest.OneByteReader(strings.NewReader(text))) }()
			input, err := host.Read(in)
			_ = in.Close()
			testkit.Equal(t, name, err, nil)
			testkit.Equal(t, name, input.Directory+input.Call.Tool+string(input.Call.Arguments), `/pbash{"command":"ls"}`)
			testkit.Equal(t, name, input.Call.Host, string(host))
		}
	}
}

func TestInputThatCouldBeReadTwoWaysIsRefused(t *testing.T) {
	for _, text := range []string{
		``, `[]`, `"x"`, `{"tool_name":"a"`, `{"tool_name":"a"}`, `{"tool_name":"a","toolArgs":{}}`,
		`{"toolName":"a","toolName":"b","toolArgs":{}}`, `{"toolName":"a","toolArgs":{},"TOOLARGS":{}}`,
		`{"tool_name":"a","tool_input":{}}{"tool_name":"b","tool_input":{}}`,
	} {
		_, err := hosts.Claude.Read(strings.NewReader(text))
		testkit.Contains(t, fmt.Sprint(err), "must be one JSON object")
	}
}

func TestOnlyClaudeCodeIsAsked(t *testing.T) {
	const own = `{"session_id":"s1","transcript_path":"/h/.claude/projects/-p/s1.jsonl","permission_mode":"default",` +
		`"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{},"tool_use_id":"toolu_1"}`
	canAsk := func(host hosts.Host, text string) bool {
		input, err := host.Read(strings.NewReader(text))
		testkit.Equal(t, text, err, nil)
		return input.CanAsk
	}
	for _, host := range append(hosts.All(), "") {
		testkit.Equal(t, string(host), canAsk(host, own), host == hosts.Claude)
	}
	testkit.Equal(t, "on Windows", canAsk(hosts.Claude, strings.ReplaceAll(own, "/", `\\`)), true)
	for _, change := range [][2]string{
		{"default", "aModeOfTomorrow"}, {"permission_mode", "x"}, {"PreToolUse", "preToolUse"}, {"tool_use_id", "x"},
		{"/h/.claude/projects/-p/s1", "/h/.codex/sessions/2026/12/31/rollout-s1"},
		{"/h/.claude/projects/-p/s1", "/h/.cursor/projects/p/agent-transcripts/s1"},
		{"/h/.claude/projects/-p/s1", "/h/workspaceStorage/1/GitHub.copilot-chat/transcripts/s1"},
	} {
		testkit.Equal(t, change[1], canAsk(hosts.Claude, strings.Replace(own, change[0], change[1], 1)), false)
	}
}

func TestEachHostGetsTheReasonWhereItLooks(t *testing.T) {
	const deny = `"permissionDecision":"deny","permissionDecisionReason":"no \"rm\""`
	for host, want := range map[hosts.Host]string{
		"": "", hosts.Codex: "", hosts.OpenCode: "",
		hosts.Copilot: "{" + deny + "}",
		hosts.Claude:  "{" + deny + "}",
		hosts.Gemini:  `{"decision":"deny","reason":"no \"rm\""}`,
	} {
		var stdout, stderr strings.Builder
		testkit.Equal(t, "the exit code", host.Stop(&stdout, &stderr, `no "rm"`), 2)
		testkit.Equal(t, string(host), strings.TrimSpace(stdout.String()), want)
		testkit.Equal(t, "standard error", stderr.String(), "no \"rm\"\n")
	}
}

func TestAnAskThatMayNotReachAPersonBlocks(t *testing.T) {
	var stdout strings.Builder
	testkit.Equal(t, "Codex", hosts.Codex.Ask(&stdout, "why"), 2)
	in, closed := io.Pipe()
	_ = in.Close()
	testkit.Equal(t, "a closed pipe", hosts.Claude.Ask(closed, "why"), 2)
	testkit.Equal(t, "Claude Code", hosts.Claude.Ask(&stdout, "why"), 0)
	testkit.Equal(t, "the reply", stdout.String(),
		`{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"ask","permissionDecisionReason":"why"}}`+"\n")
}

func TestArgumentsThatAreMeantAsJSONNeverPassForText(t *testing.T) {
	const object, refused = `{"memo":"Zebulon"}`, ""
	for text, want := range map[string]string{
		strconv.Quote(object): object,
		"[" + object + "]":    `{"input":[` + object + `]}`,
		"*** Begin Patch":     `{"input":"*** Begin Patch"}`,
		"[ -f a ] && ls":      `{"input":"[ -f a ] && ls"}`,

		`{"memo":"Zebulon"`: refused, `{"memo":"Zebulon",}`: refused, `{'memo':'Zebulon'}`: refused, object + object: refused,
		"[" + object: refused, "```json\n" + object + "\n```": refused, strconv.Quote(`{"memo":"Zebulon"`): refused,
	} {
		input, err := hosts.Copilot.Read(strings.NewReader(`{"toolName":"pay","toolArgs":` + strconv.Quote(text) + "}"))
		testkit.Equal(t, text, string(input.Call.Arguments), want)
		testkit.Equal(t, text+" is refused", err != nil, want == refused)
		testkit.Lacks(t, fmt.Sprint(err), "Zebulon")
	}
}
