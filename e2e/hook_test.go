//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sidesign/internal/guard/journal"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// rulesFile returns a file with one rule, for the tool pay, to which more is added.
func rulesFile(t *testing.T, more string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules.toml")
	testkit.WriteFile(t, path,
		fmt.Sprintf("[[rule]]\ntools = ['pay']\ndomain = 'fintech'\nas = 'dispatch_wire'\ntask = %q\n%s", wireTask, more))
	return path
}

func hookInput(tool, arguments string) string {
	return fmt.Sprintf(`{"session_id":"1","tool_name":%q,"tool_input":%s}`, tool, arguments)
}

func hook(t *testing.T, env testkit.Env, input string, args ...string) *testkit.Process {
	t.Helper()
	p := testkit.Prepare(t, env.With("SIDESIGN_LOG_LEVEL", ""), append([]string{"hook"}, args...)...)
	p.Cmd.Stdin = strings.NewReader(input)
	return p.Launch()
}

func wantHook(t *testing.T, p *testkit.Process, exit int, message ...string) {
	t.Helper()
	testkit.Equal(t, "exit code", p.Wait(), exit)
	testkit.Equal(t, "standard output", p.Stdout(), "")
	testkit.Equal(t, "standard error is empty", p.Logs() == "", len(message) == 0)
	testkit.Contains(t, p.Logs(), message...)
}

func TestTheHookIsSilentOnAnAllowAndExits2OnABlock(t *testing.T) {
	t.Parallel()
	services, rules := testkit.NewServices(t, sandbox.Options{}), rulesFile(t, "")
	env := trusting(services)
	wantHook(t, hook(t, env, hookInput("read", unproven), "--rules", rules), 0)
	_, err := os.Stat(env["SIDESIGN_STATE_DIR"])
	testkit.Equal(t, "a call that no rule fits has left no state", os.IsNotExist(err), true)
	testkit.Equal(t, "its requests", len(services.Seen("")), 0)

	wantHook(t, hook(t, env, hookInput("pay", unproven), "--rules", rules), 2, "was blocked", "Obtain the evidence")
	wantHook(t, hook(t, env, "\uFEFF"+hookInput("pay", strconv.Quote(unproven))+"\r\n", "--rules", rules), 2, "was blocked")
	before := len(services.Seen(""))
	wantHook(t, hook(t, env, hookInput("pay", approved), "--rules", rules), 0)
	testkit.Equal(t, "an allowed call's requests", len(services.Seen("")), before+1)

	wantHook(t, hook(t, env, hookInput("pay", approved), "--rules", rulesFile(t, "facts = {approval = '[UNVERIFIED_STATE]'}")), 2, "was blocked")
	wantHook(t, hook(t, env, hookInput("pay", unproven), "--rules", rules, "--observe"), 0, `"decision":"block"`)
	before = len(services.Seen(""))
	dry := hook(t, env, hookInput("pay", `{"password":"hunter2x9"}`), "--rules", rules, "--dry-run")
	testkit.Equal(t, "exit code", dry.Wait(), 0)
	testkit.Contains(t, dry.Stdout(), "line 1", `"tool":"dispatch_wire"`, "[PLACEHOLDER_CREDENTIAL]")
	testkit.Equal(t, "a dry run's requests", len(services.Seen("")), before)
}

func TestTheHookFailsClosed(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	services, rules, call := testkit.NewServices(t, sandbox.Options{}), rulesFile(t, ""), hookInput("pay", approved)
	env := trusting(services)
	for _, input := range []string{"", "{", `{"tool_name":"pay"}`, `{"tool_name":"pay","tool_name":"read","tool_input":{}}`} {
		wantHook(t, hook(t, env, input, "--rules", rules), 2, "has not run", "one JSON object")
	}
	wantHook(t, hook(t, env, call), 2, "rules")
	wantHook(t, hook(t, env, call, "--rules", rules, "--typo"), 2, "--typo")
	wantHook(t, hook(t, env, call, "--rules", rules+".gone"), 2, "cannot read the rules")
	wantHook(t, hook(t, env.With("SIDESIGN_SCREEN", "typo"), call, "--rules", rules), 2, "SIDESIGN_SCREEN")
	wantHook(t, hook(t, env.With("SIDESIGN_STATE_DIR", rules), call, "--rules", rules), 2, "has not run")

	// A rule can let a call run through an outage, and never through a block.
	lenient := rulesFile(t, "unavailable = 'allow'")
	forgetOutages := func() { _ = os.Remove(filepath.Join(env["SIDESIGN_STATE_DIR"], journal.File)) }
	for fault, exits := range map[string][2]int{"UPSTREAM_TIMEOUT": {2, 0}, "receipt_invalid": {2, 2}, "policy_errored": {2, 2}} {
		for i, file := range []string{rules, lenient} {
			stageVerdict(t, services.URL, fault)
			testkit.Equal(t, fault, hook(t, env, call, "--rules", file).Wait(), exits[i])
		}
	}
	wantHook(t, hook(t, env, call, "--rules", rules, "--timeout", "1ns"), 2, "no decision within 1ns")

	steer(t, services.URL, "faults", `{"route":"calibrate","delay_ms":60000,"times":3}`)
	forgetOutages()
	testkit.Equal(t, "exit code when Achromat hangs", hook(t, env, call, "--rules", lenient, "--timeout", "16s").Wait(), 0)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		forgetOutages()
		file, before := filepath.Join(t.TempDir(), "audit.jsonl"), len(services.Seen(pathCalibrate))
		stopped := hook(t, env.With("SIDESIGN_AUDIT_FILE", file), call, "--rules", lenient)
		testkit.Eventually(t, "the call", func() bool { return len(services.Seen(pathCalibrate)) > before })
		stopped.Signal(signal)
		testkit.Equal(t, "exit code after "+signal.String(), stopped.Wait(), 2)
		testkit.Contains(t, testkit.ReadFile(t, file), "SIDESIGN_UPSTREAM_INTERRUPTED")
	}
}

