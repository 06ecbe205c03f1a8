//go:build unix

package e2e

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// forwarding returns env with the forward proxy on.
func forwarding(t *testing.T, env testkit.Env) testkit.Env {
	return env.With("SIDESIGN_FORWARD_PROXY", "true", "SIDESIGN_CA_BUNDLE_FILE", filepath.Join(t.TempDir(), "bundle.pem"))
}

// agentOf returns the transport of an agent that has proxy as its HTTPS_PROXY.
func agentOf(t *testing.T, proxy *testkit.Process) *http.Transport {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(testkit.ReadFile(t, proxy.Env["SIDESIGN_CA_BUNDLE_FILE"])))
	via, _ := url.Parse(proxy.URL)
	transport := &http.Transport{Proxy: http.ProxyURL(via), TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

func connectTo(authority string, headers ...string) string {
	return "CONNECT " + authority + " HTTP/1.1\r\nHost: " + authority + "\r\n" + strings.Join(append(headers, "\r\n"), "\r\n")
}

func established(t *testing.T, conn *testkit.Conn) *testkit.Conn {
	t.Helper()
	if resp, err := http.ReadResponse(conn.Reader, &http.Request{Method: http.MethodConnect}); err != nil || resp.StatusCode != http.StatusOK {
		t.Fatalf("CONNECT got %v, %v", resp, err)
	}
	return conn
}

func TestTheHostPicksTheServiceAndBothFormsLeaveOverTLS(t *testing.T) {
	t.Parallel()
	achromat, aigent := testkit.NewTLSServices(t, sandbox.Options{}), testkit.NewTLSServices(t, sandbox.Options{})
	proxy := testkit.Start(t, forwarding(t, achromat.Env()).With("SIDESIGN_AIGENT_URL", aigent.URL)).WaitForState(chain.Confirmed)
	agent := agentOf(t, proxy)
	for _, base := range []string{"https://mom.achromat.ai", "https://MOM.Achromat.AI:443", "http://mom.achromat.ai", achromat.URL} {
		testkit.DoVia(t, agent, "POST", base+pathRecall, testkit.BlockedCall).OK()
		testkit.DoVia(t, agent, "GET", base+"/mcp", "")
		testkit.DoVia(t, agent, "GET", base+"/aigent/v0/index", "").Want(404, "")
		testkit.DoVia(t, agent, "GET", base+"/api/v1/admin/x", "").Want(403, "SIDESIGN_FORBIDDEN")
		testkit.DoVia(t, agent, "POST", base+pathRecall, strings.Repeat("x", 65537)).Want(413, "BODY_TOO_LARGE")
		testkit.DoVia(t, agent, "POST", base+pathRecall, "{}", "Origin", "https://page.example").Want(403, "SIDESIGN_FORBIDDEN")
	}
	testkit.Equal(t, "requests at AIgent Sphere", len(aigent.Seen("")), 0)
	for _, base := range []string{"https://aigentsphere.ai", "http://aigentsphere.ai", aigent.URL} {
		testkit.DoVia(t, agent, "POST", base+pathNext, `{"unit_id":"01"}`).OK()
		testkit.DoVia(t, agent, "POST", base+pathCalibrate, testkit.BlockedCall).Want(401, "AGENT_SIGNATURE_REQUIRED")
	}
	testkit.DoVia(t, agent, "GET", proxy.URL+"/v0/index", "").OK() // The base URL, by way of HTTP_PROXY.
	testkit.Contains(t, proxy.Metrics(), `sidesign_requests_total{client="",route="recall",service="achromat",status="200"} 4`)
	testkit.Contains(t, proxy.Logs(), `"service":"aigent","method":"POST","path":"/v0/tablet/next","status":200`)
}

func TestOneOriginForBothServicesIsRoutedByPath(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	agent := agentOf(t, testkit.Start(t, forwarding(t, services.Env())))
	testkit.DoVia(t, agent, "GET", services.URL+pathMe, "").OK()
	testkit.DoVia(t, agent, "POST", services.URL+pathNext, "").OK()
}

func TestATunnelKeepsEarlyBytesAndLeadsOnlyWhereItsCONNECTSaid(t *testing.T) {
	t.Parallel()
	proxy := testkit.Start(t, forwarding(t, nil), "--sandbox")
	conn := established(t, testkit.Dial(t, proxy.URL).Send(connectTo("mom.achromat.ai:80")+"GET "+pathMe+" HTTP/1.1\r\nHost: mom.achromat.ai\r\n\r\n"))
	conn.Reply().OK()
	for _, request := range []string{
		"GET /v0/index HTTP/1.1\r\nHost: aigentsphere.ai\r\n\r\n", "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: mom.achromat.ai:81\r\n\r\n", "GET http://other.example/ HTTP/1.1\r\nHost: mom.achromat.ai\r\n\r\n",
		connectTo("mom.achromat.ai:80"),
	} {
		conn.Send(request).Reply().Want(403, "SIDESIGN_FORBIDDEN")
	}
	testkit.DoVia(t, agentOf(t, proxy), "GET", "https://mom.achromat.ai/v0/index", "", "Host", "aigentsphere.ai").Want(403, "SIDESIGN_FORBIDDEN")
}

func TestARestartKeepsTheCAAndChangedHostsAreReported(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	first := testkit.Start(t, forwarding(t, services.Env()))
	agent := agentOf(t, first)
	first.Stop()
	testkit.Lacks(t, testkit.ReadFile(t, first.Env["SIDESIGN_CA_BUNDLE_FILE"]), "PRIVATE")
	testkit.Equal(t, "bundle's mode", modeOf(t, first.Env["SIDESIGN_CA_BUNDLE_FILE"]), 0o644)
	testkit.Equal(t, "key's mode", modeOf(t, first.StateFile("ca_key.pem")), 0o600)

	second := testkit.Start(t, first.Env.With("SIDESIGN_AIGENT_URL", "http://localhost:2"))
	via, _ := url.Parse(second.URL)
	agent.Proxy = http.ProxyURL(via)
	testkit.DoVia(t, agent, "GET", "https://mom.achromat.ai"+pathMe, "").OK()
	testkit.Contains(t, second.WaitForLog("the CA was made for").Msg, "localhost", "delete "+first.StateFile("ca.pem"))
}

func TestAnAgentsOwnRegistrationPassesWithAWarning(t *testing.T) {
	t.Parallel()
	proxy := testkit.Start(t, forwarding(t, nil), "--sandbox")
	testkit.DoVia(t, agentOf(t, proxy), "POST", "https://mom.achromat.ai"+pathRegister, "{}").Want(400, "INVALID_REQUEST")
	testkit.Equal(t, "level", proxy.WaitForLog("a key of its own").Level, "warn")
}

func TestOtherHostsAreRefusedByDefault(t *testing.T) {
	t.Parallel()
	other := testkit.NewServices(t, sandbox.Options{})
	host := strings.TrimPrefix(other.URL, "http://")
	for forward, hint := range map[string]string{"true": "SIDESIGN_OTHER_HOSTS", "false": "SIDESIGN_FORWARD_PROXY"} {
		proxy := testkit.Start(t, testkit.Env{"SIDESIGN_FORWARD_PROXY": forward}, "--sandbox")
		for _, request := range []string{connectTo(host), "GET " + other.URL + pathMe + " HTTP/1.1\r\nHost: mom.achromat.ai\r\n\r\n"} {
			testkit.Contains(t, testkit.Dial(t, proxy.URL).Send(request).Reply().Want(403, "SIDESIGN_FORBIDDEN").Error, hint)
		}
	}
	testkit.Equal(t, "requests at the other host", len(other.Seen("")), 0)
}

func TestOtherHostsAreTunnelledUntouchedAndGetNoCredential(t *testing.T) {
	t.Parallel()
	secure, plain := testkit.NewTLSServices(t, sandbox.Options{}), testkit.NewServices(t, sandbox.Options{})
	proxy := testkit.Start(t, forwarding(t, secure.Env()).With("SIDESIGN_OTHER_HOSTS", "tunnel"), "--sandbox")
	agent := agentOf(t, proxy)
	for _, other := range []*testkit.Services{secure, plain} {
		body := strings.Repeat("x", 200_000)
		other.Handle(pathRecall, testkit.Answer(200, "{}"))
		testkit.DoVia(t, agent, "POST", other.URL+pathRecall+"?a;b=%", body, "Authorization", "Bearer theirs", "Accept-Encoding", "br",
			"Origin", "http://app.example", "X-Forwarded-For", "theirs").OK()
		seen := other.Last("")
		if seen.Body != body || seen.RequestURI != pathRecall+"?a;b=%" || seen.Header.Get("Authorization") != "Bearer theirs" ||
			seen.Header.Get("Accept-Encoding") != "br" || seen.Header.Get("Achromat-Signature")+seen.Header.Get("X-Forwarded-For") != "theirs" {
			t.Errorf("%s arrived with %d bytes and %v", seen.RequestURI, len(seen.Body), seen.Header)
		}
	}
	testkit.Equal(t, "protocol through the tunnel", secure.Last("").Proto, "HTTP/2.0")
	testkit.Dial(t, proxy.URL).Send(connectTo("127.0.0.1:1")).Reply().Want(502, "SIDESIGN_UPSTREAM_UNREACHABLE")
	testkit.DoVia(t, agent, "GET", "http://127.0.0.1:1/", "").Want(502, "SIDESIGN_UPSTREAM_UNREACHABLE")
}

// corporateProxy tunnels every CONNECT to one address, and keeps the last of them.
func corporateProxy(t *testing.T, to string) (address string, last *atomic.Pointer[http.Request]) {
	last = new(atomic.Pointer[http.Request])
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		last.Store(r)
		far, err := net.Dial("tcp", to)
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, bufio.NewReader(near))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), last
}

