//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/keys/sshagent/sshagenttest"
	"sidesign/internal/testkit"
)

func TestAKeyInSSHAgentRegistersSignsAndOutlastsTheAgent(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	agent := sshagenttest.Start(t)
	proxy, services := sidecar(t, "SSH_AUTH_SOCK", agent.Socket, "SIDESIGN_SSH_AGENT_KEY_FILE", agent.PublicKeyFile)
	testkit.Do(t, "POST", proxy.URL+pathCalibrate, testkit.BlockedCall).OK()
	if _, err := os.Stat(proxy.StateFile("achromat_agent_key.pem")); err == nil {
		t.Error("a key file was made")
	}

	for cause, fail := range map[string]func(){"cannot reach ssh-agent": agent.Stop, "did not answer": agent.Hang} {
		fail()
		sent := len(services.Seen(pathCalibrate))
		refusal := testkit.Do(t, "POST", proxy.URL+pathCalibrate, testkit.BlockedCall).Want(503, "SIDESIGN_NOT_READY")
		testkit.Contains(t, refusal.Error, cause)
		testkit.Equal(t, "retryable", refusal.Retryable, true)
		testkit.Equal(t, "calibrations sent", len(services.Seen(pathCalibrate)), sent)
		agent.Restart()
		testkit.Do(t, "POST", proxy.URL+pathCalibrate, testkit.BlockedCall).OK()
	}
	testkit.Equal(t, "calibrations charged", proxy.Status().Quotas[1].Spent, 3)
	testkit.Equal(t, "registrations", services.Registrations(), 1)
}

func TestOpenSSHsOwnAgentServes(t *testing.T) {
	if os.Getenv("TEST_CLIENTS") == "" {
		t.Skip("set TEST_CLIENTS=1 to use OpenSSH's ssh-agent")
	}
	t.Parallel()
	dir := t.TempDir()
	socket, key := filepath.Join(dir, "s"), filepath.Join(dir, "id")
	agent := exec.CommandContext(t.Context(), "ssh-agent", "-D", "-a", socket)
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = agent.Wait() })
	testkit.Eventually(t, "the agent to take a key", func() bool {
		add := exec.Command("sh", "-c", `[ -e "$0" ] || ssh-keygen -q -t ed25519 -N "" -f "$0"; ssh-add -q "$0"`, key)
		add.Env = append(os.Environ(), "SSH_AUTH_SOCK="+socket)
		return add.Run() == nil
	})
	if err := os.Remove(key); err != nil {
		t.Fatal(err)
	}
	proxy, _ := sidecar(t, "SSH_AUTH_SOCK", socket, "SIDESIGN_SSH_AGENT_KEY_FILE", key+".pub")
	testkit.Contains(t, testkit.Do(t, "GET", proxy.URL+pathMe, "").OK().Body, proxy.WaitForState(chain.Confirmed).Status().Achromat.PublicKey)
}
