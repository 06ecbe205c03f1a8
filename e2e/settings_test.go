//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/testkit"
	"sidesign/signer"
)

// atHome returns the settings of a user who names no state directory, and the directory that they get.
func atHome(t *testing.T) (env testkit.Env, stateDir string) {
	t.Helper()
	home := t.TempDir()
	config := filepath.Join(home, "Library", "Application Support") // Where macOS has it, whatever XDG says.
	return testkit.Env{"HOME": home, "XDG_CONFIG_HOME": config, "SIDESIGN_STATE_DIR": ""}, filepath.Join(config, "sidesign")
}

func wantRefused(t *testing.T, p *testkit.Process, causes ...string) {
	t.Helper()
	testkit.Equal(t, "exit code of "+strings.Join(p.Cmd.Args[1:], " "), p.Wait(), 2)
	testkit.Contains(t, p.Logs(), causes...)
}

func TestASecretInThePlaceOfItsPathIsNeverEchoed(t *testing.T) {
	t.Parallel()
	pem := string(signer.GenerateKey().MarshalPEM())
	body := strings.Split(pem, "\n")[1]
	for _, c := range []struct {
		variable string
		env      testkit.Env
		commands []string
	}{
		{"ACHROMAT_AGENT_KEY_FILE", nil, []string{"serve", "run true", "mcp", "doctor", "init", "rotate achromat"}},
		{"SIDESIGN_AIGENT_KEY_FILE", nil, []string{"serve", "mcp", "doctor", "init --aigent", "rotate aigent"}},
		{"SIDESIGN_KEY_PASSPHRASE_FILE", nil, []string{"serve", "mcp", "doctor", "init"}},
		{"SIDESIGN_SSH_AGENT_KEY_FILE", nil, []string{"serve", "mcp", "doctor", "init", "rotate achromat"}},
		{"SIDESIGN_TLS_KEY_FILE", nil, []string{"serve", "doctor --json"}},
		{"SIDESIGN_CLIENTS_FILE", nil, []string{"serve", "doctor"}},
		{"SIDESIGN_SIGNER_TOKEN_FILE", testkit.Env{"SIDESIGN_SIGNER_URL": "http://127.0.0.1:1"}, []string{"serve", "run true", "mcp", "doctor"}},
	} {
		t.Run(c.variable, func(t *testing.T) {
			t.Parallel()
			for _, command := range c.commands {
				for _, secret := range []string{pem, body, "swordfish"} {
					p := testkit.Run(t, c.env.With(c.variable, secret), strings.Fields(command)...)
					wantCode := 2
					if strings.HasPrefix(command, "doctor") { // To it, a bad setting is a finding.
						wantCode = 1
					}
					testkit.Equal(t, "exit code of "+command, p.Wait(), wantCode)
					output := strings.Join(strings.Fields(p.Logs()+p.Stdout()), " ") // The doctor wraps its lines.
					testkit.Contains(t, output, c.variable+": ")
					testkit.Lacks(t, output, body[24:36], body[50:], "swordfish")
					if !strings.HasPrefix(command, "rotate") {
						testkit.Contains(t, output, "a path is wanted")
					}
				}
			}
		})
	}
}

func TestAPathThatNoShellHasReadMakesNoStrayIdentity(t *testing.T) {
	t.Parallel()
	initIn := func(cwd, home, stateDir string) *testkit.Process {
		p := testkit.Prepare(t, testkit.Env{"HOME": home, "SIDESIGN_STATE_DIR": stateDir}, "init")
		p.Cmd.Dir = cwd
		p.Launch().Wait()
		return p
	}
	cwd, home := t.TempDir(), t.TempDir()
	for value, cause := range map[string]string{
		`"keys"`: "quotes", `'keys'`: "quotes", "$HOME/keys": "variable", "${HOME}/keys": "variable", "a/$USER/keys": "variable",
		"%APPDATA%/keys": "variable", "~ann/keys": "~NAME", string(signer.GenerateKey().MarshalPEM()): "a path is wanted",
	} {
		wantRefused(t, initIn(cwd, home, value), "SIDESIGN_STATE_DIR: ", cause)
	}
	testkit.Contains(t, initIn(cwd, home, "~/keys").Stdout(), filepath.Join(home, "keys", achromatKeyFile))
	testkit.Equal(t, "working directory", namesIn(cwd), "")

	for _, odd := range []string{"~/keys", "$HOME/keys", `"keys"`} { // A released sidesign may have put a key there.
		key := signer.GenerateKey()
		testkit.WriteFile(t, filepath.Join(cwd, odd, achromatKeyFile), string(key.MarshalPEM()))
		testkit.Contains(t, initIn(cwd, home, odd).Stdout(), key.PublicKey())
	}
}

func TestNewSettingsAreAllReportedBeforeAKeyIsMade(t *testing.T) {
	t.Parallel()
	faulty := testkit.Env{
		"SIDESIGN_REDIS_URL": "valkey://127.0.0.1:1?foo=1", "SIDESIGN_SCREEN": "lax", "SIDESIGN_SCREEN_PATTERNS_FILE": "/absent",
		"SIDESIGN_RECEIPT_KEYS": "k=12", "SIDESIGN_RECALL_MISS_TTL": "-1s", "SIDESIGN_OIDC_ISSUER": "kubernetes",
		"SIDESIGN_TLS_CLIENT_CA_FILE": "/absent", "SIDESIGN_ALLOWED_HOSTS": `"a.test,b.test"`,
	}
	p := testkit.Run(t, faulty.With("SIDESIGN_SSH_AGENT_KEY_FILE", "../signer/testdata/openssh.pub"))
	wantRefused(t, p, "SSH_AUTH_SOCK: ")
	for name := range faulty {
		testkit.Equal(t, "lines on "+name, strings.Count(p.Logs(), "sidesign: "+name+": "), 1)
	}
	testkit.Equal(t, "state directory", namesIn(p.StateFile("")), "")

	wantRefused(t, testkit.Run(t, testkit.Env{"SIDESIGN_AUDIT_FILE": "-"}, "run", "true"), "SIDESIGN_AUDIT_FILE: ", "serve")
	wantRefused(t, testkit.Run(t, nil, "serve", "--quotas"), "--quotas goes with --sandbox")
	wantRefused(t, testkit.Run(t, nil, "run", "--quotas", "true"), "--quotas goes with --sandbox")
}

