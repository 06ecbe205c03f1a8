//go:build unix

package e2e

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

func TestEveryTargetIsSentAndSignedInItsNormalForm(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t, "SIDESIGN_FORWARD_PROXY", "true")
	conn := testkit.Dial(t, proxy.URL)
	for line := range strings.Lines(testkit.ReadFile(t, "../internal/net/target/testdata/targets.tsv")) {
		sent, want, isRow := strings.Cut(strings.TrimSpace(line), "\t")
		if !isRow {
			continue
		}
		for _, prefix := range []string{"", "/achromat", "http://mom.achromat.ai"} {
			reply := conn.Send("GET " + prefix + sent + " HTTP/1.1\r\nHost: localhost\r\n\r\n").Reply()
			// The sandbox looks for a route only once the signature has verified.
			if got := services.Last("").RequestURI; got != want || reply.Status != http.StatusOK && reply.Status != http.StatusNotFound {
				t.Errorf("%s arrived as %s, want %s; the reply is %d %s", prefix+sent, got, want, reply.Status, reply.Body)
			}
		}
	}
}

func TestThePathPicksTheServiceAndTheCredential(t *testing.T) {
	t.Parallel()
	achromat, aigent := testkit.NewServices(t, sandbox.Options{}), testkit.NewServices(t, sandbox.Options{})
	proxy := testkit.Start(t, achromat.Env().With("SIDESIGN_AIGENT_URL", aigent.URL)).WaitForState(chain.Confirmed)
	const feedItem = "/api/v1/feed/123e4567-e89b-42d3-a456-426614174000"
	for _, c := range []struct {
		request    string
		service    *testkit.Services
		path       string
		credential string
	}{
		{"POST /v0/tablet/next", aigent, pathNext, "bearer"},
		{"POST /aigent/v0/tablet/next", aigent, pathNext, "bearer"},
		{"TRACE /v0/tablet/next", aigent, pathNext, ""},
		{"POST /v0/tablet/next/other", aigent, pathNext + "/other", ""},
		{"GET /v0/index", aigent, "/v0/index", ""},
		{"GET /mcp", aigent, "/mcp", ""},
		{"GET /card.json", aigent, "/card.json", ""},
		{"GET /openapi.json", aigent, "/openapi.json", ""},
		{"GET /aigent", aigent, "/", ""},
		{"POST /aigent/api/v1/recall", aigent, pathRecall, ""},
		{"POST /achromat/v0/tablet/next", achromat, pathNext, ""},
		{"POST /achromat/mcp", achromat, "/mcp", ""},
		{"GET /aigentx", achromat, "/aigentx", ""},
		{"GET /skill.md", achromat, "/skill.md", ""},
		{"GET /api/v1/health", achromat, "/api/v1/health", ""},
		{"GET /api/v1/search", achromat, "/api/v1/search", ""},
		{"GET " + feedItem, achromat, feedItem, ""},
		{"POST /api/v1/health", achromat, "/api/v1/health", "signature"},
		{"GET /api/v1/feed/latest", achromat, "/api/v1/feed/latest", "signature"},
		{"DELETE /api/v2/new", achromat, "/api/v2/new", "signature"},
		{"POST /v0/../api/v1/recall", achromat, pathRecall, "signature"},
	} {
		method, target, _ := strings.Cut(c.request, " ")
		testkit.Do(t, method, proxy.URL+target, "", "X-Case", c.request)
		seen := c.service.Last(c.path)
		credential := ""
		if seen.Header.Get("Authorization") != "" {
			credential += "bearer"
		}
		if seen.Header.Get("Achromat-Signature") != "" {
			credential += "signature"
		}
		testkit.Equal(t, "request at "+c.path, seen.Header.Get("X-Case"), c.request)
		testkit.Equal(t, "credential of "+c.request, credential, c.credential)
	}
}