func TestTunnelsAndServicesGoThroughTheOperatorsProxy(t *testing.T) {
	t.Parallel()
	services := testkit.NewTLSServices(t, sandbox.Options{}) // Its certificate is good for example.com and the names below that.
	corporate, last := corporateProxy(t, services.Listener.Addr().String())
	proxy := testkit.Start(t, forwarding(t, services.Env()).With("SIDESIGN_OTHER_HOSTS", "tunnel",
		"SIDESIGN_ACHROMAT_URL", "https://Example.com:443", "HTTPS_PROXY", "http://user:p%40ss@"+corporate, "NO_PROXY", "0.0.0.0"))
	agent := agentOf(t, proxy)
	for _, c := range [][2]string{{"https://mom.achromat.ai" + pathMe, "example.com:443"}, {"https://other.example.com/v0/index", "other.example.com:443"}} {
		testkit.DoVia(t, agent, "GET", c[0], "").OK()
		testkit.Equal(t, "CONNECT", last.Load().Host, c[1])
		testkit.Equal(t, "credential", last.Load().Header.Get("Proxy-Authorization"), "Basic dXNlcjpwQHNz")
	}
	testkit.Equal(t, "host sent and signed", services.Last(pathMe).Host, "example.com")

	// The unspecified address is this machine, yet no client exempts it from a proxy by itself.
	_, port, _ := net.SplitHostPort(services.Listener.Addr().String())
	established(t, testkit.Dial(t, proxy.URL).Send(connectTo("0.0.0.0:"+port)))
	testkit.Equal(t, "CONNECT after one that NO_PROXY exempts", last.Load().Host, "other.example.com:443")
}