func TestQuotasBesideSandboxGivesTheOfflineServicesTheirLimits(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for args, want := range map[string]bool{"serve --sandbox": false, "serve --sandbox --quotas": true} {
		proxy := testkit.Start(t, testkit.Env{"SIDESIGN_CALIBRATE_LIMIT": "1000"}, strings.Fields(args)...)
		limited := false
		for range 121 {
			limited = testkit.Do(t, "POST", proxy.URL+pathCalibrate, testkit.BlockedCall).Status == 429
		}
		testkit.Equal(t, "limited under "+args, limited, want)
	}
}

func TestWhereTheKeyLivesElsewhereInitMakesNoneAndRotateRefuses(t *testing.T) {
	t.Parallel()
	relay := testkit.Env{"SIDESIGN_SIGNER_URL": "http://127.0.0.1:1", "SIDESIGN_SIGNER_TOKEN_FILE": "/absent"}
	agent := testkit.Env{"SIDESIGN_SSH_AGENT_KEY_FILE": "../signer/testdata/openssh.pub"}
	for cause, env := range map[string]testkit.Env{"relay": relay, "ssh-agent": agent} {
		p := testkit.Run(t, env, "init")
		testkit.Equal(t, "exit code", p.Wait(), 0)
		testkit.Equal(t, "state directory", namesIn(p.StateFile("")), "ca.pem ca_key.pem")
		wantRefused(t, testkit.Run(t, env, "rotate", "achromat"), cause)
	}
	wantRefused(t, testkit.Run(t, relay, "rotate", "aigent"), "relay")
	wantRefused(t, testkit.Run(t, relay, "init", "--aigent"), "relay")

	sandboxed := testkit.Start(t, testkit.Env{"SIDESIGN_SIGNER_URL": "nonsense", "SIDESIGN_SSH_AGENT_KEY_FILE": "/absent"}, "serve", "--sandbox")
	testkit.Do(t, "GET", sandboxed.URL+pathMe, "").OK()
}

func TestAPEMOnOneLineIsSaidToLackItsLineEnds(t *testing.T) {
	t.Parallel()
	pem := string(signer.GenerateKey().MarshalPEM())
	for _, file := range []string{achromatKeyFile, "ca_key.pem"} {
		for _, lineEnd := range []string{`\n`, `\r\n`, " ", ""} {
			p := testkit.Prepare(t, nil, "init")
			testkit.WriteFile(t, p.StateFile(file), strings.ReplaceAll(pem, "\n", lineEnd))
			testkit.Equal(t, "exit code", p.Launch().Wait(), 1)
			testkit.Contains(t, p.Logs(), "line ends are missing")
		}
	}
}

func TestAFirstStartTakesOverTheKeyOfAchromatsOwnMCPServer(t *testing.T) {
	t.Parallel()
	key := signer.GenerateKey()
	moving := func(content string) (env testkit.Env, keyFile string) {
		env, dir := atHome(t)
		testkit.WriteFile(t, filepath.Join(env["HOME"], ".achromat", achromatKeyFile), content)
		return env.With("SIDESIGN_LOG_LEVEL", ""), filepath.Join(dir, achromatKeyFile)
	}
	pem := string(key.MarshalPEM())

	env, keyFile := moving(strings.ReplaceAll(pem, "\n", "\r\n"))
	var racers []*testkit.Process
	for range 4 {
		racers = append(racers, testkit.Prepare(t, env, "run", "true").Launch())
	}
	copies := 0
	for _, p := range racers {
		testkit.Equal(t, "exit code", p.Wait(), 0)
		copies += len(p.LogLines("copied the key"))
	}
	testkit.Equal(t, "copies logged", copies, 1)
	testkit.Equal(t, "key", testkit.ReadFile(t, keyFile), pem)

	env, keyFile = moving(pem)
	own := t.TempDir()
	testkit.Run(t, env, "run", "--sandbox", "true")
	testkit.Run(t, env.With("SIDESIGN_STATE_DIR", own), "run", "true")
	testkit.Run(t, env.With("ACHROMAT_AGENT_KEY_FILE", "../signer/testdata/python.pem"), "run", "true")
	testkit.Lacks(t, testkit.ReadFile(t, filepath.Join(own, achromatKeyFile)), pem)
	if _, err := os.Stat(keyFile); err == nil {
		t.Error("the key was copied in spite of a setting")
	}
	testkit.Lacks(t, testkit.Run(t, env, "init").Stdout(), key.PublicKey())
	made := testkit.ReadFile(t, keyFile)
	testkit.Run(t, env, "run", "true")
	testkit.Equal(t, "key after a later start", testkit.ReadFile(t, keyFile), made)

	env, keyFile = moving(pem[:60])
	p := testkit.Run(t, env, "run", "true")
	testkit.Equal(t, "exit code with a damaged key", p.Wait(), 1)
	testkit.Contains(t, p.Logs(), ".achromat", "damaged")
	testkit.Lacks(t, namesIn(filepath.Dir(keyFile)), achromatKeyFile)
}
