//go:build unix

package e2e

import (
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sidesign/internal/testkit"
)

// wrapped returns `sidesign run --sandbox` around a shell script, with the settings that a user would have.
func wrapped(t *testing.T, env testkit.Env, script string) *testkit.Process {
	return testkit.Prepare(t, env.With("SIDESIGN_LOG_LEVEL", "", "SIDESIGN_ADMIN_LISTEN", ""), "run", "--sandbox", "--", "sh", "-c", script)
}

func TestRunGivesTheCommandOurAddressAndNoKeySettings(t *testing.T) {
	t.Parallel()
	p := wrapped(t, testkit.Env{
		"NO_PROXY": "corp.example, .achromat.ai,aigentsphere.ai:443", "no_proxy": "*,10.0.0.0/8,ai,localhost", "KEPT": "a=b",
		"ACHROMAT_AGENT_KEY_FILE": "/secret/1", "SIDESIGN_AIGENT_KEY_FILE": "/secret/2", "SIDESIGN_KEY_PASSPHRASE_FILE": "/secret/3",
		"SIDESIGN_STATE_DIR": "/secret/4", "ACHROMAT_BASE": "https://mom.achromat.ai", "SIDESIGN_LISTEN": "0.0.0.0:8642",
	}, `env; echo "FIRST=$(head -1 "$SSL_CERT_FILE")"`).Launch()
	testkit.Equal(t, "exit code", p.Wait(), 0)
	vars := map[string]string{}
	for line := range strings.Lines(p.Stdout()) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		vars[name] = value
	}
	base, bundle := vars["ACHROMAT_BASE"], vars["SSL_CERT_FILE"]
	testkit.Contains(t, base, "http://127.0.0.1:")
	for name, want := range map[string]string{
		"ACHROMAT_BASE_URL": base, "AIGENT_BASE_URL": base + "/aigent", "HTTPS_PROXY": base, "https_proxy": base, "HTTP_PROXY": base, "http_proxy": base,
		"REQUESTS_CA_BUNDLE": bundle, "CURL_CA_BUNDLE": bundle, "NODE_EXTRA_CA_CERTS": bundle, "FIRST": "-----BEGIN CERTIFICATE-----",
		"NO_PROXY": "10.0.0.0/8,127.0.0.1,::1,corp.example,localhost", "no_proxy": vars["NO_PROXY"], "KEPT": "a=b",
	} {
		testkit.Equal(t, name, vars[name], want)
	}
	testkit.Lacks(t, p.Stdout(), "/secret/")
	testkit.Equal(t, "logs", p.Logs(), "")
	testkit.Equal(t, "files left", namesIn(p.Env["TMPDIR"]), "")
}

func TestRunPassesOnStreamsAndTheExitCode(t *testing.T) {
	t.Parallel()
	p := wrapped(t, nil, `cat; echo complaint >&2; exit 42`)
	p.Cmd.Stdin = strings.NewReader("typed")
	testkit.Equal(t, "exit code", p.Launch().Wait(), 42)
	testkit.Equal(t, "output", p.Stdout()+" "+p.Logs(), "typed complaint\n")

	testkit.Equal(t, "exit code after a signal", wrapped(t, nil, `kill -KILL $$`).Launch().Wait(), 137)
	missing := testkit.Run(t, nil, "run", "--", "no-such-command")
	testkit.Equal(t, "exit code of a missing command", missing.Wait(), 127)
	testkit.Equal(t, "state made for it", namesIn(missing.StateFile("")), "")
	testkit.Equal(t, "exit code of a file that is no program", testkit.Run(t, nil, "run", "--", "./run_test.go").Wait(), 126)
}

func TestRunPassesOnSignalsAndServesUntilTheCommandEnds(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGUSR1} {
		p := wrapped(t, nil, `trap 'echo caught; read line; exit 7' TERM INT USR1; echo $ACHROMAT_BASE; for i in $(seq 600); do sleep 0.1; done`)
		p.Cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Away from any terminal that the tests run on.
		stdin, err := p.Cmd.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		p.Launch()
		testkit.Eventually(t, "the command to start", func() bool { return strings.HasSuffix(p.Stdout(), "\n") })
		base := strings.TrimSpace(p.Stdout())
		p.Signal(sig)
		testkit.Eventually(t, sig.String(), func() bool { return strings.Contains(p.Stdout(), "caught") })
		testkit.Do(t, "GET", base+pathMe, "").OK()
		_ = stdin.Close()
		testkit.Equal(t, "exit code", p.Wait(), 7)
	}
}

func TestRunHasAnAdminListenerOnlyIfOneIsSet(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]bool{"": false, "127.0.0.1:0": true} {
		p := testkit.Run(t, testkit.Env{"SIDESIGN_ADMIN_LISTEN": setting}, "run", "--sandbox", "true")
		testkit.Equal(t, "admin listener with "+setting, p.WaitForLog("listening").Admin != "", want)
	}
}