func TestABodyOf64KiBPassesAndOneByteMoreDoesNot(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	const head = "POST /api/v1/big HTTP/1.1\r\nHost: localhost\r\n"
	for _, size := range []int{0, 65536, 65537, 8 << 20} {
		body := strings.Repeat("x", size)
		chunks := "0\r\nX-Trailer: 1\r\n\r\n"
		if size > 0 {
			chunks = fmt.Sprintf("%x\r\n%s\r\n%s", size, body, chunks)
		}
		for _, framed := range []string{
			fmt.Sprintf("Content-Length: %d\r\n\r\n%s", size, body), "Transfer-Encoding: chunked\r\nTrailer: X-Trailer\r\n\r\n" + chunks,
		} {
			reply := testkit.Dial(t, proxy.URL).Send(head + framed).Reply()
			if size > 65536 {
				testkit.Equal(t, "source", reply.Want(413, "BODY_TOO_LARGE").Header.Get("Sidesign-Source"), "proxy")
				continue
			}
			reply.Want(404, "") // Signed well, for a route that there is not.
			seen := services.Last("/api/v1/big")
			if seen.Body != body || seen.Header.Get("Content-Length") != fmt.Sprint(size) || seen.TransferEncoding != nil || seen.Trailer != nil {
				t.Errorf("%d bytes arrived as %d, with %v %v", size, len(seen.Body), seen.Header, seen.TransferEncoding)
			}
		}
	}
	testkit.Equal(t, "requests forwarded", len(services.Seen("/api/v1/big")), 4)
}

func TestExpectContinueIsAnsweredHere(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	const head = "POST /api/v1/recall HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"
	conn := testkit.Dial(t, proxy.URL)
	conn.Send(fmt.Sprintf(head, len(testkit.BlockedCall))).Reply().Want(100, "")
	conn.Send(testkit.BlockedCall).Reply().OK()
	testkit.Equal(t, "Expect at the service", services.Last(pathRecall).Header.Get("Expect"), "")
	conn.Send(fmt.Sprintf(head, 65537)).Reply().Want(413, "BODY_TOO_LARGE")
}

func TestAnIncompleteBodyOrUnusableTargetIsNotForwarded(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	before := len(services.Seen(""))
	for _, request := range []string{
		"POST /api/v1/recall HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\nhalf",
		"POST /api/v1/recall HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
		"OPTIONS * HTTP/1.1\r\nHost: localhost\r\n\r\n",
	} {
		conn := testkit.Dial(t, proxy.URL).Send(request)
		_ = conn.Conn.(*net.TCPConn).CloseWrite()
		conn.Reply().Want(400, "SIDESIGN_BAD_REQUEST")
	}
	testkit.Equal(t, "requests at the service", len(services.Seen("")), before)
}

func TestOnlyEndToEndHeadersAndOurOwnCredentialReachTheService(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	testkit.Dial(t, proxy.URL).Send(strings.Join([]string{
		"GET /api/v1/agents/me HTTP/1.1", "Host: localhost", "X-Trace: a", "X-Trace: b", "Idempotency-Key: 1",
		"Authorization: Bearer own", "achromat-nonce: own", "Achromat-Signature: own", "Achromat-Other: own", "Sidesign-Token: own",
		"Connection: Upgrade, Achromat-Signature, X-Hop", "X-Hop: 1", "Upgrade: websocket", "TE: trailers", "Proxy-Authorization: own",
		"X-Forwarded-For: 10.1.2.3", "Forwarded: for=10.1.2.3", "X-Real-IP: 10.1.2.3", "", "",
	}, "\r\n")).Reply().OK()

	var got strings.Builder
	header := services.Last(pathMe).Header
	_ = header.WriteSubset(&got, map[string]bool{"Achromat-Agent-Key": true, "Achromat-Nonce": true, "Achromat-Signature": true, "Achromat-Timestamp": true})
	testkit.Equal(t, "other headers", got.String(), "Idempotency-Key: 1\r\nUser-Agent: sidesign/"+proxy.Status().Version+"\r\nX-Trace: a\r\nX-Trace: b\r\n")
	testkit.Equal(t, "nonces and signatures", len(header["Achromat-Nonce"])+len(header["Achromat-Signature"]), 2)
}

