//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sidesign/internal/achromat/cache"
	"sidesign/internal/achromat/quota"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/clients"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// enrol returns a new clients file with n clients, and their tokens.
func enrol(t *testing.T, n int) (file string, tokens []string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "clients")
	for i := range n {
		token, err := clients.Add(t.Context(), file, fmt.Sprintf("agent-%02d", i))
		if err != nil {
			t.Fatal(err)
		}
		tokens = append(tokens, token)
	}
	return file, tokens
}

// meteredSigner starts a proxy with n clients before services that have the real
// quotas, and whose clock is hours off at ten past the hour.
func meteredSigner(t *testing.T, n int, settings ...string) (*testkit.Process, *testkit.Services, []string) {
	t.Helper()
	offset := time.Until(time.Now().Truncate(time.Hour).Add(3*time.Hour + 10*time.Minute))
	services := testkit.NewServices(t, sandbox.Options{Quotas: true, Now: func() time.Time { return time.Now().Add(offset) }})
	file, tokens := enrol(t, n)
	env := services.Env().With("SIDESIGN_CLIENTS_FILE", file).With(settings...)
	return testkit.Start(t, env).WaitForState(chain.Confirmed), services, tokens
}

func postAs(t *testing.T, token, url, body string, headers ...string) testkit.Reply {
	t.Helper()
	return testkit.Do(t, "POST", url, body, append(headers, "Sidesign-Token", token)...)
}

// recallUntilRefused returns how many recalls got a 200, and the first reply that did not.
func recallUntilRefused(t *testing.T, proxy *testkit.Process, token string) (int, testkit.Reply) {
	t.Helper()
	for n := 0; ; n++ {
		if reply := postAs(t, token, proxy.URL+pathRecall, testkit.BlockedCall); reply.Status != http.StatusOK || n > 240 {
			return n, reply.Want(429, "RATE_LIMITED")
		}
	}
}

func numberedTask(n int, approval string) string {
	return fmt.Sprintf(`{"domain":"fintech","tool":"send_wire","task_description":"Pay supplier number %d by wire","arguments":{"approval":%q,"amount":1}}`, n, approval)
}

// teach has the sandbox record a lesson for a numbered task.
func teach(t *testing.T, proxy *testkit.Process, token string, n int) {
	t.Helper()
	postAs(t, token, proxy.URL+pathCalibrate, numberedTask(n, "[UNVERIFIED_STATE]")).OK()
	postAs(t, token, proxy.URL+pathCalibrate, numberedTask(n, "[VERIFIED_STATE]")).OK()
}

func TestALoopingClientGets150RecallsAndThreeOthers30Each(t *testing.T) {
	t.Parallel()
	proxy, services, tokens := meteredSigner(t, 4)
	for i, want := range []int{150, 30, 30, 30} {
		got, refusal := recallUntilRefused(t, proxy, tokens[i])
		testkit.Equal(t, fmt.Sprint("recalls of client ", i), got, want)
		testkit.Equal(t, "source", refusal.Header.Get("Sidesign-Source"), "proxy")
		if wait, _ := strconv.Atoi(refusal.Header.Get("Retry-After")); wait < 2900 || wait > 3002 {
			t.Errorf("Retry-After is %d, want the 50 minutes that are left of the service's hour", wait)
		}
	}
	testkit.Equal(t, "recalls sent", len(services.Seen(pathRecall)), 240)
	testkit.Equal(t, "status", proxy.Status().Quotas[0].Clients[0], quota.ClientStatus{Name: "agent-00", Spent: 150, Reserved: 30, Limit: 150, Remaining: 0})
	testkit.Contains(t, proxy.Metrics(), `sidesign_client_quota_spent{client="agent-01",route="recall"} 30`)
}

func TestTheServicesRefusalStopsTheRouteForEveryClient(t *testing.T) {
	t.Parallel()
	proxy, services, tokens := meteredSigner(t, 2)
	for _, c := range []struct {
		path, code string
		status     int
	}{{pathRecall, "RATE_LIMITED", 429}, {pathCalibrate, "UPSTREAM_CAPACITY", 503}} {
		services.Once(c.path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Retry-After", "600")
			testkit.Refuse(c.status, c.code)(w, r)
		})
		postAs(t, tokens[0], proxy.URL+c.path, testkit.BlockedCall).Want(c.status, c.code)
		postAs(t, tokens[1], proxy.URL+c.path, testkit.BlockedCall).Want(429, "RATE_LIMITED")
		testkit.Equal(t, "requests sent to "+c.path, len(services.Seen(c.path)), 1)
	}
}