func TestRunDiesOfTheInterruptThatEndedItsCommand(t *testing.T) {
	if signal.Ignored(syscall.SIGINT) {
		t.Skip("the tests were started with SIGINT ignored")
	}
	t.Parallel()
	p := wrapped(t, nil, `kill -INT $$; sleep 60`).Launch()
	p.Wait()
	testkit.Equal(t, "end", p.Cmd.ProcessState.String(), "signal: interrupt")
	testkit.Equal(t, "files left", namesIn(p.Env["TMPDIR"]), "")
}

func TestRunIsSuspendedAndResumedWithItsCommand(t *testing.T) {
	t.Parallel()
	p := wrapped(t, nil, `kill -TSTP $$; exit 3`)
	p.Cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // A job, as a shell makes one.
	p.Launch()
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(p.Cmd.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
		t.Fatalf("got status %#x, %v", status, err)
	}
	p.Signal(syscall.SIGCONT)
	testkit.Equal(t, "exit code", p.Wait(), 3)
}

func TestRunInTheSandboxLeavesARealProxysBundleAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Equal(t, "exit code", wrapped(t, testkit.Env{"SIDESIGN_CA_BUNDLE_FILE": dir + "/bundle.pem"}, `test -s "$SSL_CERT_FILE"`).Launch().Wait(), 0)
	testkit.Equal(t, "files", namesIn(dir), "")
}

func TestRunHidesEverySettingThatLeadsToASecret(t *testing.T) {
	t.Parallel()
	env := testkit.Env{"ALL_PROXY": "socks5://127.0.0.1:1", "SIDESIGN_AUDIT_FILE": filepath.Join(t.TempDir(), "hidden")}
	for _, name := range []string{
		"SIDESIGN_SIGNER_URL", "SIDESIGN_SIGNER_TOKEN_FILE", "SIDESIGN_SIGNER_CA_FILE", "SIDESIGN_SSH_AGENT_KEY_FILE", "SSH_AUTH_SOCK",
		"SIDESIGN_TLS_KEY_FILE", "SIDESIGN_TLS_CLIENT_CA_FILE", "SIDESIGN_OIDC_ISSUER",
	} {
		env[name] = "/hidden"
	}
	p := wrapped(t, env, `env; test "$ALL_PROXY" = "$HTTPS_PROXY"`).Launch()
	testkit.Equal(t, "exit code", p.Wait(), 0)
	testkit.Lacks(t, p.Stdout(), "/hidden")
	testkit.Equal(t, "exit code with an agent that holds no key of ours",
		wrapped(t, testkit.Env{"SSH_AUTH_SOCK": "/kept"}, `test "$SSH_AUTH_SOCK" = /kept`).Launch().Wait(), 0)
}

func TestRunIsNotStoppedByTheSettingsThatItIgnores(t *testing.T) {
	t.Parallel()
	p := testkit.Run(t, testkit.Env{"SIDESIGN_LISTEN": "nonsense", "SIDESIGN_TLS_CERT_FILE": "$absent", "SIDESIGN_CLIENTS_FILE": "/absent"}, "run", "true")
	testkit.Equal(t, "exit code", p.Wait(), 0)
}

func TestRunsCommandInheritsAnIgnoredInterruptAndTheDefaultSIGPIPE(t *testing.T) {
	t.Parallel()
	p := wrapped(t, nil, `kill -INT $$ $PPID; kill -PIPE $$; exit 9`)
	p.Cmd.Path, p.Cmd.Args = "/bin/sh", append([]string{"sh", "-c", `trap '' INT; exec "$0" "$@"`}, p.Cmd.Args...)
	testkit.Equal(t, "exit code", p.Launch().Wait(), 128+int(syscall.SIGPIPE))
}

func TestASidesignUnderRunMakesNoSecondIdentity(t *testing.T) {
	t.Parallel()
	home, defaultDir := atHome(t)
	nested := func(env testkit.Env, args string) *testkit.Process {
		return testkit.Run(t, env, append([]string{"run", "--", testkit.Binary()}, strings.Fields(args)...)...)
	}
	named := home.With("SIDESIGN_STATE_DIR", t.TempDir())
	for _, args := range []string{"init", "init --aigent", "run true", "rotate achromat"} {
		wantRefused(t, nested(named, args), "`sidesign run`", "second identity")
	}
	testkit.Equal(t, "default directory", namesIn(defaultDir), "")

	sandboxed := nested(named, "run --sandbox true")
	testkit.Equal(t, "exit code with --sandbox", sandboxed.Wait(), 0)
	testkit.Lacks(t, sandboxed.Logs(), "not a setting")
	testkit.Equal(t, "exit code with a directory", testkit.Run(t, named, "run", "env", "SIDESIGN_STATE_DIR="+t.TempDir(), testkit.Binary(), "init").Wait(), 0)
	testkit.Equal(t, "exit code where both use the default", nested(home, "init").Wait(), 0)
}