func TestAcceptEncodingIsNarrowedToGzip(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	for offered, want := range map[string]string{
		"br, GZIP;q=0.5, zstd": "gzip", "*": "gzip", "br": "", "identity": "", "gzip;q=0, *": "", "gzip ; q=0.0": "", "*;q=0": "",
	} {
		testkit.Do(t, "GET", proxy.URL+"/skill.md", "", "Accept-Encoding", offered).OK()
		testkit.Equal(t, offered, services.Last("/skill.md").Header.Get("Accept-Encoding"), want)
	}
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestARefusalThatWeReadStillReachesTheAgentByteForByte(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	const refusal = `{"success":false,"code":"AGENT_SIGNATURE_INVALID"}`
	for _, c := range []struct{ encoding, body string }{{"", refusal}, {"gzip", gzipped(refusal)}, {"", refusal + strings.Repeat(" ", 3<<20)}} {
		services.Handle(pathRecall, func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Content-Type"] = nil
			w.Header().Set("Content-Encoding", c.encoding)
			w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = io.WriteString(w, c.body)
		})
		reply := testkit.Do(t, "POST", proxy.URL+pathRecall, "{}", "Accept-Encoding", "gzip")
		if reply.Status != 401 || reply.Body != c.body || reply.Header.Get("Content-Encoding") != c.encoding ||
			len(reply.Header["Set-Cookie"]) != 2 || reply.Header["Content-Type"] != nil || reply.Header["Sidesign-Source"] != nil {
			t.Errorf("got %d with %d of %d bytes and %v", reply.Status, len(reply.Body), len(c.body), reply.Header)
		}
	}
	testkit.Equal(t, "requests", len(services.Seen(pathRecall)), 3)
	testkit.Contains(t, proxy.Metrics(), `sidesign_errors_total{code="AGENT_SIGNATURE_INVALID",service="achromat",source="service"} 2`)
}

func TestARedirectIsRelayedAndLeadsBackThroughTheProxy(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	for _, c := range [][3]string{
		{"/api/old", services.URL + "/api/new?a=1;b#c", "/api/new?a=1;b#c"},
		{"/api/old", services.URL + "//evil.example/x", "/evil.example/x"},
		{"/api/old", services.URL, "/"},
		{"/api/old", "/mcp", "/achromat/mcp"},
		{"/achromat/api/old", "/api/new", "/achromat/api/new"},
		{"/aigent/api/old", services.URL + "/v0/index", "/aigent/v0/index"},
		{"/api/old", "sibling", "sibling"},
		{"/api/old", "https://elsewhere.example/x", "https://elsewhere.example/x"},
	} {
		services.Handle("/api/old", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", c[1])
			w.WriteHeader(http.StatusTemporaryRedirect)
		})
		testkit.Equal(t, c[1], testkit.Do(t, "POST", proxy.URL+c[0], "{}").Want(307, "").Header.Get("Location"), c[2])
		testkit.Equal(t, "last request", services.Last("").URL.Path, "/api/old")
	}
}

func TestAStreamIsRelayedAsItComesAndACutOneNeverLooksComplete(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	for _, c := range [][2]string{
		{"/api/v1/other", "{}"}, {"/mcp", `{"id":1,"method":"ping"}`}, {"/mcp", `{"id":1,"method":"tools/list"}`},
	} {
		events := make(chan string)
		services.Handle(c[0], func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_ = http.NewResponseController(w).Flush()
			for event := range events {
				_, _ = io.WriteString(w, event)
				_ = http.NewResponseController(w).Flush()
			}
			panic(http.ErrAbortHandler)
		})
		resp, err := http.Post(proxy.URL+c[0], "application/json", strings.NewReader(c[1]))
		if err != nil {
			t.Fatal(err)
		}
		reader := bufio.NewReader(resp.Body)
		for _, event := range []string{"data: {}\n\n", ": ping\n", "data: [2]\n\n"} {
			events <- event
			got := make([]byte, len(event))
			_, _ = io.ReadFull(reader, got)
			testkit.Equal(t, "event", string(got), event)
		}
		close(events)
		if _, err := io.ReadAll(reader); err == nil {
			t.Errorf("the cut reply to %s ended cleanly", c[1])
		}
		_ = resp.Body.Close()
	}
}

