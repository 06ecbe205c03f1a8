//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/testkit"
)

func aigentKey(t *testing.T, proxy *testkit.Process) string {
	t.Helper()
	return strings.TrimSpace(testkit.ReadFile(t, proxy.StateFile("aigent_key")))
}

func TestAnAgentThatFollowsTheServicesDocumentGetsAPlaceholderThatWorks(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	var minted struct{ Key string }
	for _, path := range []string{pathKey, "/aigent/v0/key/", "/aigent/V0/KEY", "/v0//key?x=1"} {
		testkit.Do(t, "POST", proxy.URL+path, "").OK().Decode(&minted)
	}
	testkit.Equal(t, "requests for a key", len(services.Seen(pathKey)), 0)
	testkit.Equal(t, "state", proxy.Status().AIgent.State, chain.Absent)

	testkit.Contains(t, testkit.Do(t, "POST", proxy.URL+pathNext, "{}", "Authorization", "Bearer "+minted.Key).OK().Body, "unit_sha256")
	testkit.Equal(t, "bearer", strings.Join(services.Last(pathNext).Header["Authorization"], ","), "Bearer "+aigentKey(t, proxy))
	testkit.Equal(t, "mode", modeOf(t, proxy.StateFile("aigent_key")), 0o600)
	testkit.Equal(t, "state", proxy.Status().AIgent.State, chain.Confirmed)
}

func TestAIgentsRepliesPassUntouched(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	testkit.Do(t, "POST", proxy.URL+pathNext, "").OK()
	for _, c := range [][3]string{
		{"GET", "/v0/index", ""}, {"GET", "/v0/find?situation=stuck+in+a+loop", ""}, {"GET", "/v0/nothing", ""},
		{"POST", pathNext, `{"unit_id":"02"}`}, {"POST", pathNext, `{"unit_id":"99"}`}, {"POST", pathNext, `{"unit_id":"07"}`}, {"POST", pathNext, `{`},
	} {
		var direct string
		services.Once(strings.Split(c[1], "?")[0], func(w http.ResponseWriter, r *http.Request) {
			services.Sandbox.ServeHTTP(teeWriter{w, &direct}, r)
		})
		reply := testkit.Do(t, c[0], proxy.URL+c[1], c[2])
		testkit.Equal(t, "status", reply.Status, services.Last("").Status)
		testkit.Equal(t, "body", reply.Body, direct)
	}
	testkit.Lacks(t, proxy.Logs()+proxy.Metrics(), "stuck")
}

type teeWriter struct {
	http.ResponseWriter
	copied *string
}

func (w teeWriter) Write(p []byte) (int, error) {
	*w.copied += string(p)
	return w.ResponseWriter.Write(p)
}

func TestARefusedAIgentKeyIsRelayedLoggedShownAndNeverReplaced(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{{pathNext, "{}"}, {"/mcp", lessonCall}} {
		file := t.TempDir() + "/key"
		testkit.WriteFile(t, file, "a-key-that-was-revoked")
		proxy, services := sidecar(t, "SIDESIGN_AIGENT_KEY_FILE", file)
		for range 2 {
			testkit.Contains(t, testkit.Do(t, "POST", proxy.URL+c[0], c[1]).Body, "UNAUTHORIZED")
		}
		proxy.WaitForLog("sidesign rotate aigent")
		testkit.Equal(t, "state", proxy.Status().AIgent.State, chain.Revoked)
		testkit.Equal(t, "requests for a key", len(services.Seen(pathKey)), 0)
	}
}

func TestAfterALostReplyNoKeyIsAskedForAcrossRestarts(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	services.Once(pathKey, services.LoseReply())
	for range 2 {
		reply := testkit.Do(t, "POST", proxy.URL+pathNext, "").Want(503, "SIDESIGN_NOT_READY")
		testkit.Contains(t, reply.Error, "was lost")
		testkit.Equal(t, "digits of Retry-After", len(reply.Header.Get("Retry-After")), 3)
		proxy.Stop()
		proxy = testkit.Start(t, proxy.Env)
	}
	testkit.Equal(t, "requests for a key", len(services.Seen(pathKey)), 1)
}

func TestAKeyOnItsWayIsSavedThoughTheAgentHangsUpAndTheProxyIsStopped(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t, "SIDESIGN_SHUTDOWN_TIMEOUT", "0s")
	ctx, hangUp := context.WithCancel(t.Context())
	services.Handle(pathKey, func(w http.ResponseWriter, r *http.Request) {
		hangUp()
		proxy.Signal(syscall.SIGTERM)
		proxy.WaitForLog("shown only once")
		testkit.Answer(200, `{"key":"shown-once"}`)(w, r)
	})
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, proxy.URL+pathNext, nil)
	if _, err := http.DefaultClient.Do(req); err == nil {
		t.Fatal("the agent did not hang up")
	}
	testkit.Equal(t, "exit code", proxy.Wait(), 0)
	testkit.Equal(t, "saved key", aigentKey(t, proxy), "shown-once")
}

func TestAShortUpstreamTimeoutDoesNotThrowAKeyAway(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, services := sidecar(t, "SIDESIGN_UPSTREAM_TIMEOUT", "1s")
	services.Handle(pathKey, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(1500 * time.Millisecond)
		services.Sandbox.ServeHTTP(w, r)
	})
	testkit.Do(t, "POST", proxy.URL+pathNext, "").OK()
}

func TestAKeyThatTheServiceQuotesNeverReachesTheAgent(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	testkit.Do(t, "POST", proxy.URL+pathNext, "").OK()
	key := aigentKey(t, proxy)
	for _, c := range []struct {
		method, path, body, mediaType string
		status                        int
	}{
		{"POST", pathNext, "", "application/json", 200}, {"POST", pathNext, "", "text/html", 400},
		{"POST", "/mcp", lessonCall, "application/json", 200}, {"GET", "/mcp", "", "text/event-stream", 200},
	} {
		services.Handle(c.path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.mediaType)
			w.Header().Set("X-Quoted", key)
			w.WriteHeader(c.status)
			_, _ = fmt.Fprintf(w, "data: %q\n\n", key)
		})
		reply := testkit.Do(t, c.method, proxy.URL+c.path, c.body, "Last-Event-ID", "1")
		testkit.Equal(t, c.method+" "+c.path, reply.Header.Get("X-Quoted")+" "+reply.Body, "sidesign-placeholder data: \"sidesign-placeholder\"\n\n")
	}
}
