//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// underClaude runs the hook on a call of pay, in the form by which Claude Code is recognised.
func underClaude(t *testing.T, env testkit.Env, rules, arguments string) *testkit.Process {
	t.Helper()
	input := fmt.Sprintf(`{"session_id":"1","transcript_path":"/home/a/.claude/projects/shop/1.jsonl","cwd":"/shop\u001b[2J",`+
		`"permission_mode":"default","hook_event_name":"PreToolUse","tool_use_id":"1","tool_name":"pay","tool_input":%s}`, arguments)
	p := hook(t, env, input, "--host", "claude", "--rules", rules)
	p.Wait()
	return p
}

func TestLocalActionsSendNothingMakeNoKeyAndKeepNoSecret(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	env, arguments := trusting(services), `{"password":"hunter2x9","payee":"Zebulon"}`
	local := func(action string) string {
		path := rulesFile(t, "private = ['/payee']")
		first := fmt.Sprintf("[[rule]]\ntools = ['pay']\naction = %q\n", action)
		testkit.WriteFile(t, path, first+testkit.ReadFile(t, path))
		return path
	}
	// Settings that were resolved would fail.
	wantHook(t, hook(t, env.With("SIDESIGN_SCREEN", "typo"), hookInput("pay", arguments), "--rules", local("run")), 0)
	wantHook(t, hook(t, env, hookInput("pay", arguments), "--rules", local("block")), 2, "forbids it")
	wantHook(t, hook(t, env, hookInput("pay", arguments), "--rules", local("ask")), 2, "nobody can be asked")
	testkit.Contains(t, underClaude(t, env, local("ask"), arguments).Stdout(), `"ask"`, "leaves this call to you")
	testkit.Equal(t, "requests", len(services.Seen("")), 0)
	_, err := os.Stat(filepath.Join(env["SIDESIGN_STATE_DIR"], "achromat_agent_key.pem"))
	testkit.Equal(t, "there is no key", os.IsNotExist(err), true)
	shown := testkit.Run(t, env, "decisions", "--stopped").Stdout()
	testkit.Contains(t, shown, "stopped (RULE)", "stopped (ASK)", "asked you (ASK)", "3 of 3", "used 0 of")
	testkit.Lacks(t, shown, "hunter2x9", "Zebulon", "\x1b")
}

func TestHooksShareABlockAndARetryAfterAndAPersonMayOverrideThose(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	env, rules := trusting(services), rulesFile(t, "override = true")
	const blocked, reordered = `{"a":1,"approval":"[UNVERIFIED_STATE]"}`, `{"approval":"[UNVERIFIED_STATE]","a":1.0}`
	testkit.Contains(t, underClaude(t, env, rules, blocked).Stdout(), `"deny"`)
	stageVerdict(t, services.URL, "receipt_invalid")
	testkit.Contains(t, underClaude(t, env, rules, approved).Stdout(), `"deny"`, "forged")
	steer(t, services.URL, "faults", `{"route":"calibrate","fault":"RATE_LIMITED","retry_after":600}`)
	testkit.Contains(t, underClaude(t, env, rules, approved).Stdout(), `"ask"`, "RATE_LIMITED")

	before, lenient := len(services.Seen("")), rulesFile(t, "unavailable = 'allow'")
	testkit.Contains(t, underClaude(t, env, rules, reordered).Stdout(), `"ask"`, "trying it again")
	testkit.Contains(t, underClaude(t, env, rules, `{"a":"\u0000"}`).Stdout(), `"ask"`, "cannot be checked")
	wantHook(t, hook(t, env, hookInput("pay", reordered), "--rules", lenient), 2, "stands for an hour")
	wantHook(t, hook(t, env, hookInput("pay", approved), "--rules", rules), 2, "was not sent")
	wantHook(t, hook(t, env, hookInput("pay", approved), "--rules", lenient), 0)
	wantHook(t, hook(t, env, hookInput("pay", blocked), "--rules", rulesFile(t, "action = 'observe'")), 0)
	testkit.Equal(t, "requests", len(services.Seen("")), before)
	shown := testkit.Run(t, env, "decisions").Stdout()
	testkit.Contains(t, shown, "ran unchecked (RATE_LIMITED)", "ran, would have been stopped (POLICY, repeated)")
	t.Log(shown)
}

func TestABlockStandsOnTheCheckRouteUntilTheSandboxIsReset(t *testing.T) {
	t.Parallel()
	proxy, services := guarding(t)
	check := func() bool {
		return strings.Contains(testkit.Do(t, "POST", proxy.URL+pathCheck, checkOf(unproven)).Want(403, "POLICY").Body, `"repeated":true`)
	}
	testkit.Equal(t, "the first is repeated", check(), false)
	testkit.Equal(t, "the second is repeated", check(), true)
	testkit.Equal(t, "calibrations", len(services.Seen(pathCalibrate)), 1)
	testkit.Do(t, "POST", proxy.URL+"/sandbox/reset", "{}").OK()
	testkit.Equal(t, "it is repeated after a reset", check(), false)
}