func TestFailuresSayWhetherTheRequestMayHaveRun(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, services := sidecar(t, "SIDESIGN_UPSTREAM_TIMEOUT", "1s", "SIDESIGN_AIGENT_URL", "http://127.0.0.1:1")
	services.Handle("/api/lost", services.LoseReply())
	services.Handle("/api/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	for _, c := range []struct {
		method, path string
		status       int
		code         string
		retryable    bool
	}{
		{"POST", "/v0/other", 502, "SIDESIGN_UPSTREAM_UNREACHABLE", true},
		{"POST", "/api/lost", 502, "SIDESIGN_UPSTREAM_INTERRUPTED", false},
		{"GET", "/api/lost", 502, "SIDESIGN_UPSTREAM_INTERRUPTED", true},
		{"POST", "/api/slow", 504, "SIDESIGN_UPSTREAM_TIMEOUT", false},
	} {
		reply := testkit.Do(t, c.method, proxy.URL+c.path+"?private=1", "").Want(c.status, c.code)
		testkit.Equal(t, c.method+" "+c.path+" retryable", reply.Retryable, c.retryable)
		testkit.Contains(t, reply.Body, `"success":false`)
		testkit.Lacks(t, reply.Body+proxy.Logs(), "private=")
	}
}

func TestTheServicesAreReachedOverVerifiedTLSAndHTTP2(t *testing.T) {
	t.Parallel()
	services := testkit.NewTLSServices(t, sandbox.Options{})
	proxy := testkit.Start(t, services.Env())
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).OK()
	testkit.Do(t, "POST", proxy.URL+pathNext, "").OK()
	for _, seen := range services.Seen("") {
		testkit.Equal(t, "protocol of "+seen.URL.Path, seen.Proto, "HTTP/2.0")
	}
	testkit.Equal(t, "length of an empty POST", services.Last(pathNext).Header.Get("Content-Length"), "0")

	distrustful := testkit.Start(t, services.Env().With("SSL_CERT_FILE", ""))
	testkit.Contains(t, testkit.Do(t, "GET", distrustful.URL+pathMe, "").Want(502, "SIDESIGN_UPSTREAM_UNREACHABLE").Error, "certificate")
}

func TestOneLowerCaseHostIsSentAndSigned(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	proxy := testkit.Start(t, services.Env().With("SIDESIGN_ACHROMAT_URL", strings.Replace(services.URL, "127.0.0.1", "LocalHost", 1)+"/"))
	testkit.Do(t, "GET", proxy.URL+pathMe, "").OK()
	testkit.Equal(t, "host", services.Last(pathMe).Host, strings.Replace(services.URL, "http://127.0.0.1", "localhost", 1))
}

func TestAUnixSocketServesAndIsTakenOverOnlyFromTheDead(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "sock") // A test's own directory is too long for a socket's path.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "proxy")
	env := testkit.Env{"SIDESIGN_LISTEN": "unix:" + socket, "SIDESIGN_ADMIN_LISTEN": "unix:" + socket + "-admin"}
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }}

	testkit.Start(t, env, "--sandbox").Kill()
	proxy := testkit.Start(t, env, "--sandbox")
	testkit.Contains(t, testkit.Run(t, env, "--sandbox").Logs(), "SIDESIGN_LISTEN", "in use")
	testkit.DoVia(t, transport, "GET", "http://any-name"+pathMe, "").OK()
	testkit.Equal(t, "exit code of status", testkit.Run(t, env, "status", "--wait", "1m").Wait(), 0)
	testkit.Equal(t, "mode", modeOf(t, socket), 0o660)
	testkit.Equal(t, "exit code", proxy.Stop(), 0)
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}

func modeOf(t *testing.T, path string) os.FileMode {
	t.Helper()
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	return info.Mode().Perm()
}