func TestARequestThatWasNeverSentCostsNoShare(t *testing.T) {
	t.Parallel()
	file, tokens := enrol(t, 1)
	proxy := testkit.Start(t, testkit.Env{"SIDESIGN_CLIENTS_FILE": file, "SIDESIGN_RECALL_LIMIT": "1"})
	for range 3 {
		postAs(t, tokens[0], proxy.URL+pathRecall, testkit.BlockedCall).Want(502, "SIDESIGN_UPSTREAM_UNREACHABLE")
	}
}

func TestWithoutClientsTheProxyOnlyCounts(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t, "SIDESIGN_RECALL_LIMIT", "1")
	services.Handle(pathRecall, testkit.Answer(200, `{"success":true,"match":false,"budget_exhausted":true}`))
	for range 3 {
		testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).OK()
	}
	testkit.Eventually(t, "all three to be counted", func() bool {
		return strings.Contains(proxy.Metrics(), "sidesign_lesson_budget_exhausted_total 3")
	})
}

func TestTheCacheReusesAHitForTheSameTaskInOtherWords(t *testing.T) {
	t.Parallel()
	proxy, services, tokens := meteredSigner(t, 2, "SIDESIGN_RECALL_CACHE_TTL", "10m")
	url := proxy.URL + pathRecall
	testkit.Contains(t, postAs(t, tokens[0], url, numberedTask(1, "x")).OK().Body, `"match":false`)
	teach(t, proxy, tokens[0], 1)
	first := postAs(t, tokens[0], url, numberedTask(1, "x")).OK()
	testkit.Contains(t, first.Body, `"match":true`)
	postAs(t, tokens[0], url, numberedTask(1, "x"), "Cache-Control", "no-cache").OK()
	postAs(t, tokens[0], url, `{"extra":1,`+numberedTask(1, "x")[1:]).Want(400, "INVALID_REQUEST")
	testkit.Equal(t, "recalls sent", len(services.Seen(pathRecall)), 4)

	services.Close()
	const reworded = `{"arguments": {"amount": 9, "approval": null}, "task_description": " Pay supplier\nnumber 1  by wire", "tool": "send_wire", "domain": "fintech"}`
	again := postAs(t, tokens[1], url, reworded).OK()
	testkit.Equal(t, "body", again.Body, first.Body)
	testkit.Equal(t, "source", again.Header.Get("Sidesign-Source"), "cache")
	testkit.Equal(t, "has an Age", again.Header.Get("Age") != "", true)
	status := proxy.Status()
	testkit.Equal(t, "the second client's spending", status.Quotas[0].Clients[1].Spent, 0)
	testkit.Equal(t, "lookups", *status.Cache, cache.Lookups{Hits: 1, Misses: 2})
}

func TestACompressedHitIsReadableByAnAgentThatTakesNoGzip(t *testing.T) {
	t.Parallel()
	const hit = `{"success":true,"match":true}`
	proxy, services := sidecar(t, "SIDESIGN_RECALL_CACHE_TTL", "10m")
	services.Once(pathRecall, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		testkit.Answer(200, gzipped(hit))(w, r)
	})
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall, "Accept-Encoding", "gzip").OK()
	testkit.Equal(t, "body", testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall, "Accept-Encoding", "br").Body, hit)
}

func TestARecallWhoseCallerHangsUpStillServesTheNext(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t, "SIDESIGN_RECALL_CACHE_TTL", "10m")
	arrived, release := make(chan struct{}), make(chan struct{})
	services.Once(pathRecall, func(w http.ResponseWriter, r *http.Request) {
		close(arrived)
		<-release
		testkit.Answer(200, `{"success":true,"match":true}`)(w, r)
	})
	request := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", pathRecall, len(testkit.BlockedCall), testkit.BlockedCall)
	first := testkit.Dial(t, proxy.URL).Send(request)
	<-arrived
	_ = first.Close()
	second := testkit.Dial(t, proxy.URL).Send(request)
	testkit.Eventually(t, "the second recall to wait", func() bool { return strings.Contains(proxy.Metrics(), "sidesign_requests_in_flight 2") })
	close(release)
	testkit.Equal(t, "source", second.Reply().OK().Header.Get("Sidesign-Source"), "cache")
	testkit.Equal(t, "recalls sent", len(services.Seen(pathRecall)), 1)
}

func TestTheStatusPageAndWhatItLoadsAreServed(t *testing.T) {
	t.Parallel()
	proxy, _ := sidecar(t)
	testkit.Contains(t, testkit.Do(t, "GET", proxy.AdminURL+"/", "").OK().Body, `"page.css"`, `"page.js"`)
	for name, mediaType := range map[string]string{"page.css": "text/css", "page.js": "javascript"} {
		testkit.Contains(t, testkit.Do(t, "GET", proxy.AdminURL+"/"+name, "").OK().Header.Get("Content-Type"), mediaType)
	}
}
