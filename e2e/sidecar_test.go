//go:build unix

package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

const moreRules = "[[rule]]\ntools = ['drop']\naction = 'block'\nmessage = 'Ask the database team.'\n" +
	"[[rule]]\ntools = ['mail']\naction = 'ask'\nmessage = 'It reaches customers.'\n"

// beside returns the settings of a command that has a sidecar and nothing else, and fails the test if that makes a key.
func beside(t *testing.T, url string) testkit.Env {
	t.Helper()
	home := t.TempDir()
	t.Cleanup(func() { testkit.Equal(t, "files beside the journal", filesIn(home, "decisions."), "") })
	return testkit.Env{"SIDESIGN_SIDECAR_URL": url, "SIDESIGN_STATE_DIR": "", "HOME": home}
}

// filesIn lists the files below dir whose names do not have except in them.
func filesIn(dir, except string) (paths string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.Contains(entry.Name(), except) {
			paths += path + "\n"
		}
		return nil
	})
	return paths
}

// eachSidecar runs a test beside a sidecar that has the rules, and beside a relay whose signer has them.
func eachSidecar(t *testing.T, rules string, test func(*testing.T, testkit.Env, *testkit.Services)) {
	t.Helper()
	for _, kind := range []string{"sidecar", "relay"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			services := testkit.NewServices(t, sandbox.Options{})
			env, token := trusting(services).With("SIDESIGN_RULES_FILE", rules), ""
			if kind == "relay" {
				env = env.With("SIDESIGN_CLIENTS_FILE", filepath.Join(t.TempDir(), "clients"))
				token = testkit.Run(t, env, "client", "add", "ann").Stdout()
			}
			p := testkit.Start(t, env).WaitForState(chain.Confirmed)
			if kind == "relay" {
				p = testkit.Start(t, relayEnv(t, p.URL, token))
			}
			test(t, beside(t, p.URL), services)
			testkit.Equal(t, "registrations", services.Registrations(), 1)
		})
	}
}

// asClaude returns what the hook tells Claude Code, which can ask a person.
func asClaude(t *testing.T, env testkit.Env, tool, arguments string) string {
	t.Helper()
	p := hook(t, env, fmt.Sprintf(`{"session_id":"1","transcript_path":"/a/projects/shop/1.jsonl","permission_mode":"default",`+
		`"hook_event_name":"PreToolUse","tool_use_id":"1","tool_name":%q,"tool_input":%s}`, tool, arguments), "--host", "claude")
	p.Wait()
	return p.Stdout()
}

func TestAHookWithNoRulesHasTheSidecarDecide(t *testing.T) {
	t.Parallel()
	eachSidecar(t, rulesFile(t, "override = true\n"+moreRules), func(t *testing.T, env testkit.Env, services *testkit.Services) {
		huge := `{"text":"` + strings.Repeat("a", 2<<20) + `"}`
		wantHook(t, hook(t, env, hookInput("read", unproven)), 0)
		wantHook(t, hook(t, env, hookInput("read", huge)), 0)
		wantHook(t, hook(t, env, hookInput("pay", huge)), 2, "cannot be checked")
		wantHook(t, hook(t, env, hookInput("drop", "{}")), 2, "Ask the database team.")
		wantHook(t, hook(t, env, hookInput("db_drop", "{}")), 0)
		testkit.Equal(t, "exit code for OpenCode's name", hook(t, env, hookInput("db_drop", "{}"), "--host", "opencode").Wait(), 2)
		wantHook(t, hook(t, env, hookInput("mail", "{}")), 2, "nobody can be asked")
		testkit.Contains(t, asClaude(t, env, "mail", "{}"), `"ask"`, "It reaches customers.")
		testkit.Contains(t, asClaude(t, env, "drop", "{}"), `"deny"`)
		testkit.Equal(t, "exit code when observing", hook(t, env, hookInput("drop", "{}"), "--observe").Wait(), 0)
		testkit.Equal(t, "calibrations", len(services.Seen(pathCalibrate)), 0)

		wantHook(t, hook(t, env, hookInput("mcp__bank__pay", approved)), 0)
		testkit.Contains(t, asClaude(t, env, "pay", unproven), `"deny"`, "Obtain the evidence")
		testkit.Contains(t, asClaude(t, env, "pay", unproven), `"ask"`, "trying it again")
		testkit.Equal(t, "calibrations", len(services.Seen(pathCalibrate)), 2)

		shown := testkit.Run(t, env, "decisions").Stdout()
		testkit.Contains(t, shown, "drop", "would have been stopped", "POLICY")
		testkit.Lacks(t, shown, "read", "not a setting")
	})
}

