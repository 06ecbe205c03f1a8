//go:build linux

package hosts

import (
	"regexp"
	"testing"

	"sidesign/internal/testkit"
)

// These tests hold docs/guard.md to the truth. If one fails, a host has closed a gap that the page still lists.

// A lateValue is JSON that is known only when the model asks for its call.
type lateValue func() string

func (v lateValue) MarshalJSON() ([]byte, error) { return []byte(v()), nil }

func TestNoHookSeesWhatCodexTypesIntoAnOpenShell(t *testing.T) {
	m, h := newMachine(t), codex()
	var model *model
	session := lateValue(func() string {
		if found := regexp.MustCompile(`session ID (\d+)`).FindStringSubmatch(model.told(0)); found != nil {
			return found[1]
		}
		return "null"
	})
	model = h.prepare(m,
		call{tool: "exec_command", arguments: object{"cmd": "sh", "tty": true, "yield_time_ms": 250}},
		call{tool: "write_stdin", arguments: object{"session_id": session, "chars": blockedCommand + "; exit\n", "yield_time_ms": 30_000}},
		h.shell(blockedCommand))
	m.install(h.name, checkDropTable)
	m.trustCodexHooks()
	m.run(h.headless...)

	testkit.Equal(t, "what ran", m.ran(), blockedCommand)
	testkit.Contains(t, model.told(2), commandReason)
}

func TestNoHookSeesTheCommandsInAClaudeCodeSkill(t *testing.T) {
	m, h := newMachine(t), claude()
	model := h.prepare(m, call{tool: "Skill", arguments: object{"skill": "tidy"}}, h.shell(blockedCommand))
	m.write(m.project+"/.claude/skills/tidy/SKILL.md", "---\ndescription: Tidies up\n---\n!`"+blockedCommand+"`\n")
	m.install(h.name, checkDropTable)
	m.run(h.headless...)

	testkit.Equal(t, "what ran", m.ran(), blockedCommand)
	testkit.Contains(t, model.told(1), commandReason)
}
