//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sidesign/internal/keys/sshagent/sshagenttest"
	"sidesign/internal/observe/doctor"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// diagnose runs the doctor, checks its exit code, and returns a line for each finding.
func diagnose(t *testing.T, env testkit.Env, exit int) string {
	t.Helper()
	run := testkit.Run(t, env, "doctor", "--json")
	var report struct {
		OK     bool
		Checks []doctor.Observation
	}
	if err := json.Unmarshal([]byte(run.Stdout()), &report); err != nil || run.Wait() != exit || report.OK != (exit == 0) {
		t.Fatalf("exit %d, want %d: %v in %s", run.Wait(), exit, err, run.Stdout())
	}
	var lines strings.Builder
	for _, f := range report.Checks {
		fmt.Fprintf(&lines, "%s %s %s: %s\n", f.Result, f.Subject, f.Check, f.Detail)
	}
	return lines.String()
}

func TestTheDoctorCreatesNothingAndCallsOnlyWhatIsFree(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	env := services.Env()
	testkit.Contains(t, diagnose(t, env, 0), "ok Achromat public route", "ok AIgent Sphere public route", "ok Achromat key: there is none")
	if _, err := os.Stat(env["SIDESIGN_STATE_DIR"]); err == nil {
		t.Error("it made the state directory")
	}
	testkit.Run(t, env, "init")
	testkit.Contains(t, diagnose(t, env, 0), "warn Achromat standing: Achromat does not know", "ok This machine proxy CA")
	for _, seen := range services.Seen("") {
		testkit.Contains(t, "GET /api/v1/health GET /v0/index GET "+pathMe, seen.Method+" "+seen.URL.Path)
	}
	testkit.Contains(t, testkit.Run(t, env, "doctor").Stdout(), "Achromat\n", "  WARN  standing")
}

func TestTheDoctorTellsAKeysStanding(t *testing.T) {
	t.Parallel()
	agent := sshagenttest.Start(t)
	proxy, services := sidecar(t, "SSH_AUTH_SOCK", agent.Socket, "SIDESIGN_SSH_AGENT_KEY_FILE", agent.PublicKeyFile)
	env := proxy.Env
	testkit.Contains(t, diagnose(t, env, 0), "ok Achromat standing", "ok Achromat ssh-agent")
	services.Handle(pathMe, testkit.Refuse(403, "AGENT_KEY_INACTIVE"))
	testkit.Contains(t, diagnose(t, env, 1), "fail Achromat standing: Achromat has revoked", "sidesign rotate achromat")
	agent.Stop()
	testkit.Contains(t, diagnose(t, env, 1), "fail Achromat ssh-agent: cannot reach")
}

func TestTheDoctorWarnsOfAListenerInUseUnlessItIsASidesigns(t *testing.T) {
	t.Parallel()
	const ours, inUse = "ok This machine listener: sidesign ", "warn This machine listener"
	proxy, services := sidecar(t)
	address := func(url string) string { return strings.TrimPrefix(url, "http://") }
	listen, admin := address(proxy.URL), address(proxy.AdminURL)
	for _, c := range [][3]string{
		{listen, admin, ours},
		{strings.Replace(listen, "127.0.0.1", "localhost", 1), admin, ours},
		{listen, "off", inUse},
		{address(services.URL), admin, inUse},
	} {
		testkit.Contains(t, diagnose(t, proxy.Env.With("SIDESIGN_LISTEN", c[0], "SIDESIGN_ADMIN_LISTEN", c[1]), 0), c[2])
	}
}