func TestAHooksOwnRulesKeepTheirMeaningBesideASidecar(t *testing.T) {
	t.Parallel()
	eachSidecar(t, "", func(t *testing.T, env testkit.Env, services *testkit.Services) {
		by := func(more, arguments string) *testkit.Process {
			return hook(t, env, hookInput("pay", arguments), "--rules", rulesFile(t, more))
		}
		wantHook(t, hook(t, env, hookInput("read", "{}")), 2, "has not run", "SIDESIGN_RULES_FILE")
		wantHook(t, by("private = ['/memo']\nteach = true", `{"amount":5,"memo":"`+strings.Repeat("a", 2<<20)+`"}`), 0)
		testkit.Contains(t, services.Last(pathCalibrate).Body, `"dispatch_wire"`, wireTask+`"`, `"memo":"[PLACEHOLDER_PRIVATE]"`)
		wantHook(t, by("private = ['/approval']\nfacts = {approval = '[UNVERIFIED_STATE]'}", approved), 2, "Obtain the evidence")
		wantHook(t, by("action = 'observe'", `{"b":"[UNVERIFIED_STATE]"}`), 0)

		overridable := rulesFile(t, "override = true")
		testkit.Contains(t, underClaude(t, env, overridable, `{"a":"[UNVERIFIED_STATE]"}`).Stdout(), `"deny"`)
		testkit.Contains(t, underClaude(t, env, overridable, `{"a":"[UNVERIFIED_STATE]"}`).Stdout(), `"ask"`)
		stageVerdict(t, services.URL, "receipt_invalid")
		testkit.Contains(t, underClaude(t, env, overridable, approved).Stdout(), `"deny"`, "forged")
		stageVerdict(t, services.URL, "UPSTREAM_TIMEOUT")
		wantHook(t, by("unavailable = 'allow'", approved), 0)
		stageVerdict(t, services.URL, "UPSTREAM_TIMEOUT")
		testkit.Contains(t, underClaude(t, env, overridable, approved).Stdout(), `"ask"`, "UPSTREAM_TIMEOUT")
	})
}

func TestTheWrapperAndTheToolsCallThroughTheSidecar(t *testing.T) {
	t.Parallel()
	eachSidecar(t, rulesFile(t, moreRules), func(t *testing.T, env testkit.Env, services *testkit.Services) {
		p := testkit.Prepare(t, env, "guard", "--", "cat")
		retry := `{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"pay","inputResponses":{"a":"[UNVERIFIED_STATE]"}}}`
		allowed, unfitted := toolRequest(1, "pay", approved), toolRequest(2, "db-drop", "{}")
		p.Cmd.Stdin = strings.NewReader(strings.Join([]string{allowed, unfitted, toolRequest(3, "drop", "{}"), retry}, "\n"))
		testkit.Equal(t, "exit code", p.Launch().Wait(), 0)
		testkit.Contains(t, p.Stdout(), allowed, unfitted, "Ask the database team.", "Obtain the evidence")
		testkit.Lacks(t, p.Stdout(), `"name":"drop"`, retry)

		calibrate := greeting + "\n" + toolRequest(1, "achromat_calibrate", wireInput(approved))
		tools := pipeToTools(t, env, calibrate)
		testkit.Equal(t, "exit code", tools.Wait(), 0)
		testkit.Contains(t, tools.Stdout(), "ALLOW", `"verified"`)
		stageVerdict(t, services.URL, "receipt_invalid")
		tools = pipeToTools(t, env, calibrate)
		tools.Wait()
		testkit.Contains(t, tools.Stdout(), "SIDESIGN_UNVERIFIED_VERDICT")
	})
}

