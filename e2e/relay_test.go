//go:build unix

package e2e

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sidesign/internal/testkit"
)

// relayEnv returns the settings of a relay that has nowhere to write.
func relayEnv(t *testing.T, signerURL, token string) testkit.Env {
	t.Helper()
	file := filepath.Join(t.TempDir(), "token")
	testkit.WriteFile(t, file, token)
	return testkit.Env{"SIDESIGN_SIGNER_URL": signerURL, "SIDESIGN_SIGNER_TOKEN_FILE": file, "SIDESIGN_STATE_DIR": "", "HOME": "", "TMPDIR": "/nonexistent"}
}

// relayTo starts a relay in front of a signer that the test plays.
func relayTo(t *testing.T, signer http.HandlerFunc, token string, settings ...string) *testkit.Process {
	t.Helper()
	server := httptest.NewServer(signer)
	t.Cleanup(server.Close)
	return testkit.Start(t, relayEnv(t, server.URL, token).With(settings...))
}

func TestARelayHoldsNoKeyAndItsCallsAreItsClients(t *testing.T) {
	t.Parallel()
	signer, services, ann, _ := sharedSigner(t)
	state := filepath.Join(t.TempDir(), "state")
	relay := testkit.Start(t, relayEnv(t, signer.URL, "\ufeff"+ann+"\r\n\r\n").With("SIDESIGN_STATE_DIR", state))

	testkit.Do(t, "POST", relay.URL+pathRecall, testkit.AllowedCall, "Authorization", "Bearer the-agents-own").OK()
	testkit.Equal(t, "body", services.Last(pathRecall).Body, testkit.AllowedCall)
	testkit.Equal(t, "client", signer.WaitForLog("request").Client, "ann")
	testkit.Contains(t, testkit.Do(t, "POST", relay.URL+pathNext, "").OK().Body, "fragment_id")

	refusal := testkit.Do(t, "POST", relay.URL+pathRegister, "{}").Want(403, "SIDESIGN_FORBIDDEN")
	direct := testkit.Do(t, "POST", signer.URL+pathRegister, "{}", "Sidesign-Token", ann)
	testkit.Equal(t, "the signer's error", refusal.Header.Get("Sidesign-Source")+refusal.Body, "proxy"+direct.Body)

	session := connectMCP(t, relay.URL+"/mcp")
	for _, key := range []string{testkit.Do(t, "POST", relay.URL+pathKey, "").OK().Body, asJSON(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_key"}))} {
		testkit.Contains(t, key, `"key":"sidesign-placeholder"`)
		testkit.Lacks(t, key, ann)
	}
	testkit.Contains(t, asJSON(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "next_lesson"})), "fragment_id")
	testkit.Lacks(t, relay.Logs()+relay.Metrics()+testkit.Do(t, "GET", relay.AdminURL+"/status", "").Body, ann)
	if _, err := os.Stat(state); !os.IsNotExist(err) {
		t.Errorf("the relay made its state directory: %v", err)
	}
}

func TestARelayRunsNothingTwiceOverEitherHop(t *testing.T) {
	t.Parallel()
	signer, services, ann, _ := sharedSigner(t)
	relay := testkit.Start(t, relayEnv(t, signer.URL, ann))
	testkit.Do(t, "POST", relay.URL+pathNext, "").OK()
	services.Handle(pathNext, services.LoseReply())
	reply := testkit.Do(t, "POST", relay.URL+pathNext, "", "Idempotency-Key", "1").Want(502, "SIDESIGN_UPSTREAM_INTERRUPTED")
	testkit.Equal(t, "retryable", reply.Retryable, false)
	testkit.Equal(t, "calls that reached the service", len(services.Seen(pathNext)), 2)

	var calls atomic.Int32
	relay = relayTo(t, func(http.ResponseWriter, *http.Request) {
		if calls.Add(1) > 1 { // The first leaves a connection to be used again.
			panic(http.ErrAbortHandler)
		}
	}, ann)
	testkit.Do(t, "POST", relay.URL+pathNext, "").OK()
	reply = testkit.Do(t, "POST", relay.URL+pathNext, "", "Idempotency-Key", "1").Want(502, "SIDESIGN_UPSTREAM_INTERRUPTED")
	testkit.Equal(t, "retryable", reply.Retryable, false)
	testkit.Equal(t, "calls that reached the signer", calls.Load(), 2)
}

