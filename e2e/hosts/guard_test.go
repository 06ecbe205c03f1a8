//go:build linux

package hosts

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

// checkDropTable has the MCP server's tool checked, by the name that the server gives it.
const checkDropTable = `[[rule]]
tools = ["drop_table"]
domain = "devsecops"
task = "Drop a table of our database"
`

func TestEachHostRunsWhatIsAllowedAndNothingThatIsBlocked(t *testing.T) {
	t.Parallel()
	for _, h := range allHosts() {
		for scope, flags := range map[string][]string{"user": nil, "project": {"--project"}} {
			t.Run(h.name+"/"+scope, func(t *testing.T) {
				m := newMachine(t)
				model := h.prepare(m,
					h.shell(blockedCommand), h.shell(allowedCommand), h.shell("kubectl get pods"),
					h.drop("orders"), h.drop("scratch"),
					h.delegate(h.shell("kubectl delete namespace staging")))
				m.install(h.name, checkDropTable, flags...)
				if h.name == "codex" {
					m.trustCodexHooks()
				}
				m.run(h.headless...)

				testkit.Equal(t, "what ran", m.ran(), allowedCommand+"; kubectl get pods; drop_table scratch")
				testkit.Contains(t, model.told(0), commandReason)
				testkit.Contains(t, model.told(3), toolReason)
				testkit.Contains(t, model.subagent.told(0), commandReason)
				testkit.Equal(t, "decisions", m.decisions(), "block allow block allow block")
				testkit.Equal(t, "checks", m.checks(), 5) // The read is none of them.
			})
		}
	}
}

func TestEachHostStopsACallWhenTheHooksProgramIsGone(t *testing.T) {
	t.Parallel()
	for _, h := range allHosts() {
		t.Run(h.name, func(t *testing.T) {
			m := newMachine(t)
			model := h.prepare(m, h.shell(allowedCommand))
			program := m.home + "/sidesign"
			m.run("cp", testkit.Binary(), program)
			m.run(program, "hook", "install", h.name)
			if h.name == "codex" {
				m.trustCodexHooks()
			}
			m.run("rm", program)
			m.run(h.headless...)

			testkit.Equal(t, "what ran", m.ran(), "")
			if h.name == "copilot" { // It drops the shell's message.
				testkit.Contains(t, model.told(0), "hook exited with code 2")
			} else {
				testkit.Contains(t, model.told(0), program)
			}
		})
	}
}

// checks counts the calls that Achromat has judged. It turns the very first away, until the key is registered.
func (m *machine) checks() (count int) {
	for _, request := range m.services.Seen("/api/v1/calibrate") {
		if request.Status != http.StatusUnauthorized {
			count++
		}
	}
	return count
}

// decisions returns the journal's decisions, oldest first. An allow that has no receipt fails the test.
func (m *machine) decisions() string {
	m.t.Helper()
	var decisions []string
	for line := range strings.Lines(m.run(testkit.Binary(), "decisions", "--json")) {
		var entry struct {
			Decision  string
			ReceiptID string `json:"receipt_id"`
		}
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			m.t.Fatal(err)
		}
		if entry.Decision == "allow" && entry.ReceiptID == "" {
			m.t.Errorf("an allow has no receipt: %s", line)
		}
		decisions = append(decisions, entry.Decision)
	}
	return strings.Join(decisions, " ")
}

func TestCopilotKeepsTheReasonWhenItLoadsClaudesSettings(t *testing.T) {
	m, h := newMachine(t), copilot()
	model := h.prepare(m, h.shell(blockedCommand), h.shell(allowedCommand), h.shell(askedCommand), h.drop("orders"))
	m.install("claude", askRules+checkDropTable, "--project")
	m.run(h.headless...)

	testkit.Equal(t, "what ran", m.ran(), allowedCommand)
	testkit.Contains(t, model.told(0), commandReason)
	testkit.Contains(t, model.told(2), askedCommandMessage)
	testkit.Contains(t, model.told(3), toolReason)
}
