//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/guard/journal"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

func TestIdenticalCallsAtOnceAreOneThrowThoughTheVerdictIsSlow(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	services, rules := testkit.NewServices(t, sandbox.Options{}), rulesFile(t, "")
	env := trusting(services)
	steer(t, services.URL, "faults", `{"route":"calibrate","delay_ms":4000}`)
	together(6, func() {
		wantHook(t, hook(t, env, hookInput("pay", unproven), "--rules", rules), 2, "policy forbids it")
	})
	judged := slices.DeleteFunc(services.Seen(pathCalibrate), func(s testkit.Seen) bool {
		return s.Status == http.StatusUnauthorized // That is how a first start learns that it must register.
	})
	testkit.Equal(t, "calibrations", len(judged), 1)
	testkit.Equal(t, "repeated blocks", strings.Count(testkit.Run(t, env, "decisions").Stdout(), "(POLICY, repeated)"), 5)
}

func TestHooksLearnOfAServiceThatHangs(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	services, rules := testkit.NewServices(t, sandbox.Options{}), rulesFile(t, "")
	env := trusting(services)
	wantHook(t, hook(t, env, hookInput("pay", approved), "--rules", rules), 0)
	services.Handle(pathCalibrate, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	impatient := env.With("SIDESIGN_UPSTREAM_TIMEOUT", "1s")
	wantHook(t, hook(t, impatient, hookInput("pay", approved), "--rules", rules), 2, "SIDESIGN_UPSTREAM_TIMEOUT")
	before := len(services.Seen(""))
	wantHook(t, hook(t, env, hookInput("pay", `{"amount":2}`), "--rules", rules), 2, "was not sent", "SIDESIGN_UPSTREAM_TIMEOUT")
	wantHook(t, hook(t, env, hookInput("pay", `{"amount":3}`), "--rules", rulesFile(t, "unavailable = 'allow'")), 0)
	testkit.Equal(t, "requests", len(services.Seen("")), before)
}

func TestManyHooksAtOnceKeepTheJournalWholeThoughSomeAreKilled(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	const hooks = 40
	env, rules := testkit.Env{"SIDESIGN_STATE_DIR": filepath.Join(t.TempDir(), "state")}, filepath.Join(t.TempDir(), "rules.toml")
	testkit.WriteFile(t, rules, "[[rule]]\ntools = ['pay']\naction = 'block'\n")
	call := func(name string) *testkit.Process { // A line of several pages could be written in parts.
		return hook(t, env, hookInput("pay", fmt.Sprintf(`{"name":%q,"note":%q}`, name, strings.Repeat("note ", 2000))), "--rules", rules)
	}
	var running []*testkit.Process
	for n := range hooks {
		running = append(running, call(fmt.Sprint("hook ", n)))
		if n%4 == 0 {
			time.AfterFunc(time.Duration(n)*time.Millisecond, call("killed").Kill)
		}
	}
	for _, p := range running {
		wantHook(t, p, 2, "forbids it")
	}
	shown := testkit.Run(t, env, "decisions", "--json").Stdout()
	for n := range hooks {
		testkit.Equal(t, fmt.Sprint("entries of hook ", n), strings.Count(shown, fmt.Sprintf(`"name":"hook %d"`, n)), 1)
	}
}

func TestAJournalThatIsNoFileStopsNoDecisionAndDecisionsSaysSo(t *testing.T) {
	t.Parallel()
	services, rules := testkit.NewServices(t, sandbox.Options{}), rulesFile(t, "")
	env := trusting(services)
	wantHook(t, hook(t, env, hookInput("pay", approved), "--rules", rules), 0)
	testkit.Lacks(t, diagnose(t, env, 0), "hooks journal")
	path := filepath.Join(env["SIDESIGN_STATE_DIR"], journal.File)
	for _, create := range []func(string, uint32) error{syscall.Mkdir, syscall.Mkfifo} {
		if os.Remove(path) != nil || create(path, 0o700) != nil {
			t.Fatal("cannot replace the journal")
		}
		testkit.Equal(t, "exit code of an allowed call", hook(t, env, hookInput("pay", approved), "--rules", rules).Wait(), 0)
		wantHook(t, hook(t, env, hookInput("pay", unproven), "--rules", rules), 2, "policy forbids it")
		shown := testkit.Run(t, env, "decisions")
		testkit.Equal(t, "exit code of decisions", shown.Wait(), 1)
		testkit.Contains(t, shown.Logs(), path, "not a regular file")
		testkit.Contains(t, diagnose(t, env, 0), "warn Coding agents' hooks journal", path, "a BLOCK does not stand")
	}
}

func TestNoOverrideIsOfferedThatTheAuditFileCannotRecord(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this system has no /dev/full")
	}
	services, rules := testkit.NewServices(t, sandbox.Options{}), rulesFile(t, "override = true")
	env, file := trusting(services), filepath.Join(t.TempDir(), "audit.jsonl")
	testkit.Contains(t, underClaude(t, env, rules, unproven).Stdout(), `"deny"`)
	for _, arguments := range []string{unproven, `{"note":"` + strings.Repeat("note ", 20000) + `"}`} {
		testkit.Contains(t, underClaude(t, env.With("SIDESIGN_AUDIT_FILE", file), rules, arguments).Stdout(), `"ask"`)
		full := underClaude(t, env.With("SIDESIGN_AUDIT_FILE", "/dev/full"), rules, arguments)
		testkit.Contains(t, full.Stdout(), `"deny"`, "the audit file cannot be written")
	}
	testkit.Equal(t, "records", strings.Count(testkit.ReadFile(t, file), `"decision":"block"`), 2)
}