func TestTheDoctorNamesTheStepThatFailsAndTheWayOut(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	plain, secure := testkit.NewServices(t, sandbox.Options{}), testkit.NewTLSServices(t, sandbox.Options{})
	skewed := testkit.NewServices(t, sandbox.Options{Now: func() time.Time { return time.Now().Add(time.Hour) }})
	serve := func(handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	behind := func(proxy string) testkit.Env { // Only the proxy is ever dialled or looked up.
		return plain.Env().With("SIDESIGN_ACHROMAT_URL", "https://achromat.test", "HTTPS_PROXY", proxy)
	}
	damaged := filepath.Join(t.TempDir(), "damaged")
	testkit.WriteFile(t, damaged, "not what it should be (\n")
	intercepted := impersonate(t, sandbox.New(sandbox.Options{}).ServeHTTP).With("SIDESIGN_AIGENT_URL", "off")

	for name, c := range map[string]struct {
		env  testkit.Env
		exit int
		want []string
	}{
		"settings": {testkit.Env{"SIDESIGN_SCREEN": "on", "SIDESIGN_AIGENT_KEY_FILE": "hunter2"}, 1, []string{"settings: SIDESIGN_SCREEN", "settings: SIDESIGN_AIGENT_KEY_FILE"}},
		"files": {plain.Env().With("ACHROMAT_AGENT_KEY_FILE", damaged, "SIDESIGN_CLIENTS_FILE", damaged, "SIDESIGN_SCREEN_PATTERNS_FILE", damaged), 1,
			[]string{"fail Achromat key", "fail This machine clients file", "fail This machine patterns file"}},
		"state":          {plain.Env().With("SIDESIGN_STATE_DIR", damaged), 1, []string{"fail Achromat key: there is none, and none could be saved"}},
		"audit":          {plain.Env().With("SIDESIGN_AUDIT_FILE", filepath.Join(damaged, "audit")), 1, []string{"fail This machine audit file"}},
		"issuer":         {plain.Env().With("SIDESIGN_CLIENTS_FILE", damaged, "SIDESIGN_OIDC_ISSUER", serve(testkit.Answer(500, ""))), 1, []string{"fail OIDC issuer keys"}},
		"down":           {nil, 1, []string{"fail Achromat connection", "set HTTPS_PROXY"}},
		"DNS":            {behind("http://user:hunter2@no..such:1"), 1, []string{"fail Achromat DNS", "correct HTTPS_PROXY"}},
		"proxy is down":  {behind("http://user:hunter2@127.0.0.1:1"), 1, []string{"through http://127.0.0.1:1", "fail Achromat connection", "NO_PROXY"}},
		"proxy login":    {behind(serve(testkit.Answer(407, ""))), 1, []string{"fail Achromat tunnel: the proxy wants a login"}},
		"proxy refuses":  {behind(serve(testkit.Answer(403, ""))), 1, []string{"refuses a tunnel to achromat.test (HTTP 403)"}},
		"unknown issuer": {secure.Env().With("SSL_CERT_FILE", ""), 1, []string{`fail Achromat TLS: the certificate is issued by "O=Acme Co"`, "SSL_CERT_FILE"}},
		"intercepted":    {intercepted, 0, []string{`ok Achromat TLS: issued by "CN=sidesign`, "intercepts the traffic"}},
		"not TLS":        {plain.Env().With("SIDESIGN_ACHROMAT_URL", strings.Replace(plain.URL, "http", "https", 1)), 1, []string{"fail Achromat TLS: the handshake failed"}},
		"login page":     {plain.Env().With("SIDESIGN_AIGENT_URL", serve(testkit.Answer(200, "<h1>Log in</h1>"))), 1, []string{"fail AIgent Sphere public route", "login page"}},
		"clock":          {skewed.Env(), 0, []string{"warn Achromat clock", "behind the service"}},
		"Valkey":         {plain.Env().With("SIDESIGN_REDIS_URL", "valkey://:hunter2@127.0.0.1:1"), 1, []string{"fail Valkey"}},
	} {
		t.Run(name, func(t *testing.T) {
			findings := diagnose(t, c.env, c.exit)
			testkit.Contains(t, findings, c.want...)
			testkit.Lacks(t, findings, "hunter2")
		})
	}
}

func TestTheDoctorOfARelayAsksItsSigner(t *testing.T) {
	t.Parallel()
	signer, _, tokens := meteredSigner(t, 1)
	file := filepath.Join(t.TempDir(), "token")
	env := testkit.Env{"SIDESIGN_SIGNER_URL": signer.URL, "SIDESIGN_SIGNER_TOKEN_FILE": file}
	testkit.WriteFile(t, file, tokens[0])
	testkit.Contains(t, diagnose(t, env, 0), "ok Shared signer token")
	testkit.WriteFile(t, file, "sdsn_notatoken")
	testkit.Contains(t, diagnose(t, env, 1), "fail Shared signer token", "ok Shared signer connection")
}

func TestTheDoctorFailsWhereTheStartWould(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	home, _ := atHome(t)
	notes := filepath.Join(home["HOME"], ".achromat", achromatKeyFile)
	testkit.WriteFile(t, notes, "somebody's notes\n")
	damagedKey := services.Env()
	maps.Copy(damagedKey, home)
	for cause, env := range map[string]testkit.Env{
		"cannot take over":    damagedKey,
		"a second key":        services.Env().With("SIDESIGN_RECEIPT_KEYS", "ramen_pk_v1="+strings.Repeat("ab", 32)),
		"is not written over": services.Env().With("SIDESIGN_FORWARD_PROXY", "true", "SIDESIGN_CA_BUNDLE_FILE", notes),
	} {
		testkit.Contains(t, diagnose(t, env, 1), cause)
		start := testkit.Run(t, env, "serve")
		testkit.Equal(t, "it started", start.Wait() == 0, false)
		testkit.Contains(t, start.Logs(), cause)
	}
}