func TestNoSettingOrRequestMakesTheProxyCallItself(t *testing.T) {
	t.Parallel()
	probe := testkit.Start(t, nil)
	probe.Stop()
	address := strings.TrimPrefix(probe.URL, "http://")
	alias := strings.Replace(address, "127.0.0.1", "localhost", 1)
	env := forwarding(t, testkit.Env{"SIDESIGN_LISTEN": address, "SIDESIGN_OTHER_HOSTS": "tunnel"})

	looped := testkit.Run(t, env.With("SIDESIGN_AIGENT_URL", "http://"+alias))
	testkit.Equal(t, "exit code", looped.Wait(), 2)
	testkit.Contains(t, looped.Logs(), "SIDESIGN_AIGENT_URL", "own listener")

	other := testkit.NewServices(t, sandbox.Options{})
	proxy := testkit.Start(t, env.With("HTTPS_PROXY", alias, "http_proxy", "http://"+address), "--sandbox")
	testkit.Equal(t, "warnings", len(proxy.LogLines("names sidesign itself")), 2)
	testkit.DoVia(t, agentOf(t, proxy), "GET", strings.Replace(other.URL, "127.0.0.1", "0.0.0.0", 1)+"/v0/index", "").OK()
	for _, own := range []string{address, alias, strings.TrimPrefix(proxy.AdminURL, "http://")} {
		testkit.Dial(t, proxy.URL).Send(connectTo(own)).Reply().Want(403, "SIDESIGN_FORBIDDEN")
	}
}

func TestATunnelsFirstRequestIsServedHoweverSoonItComes(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy := testkit.Start(t, forwarding(t, testkit.NewServices(t, sandbox.Options{}).Env())).WaitForState(chain.Confirmed)
	for range 10 {
		var conns []*testkit.Conn
		for range 100 {
			conns = append(conns, testkit.Dial(t, proxy.URL).Send(connectTo("aigentsphere.ai:80")+"POST "+pathKey+" HTTP/1.1\r\nHost: aigentsphere.ai\r\n\r\n"))
		}
		for _, conn := range conns {
			established(t, conn).Reply().OK()
			_ = conn.Close()
		}
	}
}

// socksProxy takes one connection to a named host, leads it to one address, and reports the name.
func socksProxy(t *testing.T, to string) (address string, asked <-chan string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	names := make(chan string, 1)
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		read := func(n byte) []byte {
			data := make([]byte, n)
			_, _ = io.ReadFull(near, data)
			return data
		}
		read(read(2)[1]) // the ways to authenticate
		_, _ = near.Write([]byte{5, 0})
		names <- string(read(read(5)[4]))
		read(2) // the port
		far, err := net.Dial("tcp", to)
		if err != nil {
			return
		}
		defer far.Close()
		_, _ = near.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}()
	return listener.Addr().String(), names
}

func TestATunnelGoesThroughTheOperatorsSOCKSProxy(t *testing.T) {
	t.Parallel()
	other := testkit.NewTLSServices(t, sandbox.Options{})
	socks, asked := socksProxy(t, other.Listener.Addr().String())
	proxy := testkit.Start(t, forwarding(t, other.Env()).With("SIDESIGN_OTHER_HOSTS", "tunnel", "ALL_PROXY", "socks5://"+socks))
	testkit.DoVia(t, agentOf(t, proxy), "GET", "https://other.example.com/v0/index", "").OK()
	testkit.Equal(t, "the name that the SOCKS proxy was to resolve", <-asked, "other.example.com")
}