func TestOnlyAWellFormedAllowFromTheSidecarLetsACallRun(t *testing.T) {
	t.Parallel()
	const allow = `{"decision":"allow","message":"Yes."}`
	var elsewhere atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		elsewhere.Add(1)
		testkit.Answer(200, allow)(w, r)
	}))
	defer other.Close()
	lenient := rulesFile(t, "unavailable = 'allow'")
	for name, answer := range map[string]http.HandlerFunc{
		"allow":         testkit.Answer(200, allow),
		"page":          testkit.Answer(200, "<html>"),
		"empty":         testkit.Answer(200, "{}"),
		"wrong status":  testkit.Answer(403, allow),
		"twice":         testkit.Answer(200, `{"decision":"block","decision":"allow","message":"Yes."}`),
		"cut":           testkit.Answer(200, strings.TrimSuffix(allow, "}")),
		"another's 503": testkit.Answer(503, `{"error":"no healthy upstream"}`),
		"redirect":      http.RedirectHandler(other.URL, http.StatusTemporaryRedirect).ServeHTTP,
		"hang-up":       func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			answer(w, r)
		}))
		// Go uses no proxy for 127.0.0.1, whatever it is told, and this is another name for the same listener.
		env := beside(t, strings.Replace(server.URL, "127.0.0.1", "0.0.0.0", 1)).With("HTTP_PROXY", other.URL, "ALL_PROXY", other.URL)
		for _, args := range [][]string{nil, {"--rules", lenient}} {
			testkit.Equal(t, name+" lets it run", hook(t, env, hookInput("pay", approved), args...).Wait() == 0, name == "allow")
		}
		server.Close()
		testkit.Equal(t, name+": requests", requests.Load(), 2)
	}
	testkit.Equal(t, "requests elsewhere", elsewhere.Load(), 0)
}

func TestASettingOfItsOwnKeepsAHookFromTheSidecar(t *testing.T) {
	t.Parallel()
	services, call := testkit.NewServices(t, sandbox.Options{}), hookInput("pay", approved)
	env := trusting(services).With("SIDESIGN_SIDECAR_URL", "http://127.0.0.1:1")
	wantHook(t, hook(t, env, call, "--rules", rulesFile(t, "")), 0)
	testkit.Equal(t, "registrations", services.Registrations(), 1)
	wantHook(t, hook(t, env, call), 2, "no rules", "because of SIDESIGN_STATE_DIR")
	wantHook(t, hook(t, env, call, "--sandbox"), 2, "no rules", "because of --sandbox")
	wantHook(t, hook(t, beside(t, ""), call), 2, "no rules, and no sidecar")
	wantHook(t, hook(t, beside(t, "ftp://sidecar"), call), 2, "SIDESIGN_SIDECAR_URL")
	testkit.Lacks(t, testkit.Start(t, env.With("SIDESIGN_SIDECAR_URL", "no URL")).Logs(), "SIDESIGN_SIDECAR_URL")
}

func TestUnderRunAHookUsesItsRulesOnceAndNoRealJournal(t *testing.T) {
	t.Parallel()
	home, defaultDir := atHome(t)
	env := home.With("SIDESIGN_RULES_FILE", rulesFile(t, moreRules), "SIDESIGN_SCREEN", "strict", "OWN", rulesFile(t, ""),
		"BLOCKED", hookInput("pay", unproven), "ALLOWED", hookInput("pay", approved), "PROGRAM", testkit.Binary())
	p := wrapped(t, env, `echo "rules=$SIDESIGN_RULES_FILE."
		for call in "$ALLOWED" "$BLOCKED"; do
			echo "$call" | "$PROGRAM" hook; printf $?
			echo "$call" | "$PROGRAM" hook --rules "$OWN"; printf $?
		done
		"$PROGRAM" decisions --sandbox`).Launch()
	testkit.Equal(t, "exit code", p.Wait(), 0)
	testkit.Contains(t, p.Stdout(), "rules=.\n0022", "POLICY")
	testkit.Equal(t, "the real state directory", namesIn(defaultDir), "")
}

func TestTheToolsNameTheSidecarThatIsDown(t *testing.T) {
	t.Parallel()
	down := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer down.Close()
	tools := pipeToTools(t, beside(t, down.URL), greeting+"\n"+toolRequest(1, "achromat_calibrate", wireInput(approved)))
	tools.Wait()
	testkit.Contains(t, tools.Logs(), "cannot use the sidecar")
	testkit.Lacks(t, tools.Logs()+tools.Stdout(), "signer")
}