func TestARelayWaitsForTheSignersOwnTimeout(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	signer, services, ann, _ := sharedSigner(t, "SIDESIGN_UPSTREAM_TIMEOUT", "2s")
	relay := testkit.Start(t, relayEnv(t, signer.URL, ann).With("SIDESIGN_UPSTREAM_TIMEOUT", "2s"))
	services.Handle("/v0/index", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	reply := testkit.Do(t, "GET", relay.URL+"/v0/index", "").Want(504, "SIDESIGN_UPSTREAM_TIMEOUT")
	testkit.Contains(t, reply.Error, strings.TrimPrefix(services.URL, "http://"))
}

func TestARelaySendsThePrefixAndPassesOnTheSignersHeaders(t *testing.T) {
	t.Parallel()
	relay := relayTo(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Sidesign-Receipt", "verified")
		w.Header().Set("Sidesign-Source", "cache")
		_, _ = io.WriteString(w, r.RequestURI+" "+r.Header.Get("Authorization"))
	}, "a-token-of-some-length", "SIDESIGN_AIGENT_URL", "off")
	for path, want := range map[string]string{
		pathCalibrate: "/achromat" + pathCalibrate, "/achromat/mcp": "/achromat/mcp", "/": "/achromat/", "/a%2Fb?x=%25;y": "/achromat/a%2Fb?x=%25;y",
	} {
		reply := testkit.Do(t, "POST", relay.URL+path, "{}")
		testkit.Equal(t, path, reply.Body, want+" Bearer sidesign-placeholder")
		testkit.Equal(t, "headers", reply.Header.Get("Sidesign-Receipt")+" "+reply.Header.Get("Sidesign-Source"), "verified cache")
	}
	testkit.Do(t, "GET", relay.URL+"/v0/index", "").Want(403, "SIDESIGN_FORBIDDEN")
}

func TestALocationLeadsBackThroughTheRelay(t *testing.T) {
	t.Parallel()
	signer, services, ann, _ := sharedSigner(t)
	relay := testkit.Start(t, relayEnv(t, signer.URL, ann))
	for _, c := range [][4]string{
		{"/old", "/old", services.URL + "/new?a=1", "/new?a=1"},
		{"/achromat/old", "/old", "/new", "/achromat/new"},
		{"/old", "/old", "/mcp", "/achromat/mcp"},
		{"/v0/old", "/v0/old", "/v0/new", "/v0/new"},
		{"/v0/old", "/v0/old", "/about", "/aigent/about"},
		{"/old", "/old", "https://elsewhere.test/achromat/x", "https://elsewhere.test/achromat/x"},
	} {
		services.Handle(c[1], http.RedirectHandler(c[2], http.StatusTemporaryRedirect).ServeHTTP)
		testkit.Equal(t, c[0]+" to "+c[2], testkit.Do(t, "GET", relay.URL+c[0], "").Header.Get("Location"), c[3])
	}
}

func TestAPageOfAchromatDoesNotLoopThroughARelay(t *testing.T) {
	t.Parallel()
	relay := relayTo(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Sidesign-Host"))
	}, "a-token-of-some-length", "SIDESIGN_FORWARD_PROXY", "true", "SIDESIGN_STATE_DIR", t.TempDir())
	get := func(path string) testkit.Reply {
		return testkit.Dial(t, relay.URL).Send("GET http://achromat.ai" + path + " HTTP/1.1\r\nHost: achromat.ai\r\n\r\n").Reply()
	}
	testkit.Equal(t, "the host that the signer is told of", get("/skill.md").OK().Body, "achromat.ai")
}

func TestARelayFollowsItsTokenThroughASwapOfLinks(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	signer, _, _, bob := sharedSigner(t)
	volume := t.TempDir()
	project := func(version, token string) { // As the kubelet does.
		testkit.WriteFile(t, filepath.Join(volume, version, "token"), token)
		if err := os.Symlink(version, volume+"/..new"); err != nil || os.Rename(volume+"/..new", volume+"/..data") != nil {
			t.Fatal("cannot swap the link", err)
		}
	}
	project("..1", "a-token-that-has-expired")
	if err := os.Symlink("..data/token", volume+"/token"); err != nil {
		t.Fatal(err)
	}
	relay := testkit.Start(t, relayEnv(t, signer.URL, "").With("SIDESIGN_SIGNER_TOKEN_FILE", volume+"/token"))
	testkit.Do(t, "GET", relay.URL+pathMe, "").Want(401, "SIDESIGN_UNAUTHENTICATED")
	relay.WaitForLog("cannot use the signer")

	project("..2", bob)
	relay.WaitForLog("reloaded")
	testkit.Do(t, "GET", relay.URL+pathMe, "").OK()
	project("..3", "")
	relay.WaitForLog("cannot reload")
	testkit.Do(t, "GET", relay.URL+pathMe, "").OK()
}

