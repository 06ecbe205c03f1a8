//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// adminOf returns the settings with which `sidesign status` finds proxy.
func adminOf(proxy *testkit.Process) testkit.Env {
	return testkit.Env{"SIDESIGN_ADMIN_LISTEN": strings.TrimPrefix(proxy.AdminURL, "http://")}
}

func TestTheDemoShowsTheWholeJobAndLeavesNothingBehind(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	demo := testkit.Run(t, testkit.Env{"SIDESIGN_LISTEN": "nonsense"}, "demo")
	story := regexp.MustCompile(`(?s)22 bits.*register.*miss.*BLOCK.*ALLOW.*hit.*AIgent lesson`)
	if demo.Wait() != 0 || !story.MatchString(demo.Stdout()) {
		t.Errorf("the demo said:\n%s", demo.Stdout())
	}
	testkit.Equal(t, "files", namesIn(demo.Env["HOME"]), "")
}

func TestTheSandboxFlagTouchesNoRealKey(t *testing.T) {
	t.Parallel()
	proxy := testkit.Prepare(t, testkit.Env{"ACHROMAT_AGENT_KEY_FILE": "/absent", "SIDESIGN_FORWARD_PROXY": "true"}, "serve", "--sandbox")
	testkit.WriteFile(t, proxy.StateFile("aigent_key"), "") // Reading this would stop the start.
	proxy.Launch().Listening()
	testkit.Equal(t, "source", testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).OK().Header.Get("Sidesign-Source"), "sandbox")
	testkit.Do(t, "POST", proxy.URL+pathNext, "").OK()
	testkit.Equal(t, "exit code", proxy.Stop(), 0)
	testkit.Equal(t, "state directory", namesIn(proxy.StateFile("")), "aigent_key")
	testkit.Equal(t, "temporary directory", namesIn(proxy.Env["TMPDIR"]), "state")
}

func TestBadSettingsAreAllReportedAtOnce(t *testing.T) {
	t.Parallel()
	p := testkit.Run(t, testkit.Env{
		"SIDESIGN_LISTEN": ":0", "SIDESIGN_UPSTREAM_TIMEOUT": "5", "SIDESIGN_AIGENT_URL": "http://example.com",
		"SIDESIGN_AIGENT_KEY_FILE": "/absent", "SIDESIGN_LOGLEVEL": "warn", "SIDESIGN_TLS_KEY_FILE": "/absent",
	})
	testkit.Equal(t, "exit code", p.Wait(), 2)
	testkit.Contains(t, p.Logs(), "SIDESIGN_LISTEN: ", "SIDESIGN_UPSTREAM_TIMEOUT: ", "SIDESIGN_AIGENT_URL: ", "SIDESIGN_TLS_CERT_FILE: ", "SIDESIGN_TLS_KEY_FILE: ")
	testkit.Equal(t, "level", p.WaitForLog("SIDESIGN_LOGLEVEL").Level, "warn")
}

func TestStatusExitsZeroOnlyForAConfirmedIdentity(t *testing.T) {
	t.Parallel()
	confirmed, _ := sidecar(t)
	testkit.Do(t, "POST", confirmed.URL+pathRecall, testkit.BlockedCall).OK()
	unconfirmed, gone := testkit.Start(t, nil), testkit.Env{"SIDESIGN_ADMIN_LISTEN": "127.0.0.1:1"}
	unconfirmed.WaitForLog("cannot check")
	for _, c := range []struct {
		env  testkit.Env
		args string
		code int
		says []string
	}{
		{adminOf(confirmed), "", 0, []string{confirmed.Status().Achromat.PublicKey, "confirmed", "clock offset", "[#-------------------] 1 of 240, resets in"}},
		{adminOf(confirmed), "--json", 0, []string{`"state": "confirmed"`}},
		{adminOf(unconfirmed), "--wait 200ms", 1, []string{"unconfirmed", "cannot reach"}},
		{adminOf(unconfirmed), "--live", 0, []string{"unconfirmed"}},
		{gone, "--live", 1, []string{"no sidesign answers at 127.0.0.1:1"}},
	} {
		p := testkit.Run(t, c.env, strings.Fields("status "+c.args)...)
		testkit.Equal(t, "exit code with "+c.args, p.Wait(), c.code)
		testkit.Contains(t, p.Stdout()+p.Logs(), c.says...)
	}
}

func TestTheAdminListenerCallsNoServiceAndSignsNothing(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	before := len(services.Seen(""))
	for _, path := range []string{"/healthz", "/readyz", "/status", "/metrics", "/"} {
		testkit.Do(t, "GET", proxy.AdminURL+path, "").OK()
	}
	testkit.Do(t, "GET", proxy.AdminURL+pathMe, "").Want(404, "")
	testkit.Equal(t, "requests at the services", len(services.Seen("")), before)
}

func TestEachRequestIsOneLogLineAndMetricLabelsStayBounded(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, services := sidecar(t, "SIDESIGN_LOG_LEVEL", "info")
	transport := &http.Transport{}
	const requests = 300 // More than zap's production sampling would let through.
	for i := range requests {
		path := fmt.Sprintf("/api/made-up-%d", i)
		services.Handle(path, testkit.Refuse(400, fmt.Sprintf("CODE_%d", i)))
		testkit.DoVia(t, transport, fmt.Sprintf("M%d", i), proxy.URL+path+"?private-query", `"private-body"`, "Cookie", "private-header")
	}
	testkit.DoVia(t, transport, "POST", proxy.URL+pathRecall, testkit.BlockedCall).OK()
	testkit.Do(t, "GET", proxy.URL+"/x%0A%1B[2J", "")
	metrics := proxy.Metrics()
	proxy.Stop()

	testkit.Equal(t, "log lines", len(proxy.LogLines("request")), requests+2)
	testkit.Lacks(t, proxy.Logs(), "private-", "\x1b")
	testkit.Lacks(t, metrics, "made-up", "M299", "CODE_299")
	testkit.Contains(t, metrics,
		`sidesign_requests_total{client="",route="other",service="achromat",status="400"} 300`,
		`sidesign_request_duration_seconds_count{route="recall",service="achromat"} 1`,
		`sidesign_errors_total{code="OTHER",service="achromat",source="service"} 200`,
		`sidesign_quota_spent{route="recall"} 1`, "sidesign_clock_offset_seconds 0", "sidesign_ready 1")
}

func TestAfterSIGTERMTheProxyIsNotReadyYetServesForTheDelay(t *testing.T) {
	t.Parallel()
	proxy, _ := sidecar(t, "SIDESIGN_SHUTDOWN_DELAY", "1h")
	proxy.Signal(syscall.SIGTERM)
	testkit.Eventually(t, "the drain", func() bool { return proxy.Status().Draining })
	testkit.Do(t, "GET", proxy.AdminURL+"/readyz", "").Want(503, "")
	testkit.Do(t, "GET", proxy.AdminURL+"/healthz", "").OK()
	testkit.Do(t, "GET", proxy.URL+pathMe, "").OK()
	testkit.Equal(t, "exit code after a second signal", proxy.Stop(), -1)
}

func TestSIGTERMDuringAProofOfWorkExitsZero(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{Difficulty: 40})
	proxy := testkit.Start(t, services.Env().With("GOMAXPROCS", "1")).WaitForState(chain.Registering)
	proxy.WaitForLog("solving the proof of work")
	testkit.Equal(t, "exit code", proxy.Stop(), 0)
}
