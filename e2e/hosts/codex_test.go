//go:build linux

package hosts

import (
	"bufio"
	"encoding/json"
	"fmt"
	"testing"

	"sidesign/internal/testkit"
)

// trustCodexHooks records what Codex records when its user trusts the hooks in /hooks.
func (m *machine) trustCodexHooks() {
	m.t.Helper()
	server := m.command("codex", "app-server")
	requests, _ := server.StdinPipe()
	replies, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		m.t.Fatal(err)
	}
	defer func() { _, _ = requests.Close(), server.Wait() }()
	const listID = 2
	client := object{"name": "test", "version": "1"}
	fmt.Fprintln(requests, asJSON(object{"id": 1, "method": "initialize", "params": object{"clientInfo": client}}))
	fmt.Fprintln(requests, asJSON(object{"method": "initialized"}))
	fmt.Fprintln(requests, asJSON(object{"id": listID, "method": "hooks/list", "params": object{"cwds": []string{m.project}}}))

	for lines := bufio.NewScanner(replies); lines.Scan(); {
		var reply struct {
			ID     int
			Result struct {
				Data []struct {
					Hooks []struct{ Key, CurrentHash string }
				}
			}
		}
		if json.Unmarshal(lines.Bytes(), &reply) != nil || reply.ID != listID {
			continue
		}
		if len(reply.Result.Data) != 1 || len(reply.Result.Data[0].Hooks) != 1 {
			m.t.Fatalf("Codex does not list one hook: %s", lines.Text())
		}
		hook, settings := reply.Result.Data[0].Hooks[0], m.home+"/.codex/config.toml"
		m.write(settings, testkit.ReadFile(m.t, settings)+fmt.Sprintf("\n[hooks.state.%q]\ntrusted_hash = %q\n", hook.Key, hook.CurrentHash))
		return
	}
	m.t.Fatal("codex app-server ended without listing its hooks")
}

// doctor returns what `sidesign doctor` prints, whatever it finds.
func (m *machine) doctor() string {
	out, _ := m.command(testkit.Binary(), "doctor").CombinedOutput()
	m.t.Logf("doctor says:\n%s", out)
	return string(out)
}

func TestCodexSkipsAHookThatIsNotTrustedAndDoctorWarnsOfIt(t *testing.T) {
	const warning = "until you trust it"
	m, h := newMachine(t), codex()
	h.prepare(m, h.shell(blockedCommand))
	m.install(h.name, checkDropTable)
	m.run(h.headless...)
	testkit.Equal(t, "what ran", m.ran(), blockedCommand)
	testkit.Contains(t, m.doctor(), warning)

	m.trustCodexHooks()
	testkit.Lacks(t, m.doctor(), warning)

	// The trust does not pass to another hook.
	m.install(h.name, checkDropTable, "--project")
	testkit.Contains(t, m.doctor(), warning)
}