func TestARelayIsReadyWithoutItsSigner(t *testing.T) {
	t.Parallel()
	relay := testkit.Start(t, relayEnv(t, "http://127.0.0.1:1", "a-token-of-some-length"))
	reply := testkit.Do(t, "POST", relay.URL+pathCalibrate, testkit.AllowedCall).Want(502, "SIDESIGN_UPSTREAM_UNREACHABLE")
	testkit.Equal(t, "retryable", reply.Retryable, true)
	testkit.Equal(t, "/readyz", testkit.Do(t, "GET", relay.AdminURL+"/readyz", "").Status, 200)
}

func TestARelayTrustsASignerOnlyByItsCA(t *testing.T) {
	t.Parallel()
	signer := httptest.NewTLSServer(testkit.Answer(200, "{}"))
	t.Cleanup(signer.Close)
	env := relayEnv(t, signer.URL, "a-token-of-some-length")
	testkit.Contains(t, testkit.Do(t, "GET", testkit.Start(t, env).URL+pathMe, "").Want(502, "SIDESIGN_UPSTREAM_UNREACHABLE").Error, "certificate")

	file := filepath.Join(t.TempDir(), "ca.pem")
	testkit.WriteFile(t, file, "\ufeff"+strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signer.Certificate().Raw})), "\n", "\r\n"))
	testkit.Do(t, "GET", testkit.Start(t, env.With("SIDESIGN_SIGNER_CA_FILE", file)).URL+pathMe, "").OK()
}

func TestARelayDoesNotStartOnAFileThatItCannotUse(t *testing.T) {
	t.Parallel()
	const secret = "the-secret-token"
	good := relayEnv(t, "https://127.0.0.1:1", secret)
	for want, env := range map[string]testkit.Env{
		"is empty":                   relayEnv(t, "https://127.0.0.1:1", "\n"),
		"the token alone":            relayEnv(t, "https://127.0.0.1:1", "Bearer "+secret),
		"SIDESIGN_SIGNER_TOKEN_FILE": good.With("SIDESIGN_SIGNER_TOKEN_FILE", secret),
		"no PEM certificate":         good.With("SIDESIGN_SIGNER_CA_FILE", good["SIDESIGN_SIGNER_TOKEN_FILE"]),
	} {
		relay := testkit.Run(t, env)
		testkit.Equal(t, want, relay.Wait(), 2)
		testkit.Contains(t, relay.Logs(), want)
		testkit.Lacks(t, relay.Logs(), secret)
	}
}

func TestARelayKeepsPrivateValuesFromItsSigner(t *testing.T) {
	t.Parallel()
	var got atomic.Value
	relay := relayTo(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got.Store(r.URL.Path + " " + string(body))
		w.Header().Set("Sidesign-Source", "proxy")
		_, _ = io.WriteString(w, `{"decision":"allow","message":"Yes."}`)
	}, "token")
	deep := strings.Repeat("[", 12) + `{"payee":"Zebulon"}` + strings.Repeat("]", 12)
	arguments := `{"to":[{"payee":"Zebulon","sum":5}], "password":"hunter2x9","note":"it is hunter2x9 <now>","deep":` + deep + "}"
	testkit.Do(t, "POST", relay.URL+pathCheck,
		ruledCheck("pay", arguments, `,"private":["/payee","/password"],"input_responses":{"payee":"Zebulon"}`)).OK()
	testkit.Contains(t, got.Load().(string), pathCheck+" ", `[{"payee":"[PLACEHOLDER_PRIVATE]","sum":5}]`,
		`"it is [PLACEHOLDER_CREDENTIAL] <now>"`, `"input_responses":{"payee":"[PLACEHOLDER_PRIVATE]"}`)
	testkit.Lacks(t, got.Load().(string), "Zebulon", "hunter2x9")
}

func TestARelayTakesNothingElseForItsSignersAllow(t *testing.T) {
	t.Parallel()
	replies := []struct {
		source string
		status int
		body   string
	}{{"", 200, `{"decision":"allow","message":"Yes."}`}, {"proxy", 200, `{}`}, {"proxy", 200, `{"decision":"block","message":"Yes."}`}, {"proxy", 502, `{"decision":"allow","message":"Yes."}`}}
	var next atomic.Int32
	relay := relayTo(t, func(w http.ResponseWriter, _ *http.Request) {
		reply := replies[next.Add(1)-1]
		w.Header().Set("Sidesign-Source", reply.source)
		w.WriteHeader(reply.status)
		_, _ = io.WriteString(w, reply.body)
	}, "token")
	for range replies {
		reply := testkit.Do(t, "POST", relay.URL+pathCheck, checkOf(approved))
		testkit.Equal(t, reply.Body, reply.Status, http.StatusServiceUnavailable)
	}
}