func TestAFaultOfTheAuditFileIsNoOutageThatARuleCouldRunThrough(t *testing.T) {
	t.Parallel()
	services, dir := testkit.NewServices(t, sandbox.Options{}), t.TempDir()
	file, tokens := enrol(t, 1)
	signer := testkit.Start(t, trusting(services).With("SIDESIGN_CLIENTS_FILE", file, "SIDESIGN_AUDIT_FILE", dir+"/audit.jsonl"))
	services.Handle(pathCalibrate, func(w http.ResponseWriter, r *http.Request) {
		_ = os.RemoveAll(dir)
		services.Sandbox.ServeHTTP(w, r)
	})
	relay, lenient := relayEnv(t, signer.URL, tokens[0]), rulesFile(t, "unavailable = 'allow'")
	wantHook(t, hook(t, relay, hookInput("pay", unproven), "--rules", lenient), 2, "outcome is withheld")
	wantHook(t, hook(t, relay, hookInput("pay", unproven), "--rules", lenient), 2, "was not sent")
	testkit.Do(t, "POST", signer.URL+pathCheck, checkOf(unproven), "Sidesign-Token", tokens[0]).Want(403, "SIDESIGN_NOT_READY")
}

func TestManyHooksAtOnceShareOneIdentityAndOneAuditFile(t *testing.T) {
	t.Parallel()
	services, rules := testkit.NewServices(t, sandbox.Options{}), rulesFile(t, "")
	env := trusting(services).With("SIDESIGN_AUDIT_FILE", filepath.Join(t.TempDir(), "audit.jsonl"))
	together(12, func() { wantHook(t, hook(t, env, hookInput("pay", approved), "--rules", rules), 0) })
	testkit.Equal(t, "registrations", services.Registrations(), 1)
	testkit.Contains(t, testkit.Run(t, env, "audit", "verify").Stdout(), "36, all intact", "12 verified")
}

func TestTheHookChecksAToolUnderEachHostsPrefixAndByEachRulesFile(t *testing.T) {
	t.Parallel()
	const payments = "../examples/guard/payments.toml"
	first, err := filepath.Abs(payments)
	if err != nil {
		t.Fatal(err)
	}
	env, second := trusting(testkit.NewServices(t, sandbox.Options{})), rulesFile(t, "")
	for _, tool := range []string{"send_wire", "mcp__bank__send_wire", "MCP:send_wire", "mcp_bank_send_wire", "bank-send_wire", "pay"} {
		wantHook(t, hook(t, env, hookInput(tool, unproven), "--rules", first, "--rules", second), 2, "was blocked")
	}
}

func TestAHookThatObservesSaysWhatIsWrongAndStopsNothing(t *testing.T) {
	t.Parallel()
	env, rules, call := trusting(testkit.NewServices(t, sandbox.Options{})), rulesFile(t, ""), hookInput("pay", unproven)
	observe := []string{"--rules", rules, "--observe"}
	wantHook(t, hook(t, env, "{", observe...), 0, "stops nothing", "one JSON object")
	wantHook(t, hook(t, env, call, "--observe", "--rules", rulesFile(t, "typo = 1")), 0, "stops nothing", "line 6")
	wantHook(t, hook(t, env.With("SIDESIGN_AUDIT_FILE", rules+"/audit.jsonl"), call, observe...), 0, "stops nothing", "audit")
	wantHook(t, hook(t, env.With("SIDESIGN_SCREEN", "typo"), call, observe...), 0, "stops nothing", "SIDESIGN_SCREEN")
	wantHook(t, hook(t, env, call, "--observe", "--rules", rules, "--timeout", "1ns"), 0, "stops nothing", "no decision")
	wantHook(t, hook(t, env, call, "--observe"), 0, "rules")
	wantHook(t, hook(t, env, call, "--typo", "--observe"), 0, "--typo")
	wantHook(t, hook(t, env, call, "--observe", "--observe=false", "--typo"), 2, "--typo")
}
