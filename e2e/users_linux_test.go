package e2e

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/testkit"
)

// asNobody makes a request as another user, and returns the reply's body and status.
func asNobody(t *testing.T, url string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("curl"); err != nil || os.Getuid() != 0 {
		t.Skip("needs curl, and root to run it as another user")
	}
	curl := exec.Command("curl", append(args, "-sS", "--noproxy", "*", "-m", "20", "-w", " status %{http_code}", url)...)
	curl.Dir, curl.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	out, err := curl.CombinedOutput()
	if err != nil {
		t.Fatalf("curl: %v: %s", err, out)
	}
	return string(out)
}

func TestAnotherUserCannotUseTheDefaultStateDirectorysKey(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	personal, services := sidecar(t, "SIDESIGN_STATE_DIR", "")
	before := len(services.Seen(""))
	for _, path := range []string{pathRecall, pathNext, "/sidesign/mcp"} {
		reply := asNobody(t, personal.URL+path, "-H", "Content-Type: application/json", "-d", testkit.AllowedCall)
		testkit.Contains(t, reply, "status 403", "SIDESIGN_FORBIDDEN", "uid 65534", "SIDESIGN_INSECURE_NO_AUTH")
	}
	testkit.Equal(t, "requests at the services", len(services.Seen("")), before)
	testkit.Do(t, "GET", personal.URL+pathMe, "").OK()

	for _, settings := range [][]string{{}, {"SIDESIGN_STATE_DIR", "", "SIDESIGN_INSECURE_NO_AUTH", "true"}} {
		p := testkit.Start(t, services.Env().With(settings...)).WaitForState(chain.Confirmed)
		testkit.Contains(t, asNobody(t, p.URL+pathMe), "status 200")
	}
	sandboxed := testkit.Start(t, testkit.Env{"SIDESIGN_STATE_DIR": ""}, "serve", "--sandbox")
	testkit.Contains(t, asNobody(t, sandboxed.URL+pathMe), "status 200")

	for insecure, status := range map[string]string{"false": "status 403", "true": "status 200"} {
		env := services.Env().With("SIDESIGN_STATE_DIR", "", "SIDESIGN_INSECURE_NO_AUTH", insecure)
		run := testkit.Prepare(t, env, "run", "--", "sh", "-c", `echo "$ACHROMAT_BASE_URL"; exec sleep 60`).Launch()
		testkit.Eventually(t, "the command", func() bool { return strings.HasSuffix(run.Stdout(), "\n") })
		testkit.Contains(t, asNobody(t, strings.TrimSpace(run.Stdout())+pathMe), status)
	}
}

func TestTheLatestCallsAreNotShownToAnotherPod(t *testing.T) {
	t.Parallel()
	p, _ := sidecar(t)
	testkit.Do(t, "POST", p.URL+pathCalibrate, testkit.BlockedCall).OK()
	testkit.Eventually(t, "the call", func() bool { return len(p.Status().StoppedCalls) == 1 })
	fromMesh := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 6)}}
	body := testkit.DoVia(t, &http.Transport{DialContext: fromMesh.DialContext}, "GET", p.AdminURL+"/status", "").OK().Body
	testkit.Contains(t, body, `"calls": []`, `"stopped_calls": []`, `"calls_hidden": true`)
	testkit.Lacks(t, body, p.Status().Calls[0].Tool, "BLOCK")
}
