//go:build linux

package hosts

import (
	"os"
	"testing"

	"sidesign/internal/testkit"
)

const (
	askedCommand        = "kubectl drain node-1"
	askedCommandMessage = "A drain needs a person."
	askedToolMessage    = "A drop needs a person."
	askedWriteMessage   = "A release needs a person."

	askRules = `[[rule]]
commands = ["kubectl drain"]
action = "ask"
message = "` + askedCommandMessage + `"

[[rule]]
tools = ["drop_table"]
match = { "/table" = "drafts" }
action = "ask"
message = "` + askedToolMessage + `"

[[rule]]
tools = ["Write"]
match = { "/file_path" = "VERSION" }
action = "ask"
message = "` + askedWriteMessage + `"

`
)

func TestClaudeCodesMonitorToolIsChecked(t *testing.T) {
	m, h, monitor := newMachine(t), claude(), describedShell("Monitor")
	model := h.prepare(m, monitor(blockedCommand), monitor(allowedCommand))
	m.install(h.name, checkDropTable)
	m.run(h.headless...)

	testkit.Contains(t, model.told(0), commandReason)
	testkit.Eventually(t, "the monitor's command", m.hasRun)
	testkit.Equal(t, "what ran", m.ran(), allowedCommand)
	testkit.Equal(t, "decisions", m.decisions(), "block allow")
}

// The hook asks in these modes and no others. In each, the user has permitted the tools, so only the hook holds a call.
func TestInEachOfClaudeCodesModesAnAskHoldsTheCall(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"default", "acceptEdits", "plan", "dontAsk", "bypassPermissions", "auto"} {
		t.Run(mode, func(t *testing.T) {
			m, h := newMachine(t), claude()
			version := m.project + "/VERSION"
			write := call{tool: "Write", arguments: object{"file_path": version, "content": "2\n"}}
			model := h.prepare(m, write, h.drop("drafts"), h.shell(askedCommand))
			m.install(h.name, askRules)
			session := []string{"claude", prompt, "--permission-mode", mode, "--allowedTools", "Bash,Write,mcp__db"}
			isWritten := func() bool { _, err := os.Stat(version); return err == nil }

			m.run(append(session, "--print")...)
			testkit.Equal(t, "what ran with nobody to ask", m.ran(), "")
			testkit.Contains(t, model.told(2), askedCommandMessage)

			term := m.openTerminal(session...)
			term.waitForPrompt(askedWriteMessage)
			testkit.Equal(t, "written before a yes", isWritten(), false)
			term.answerYes(isWritten)
			term.waitForPrompt(askedToolMessage)
			testkit.Equal(t, "what ran before a yes", m.ran(), "")
			term.answerYes(m.hasRun)
			term.waitForPrompt(askedCommandMessage)
			term.answerNo()
			testkit.Equal(t, "what ran", m.ran(), "drop_table drafts")
		})
	}
}

func TestAPersonDecidesOnABlockedCallThatIsTriedAgain(t *testing.T) {
	m, h := newMachine(t), claude()
	model := h.prepare(m, h.shell(blockedCommand), h.shell(blockedCommand), h.shell(askedCommand))
	m.install(h.name, askRules)

	term := m.openTerminal("claude", prompt, "--allowedTools", "Bash")
	term.waitForPrompt("platform team")
	testkit.Contains(t, model.told(0), commandReason)
	testkit.Equal(t, "what ran before the answer", m.ran(), "")
	term.answerYes(m.hasRun)
	term.waitForPrompt(askedCommandMessage)
	term.answerNo()
	testkit.Equal(t, "what ran", m.ran(), blockedCommand)
	testkit.Equal(t, "checks", m.checks(), 1)
}

func TestAnAskHoldsASubagentsCall(t *testing.T) {
	m, h := newMachine(t), claude()
	h.prepare(m, h.delegate(h.shell(askedCommand)))
	m.install(h.name, askRules)

	term := m.openTerminal("claude", prompt, "--permission-mode", "bypassPermissions")
	term.waitForPrompt(askedCommandMessage)
	testkit.Equal(t, "what ran before a yes", m.ran(), "")
	term.answerYes(m.hasRun)
}
