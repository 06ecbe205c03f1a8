package proxy_test

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"sidesign/internal/achromat"
	"sidesign/internal/chain"
	"sidesign/internal/observe/traffic"
	"sidesign/internal/screen"
	"sidesign/internal/testkit"
	"sidesign/proxy"
)

// A directory is an [proxy.Authenticator] whose answers a test can change. It
// knows a certificate by its DNS name.
type directory struct {
	mu      sync.Mutex
	answers map[string]answer
	asked   map[string]int
}

type answer struct {
	name  string
	rules chain.Rules
	err   error
}

var (
	expired   = answer{err: chain.Unauthenticated("the token has expired", "")}
	undecided = answer{err: chain.NotReady("the issuer is unreachable", "", time.Second)}
)

func (d *directory) set(key string, a answer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.answers[key], d.asked[key] = a, 0
}

func (d *directory) timesAsked(key string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.asked[key]
}

func (d *directory) Authenticate(_ context.Context, credential chain.Credential) (chain.Principal, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := credential.Token
	if credential.Certificate != nil {
		key = credential.Certificate.DNSNames[0]
	}
	d.asked[key]++
	a, known := d.answers[key]
	if !known {
		return chain.Principal{}, errors.New("unknown")
	}
	return chain.Principal{IsClient: true, Name: a.name, Rules: a.rules, Credential: credential}, a.err
}

func (d *directory) Recognises(token string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, known := d.answers[token]
	return known
}

// namer is a service that answers with its caller's name. For a recall it promises
// more than that, and never sends it.
type namer struct{}

func (namer) Handle(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
	reply := chain.OwnReply(chain.FromProxy, []byte(req.Principal.Name))
	reply.Header.Set("Asked-For", req.Host)
	if req.URL.Path == "/api/v1/recall" {
		rest, w := io.Pipe()
		context.AfterFunc(ctx, func() { _ = w.CloseWithError(ctx.Err()) })
		reply.Body, reply.ContentLength = io.NopCloser(io.MultiReader(reply.Body, rest)), 100
		reply.Header.Set("Content-Length", "100")
	}
	return reply, nil
}

// A fixture is a TLS listener that takes client certificates, and is a forward proxy.
type fixture struct {
	*directory
	t           *testing.T
	addr        string
	certificate tls.Certificate // for both ends, and its own root
	roots       *x509.CertPool
}

func start(t *testing.T) *fixture {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"pod.test", "toy.test"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	leaf, err := x509.ParseCertificate(der)
	must(t, err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	f := &fixture{
		t: t, addr: l.Addr().String(), roots: x509.NewCertPool(), certificate: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private},
		directory: &directory{asked: map[string]int{}, answers: map[string]answer{
			"ann-token": {name: "ann"}, "pod.test": {name: "pod"}, "old": expired, "new": undecided,
		}},
	}
	f.roots.AddCert(leaf)

	metrics := prometheus.NewRegistry()
	server := proxy.New(l, proxy.Options{
		Services: chain.List{{
			Name: "achromat", Hosts: []string{"toy.test"}, Transport: namer{}, Permit: func(req *chain.Request) error { return req.Principal.Require(achromat.MayRecall) },
			Route: func(string, *url.URL) chain.Route { return chain.Route{Kind: achromat.Recall} },
		}},
		Chain: chain.Chain(), Clients: f.directory,
		TLS:       &tls.Config{Certificates: []tls.Certificate{f.certificate}, ClientCAs: f.roots, ClientAuth: tls.VerifyClientCertIfGiven},
		Intercept: func(string) (*tls.Certificate, error) { return &f.certificate, nil },
		Tunnel:    &http.Transport{Proxy: func(*http.Request) (*url.URL, error) { return nil, nil }, DialContext: new(net.Dialer).DialContext},
		Recorder:  traffic.New(new(screen.Screen), zap.NewNop(), metrics), Log: zap.NewNop(), Metrics: metrics,
	})
	go func() { _ = server.Serve() }()
	t.Cleanup(func() { _ = server.Drain(t.Context()) })
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) secure(c *testkit.Conn, certificates ...tls.Certificate) *testkit.Conn {
	c.Conn = tls.Client(c.Conn, &tls.Config{RootCAs: f.roots, ServerName: "toy.test", Certificates: certificates})
	c.Reader = bufio.NewReader(c.Conn)
	return c
}

func (f *fixture) dial(certificates ...tls.Certificate) *testkit.Conn {
	return f.secure(testkit.Dial(f.t, f.addr), certificates...)
}

// begin sends a request, and reads no more than the head of its 200.
func (f *fixture) begin(c *testkit.Conn, request string) *testkit.Conn {
	f.t.Helper()
	method, _, _ := strings.Cut(request, " ")
	resp, err := http.ReadResponse(c.Send(request).Reader, &http.Request{Method: method}) //nolint:bodyclose // The caller reads on.
	must(f.t, err)
	testkit.Equal(f.t, "status", resp.StatusCode, http.StatusOK)
	return c
}

func request(method, target string, tokens ...string) string {
	head := fmt.Sprintf("%s %s HTTP/1.1\r\nHost: toy.test\r\n", method, target)
	for _, token := range tokens {
		head += "Authorization: Bearer " + token + "\r\n"
	}
	return head + "\r\n"
}

func TestACertificateAdmitsWhereNoTokenDoes(t *testing.T) {
	t.Parallel()
	f := start(t)
	tunnel := f.secure(f.begin(f.dial(f.certificate), request("CONNECT", "toy.test:443")))
	for _, c := range []*testkit.Conn{f.dial(f.certificate), tunnel} {
		for token, name := range map[string]string{"": "pod", "placeholder": "pod", "old": "pod", "ann-token": "ann"} {
			testkit.Equal(t, "the caller with token "+token, c.Send(request("GET", "/", token)).Reply().OK().Body, name)
		}
		c.Send(request("GET", "/", "new")).Reply().Want(503, "SIDESIGN_NOT_READY")
	}
	f.dial().Send(request("GET", "/")).Reply().Want(401, "SIDESIGN_UNAUTHENTICATED")
	f.set("pod.test", expired)
	tunnel.Send(request("GET", "/")).Reply().Want(407, "SIDESIGN_UNAUTHENTICATED")
}

func TestACallerLearnsWhyItsTokenFailed(t *testing.T) {
	t.Parallel()
	c := start(t).dial()
	testkit.Contains(t, c.Send(request("GET", "/", "unknown", "old")).Reply().Want(401, "SIDESIGN_UNAUTHENTICATED").Error, "has expired")
	testkit.Contains(t, c.Send(request("GET", "/", "old", "new")).Reply().Want(503, "SIDESIGN_NOT_READY").Error, "unreachable")
	c.Send(request("GET", "/", "new", "ann-token")).Reply().OK()
}

func TestPlainHTTPToATLSListenerIsToldSo(t *testing.T) {
	t.Parallel()
	reply := testkit.Dial(t, start(t).addr).Send(request("GET", "/")).Reply()
	testkit.Contains(t, reply.Want(400, "SIDESIGN_BAD_REQUEST").Error, "https://")
}

func TestWhatIsRunningEndsWithTheRightToIt(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(other.Close)
	reply, stream, tunnel := request("POST", "/api/v1/recall"), request("GET", other.URL), request("CONNECT", other.Listener.Addr().String())
	for name, c := range map[string]struct {
		becomes answer
		running []string
	}{
		"an expired credential": {expired, []string{reply, stream, tunnel}},
		"a removed one":         {answer{err: errors.New("unknown")}, []string{reply, stream, tunnel}},
		"another name":          {answer{name: "bob"}, []string{reply, stream, tunnel}},
		"a narrower rule":       {answer{name: "pod", rules: chain.Rules{Allow: []chain.Permission{achromat.MayCalibrate}}}, []string{reply}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t)
			var conns []*testkit.Conn
			for _, request := range c.running {
				conns = append(conns, f.begin(f.dial(f.certificate), request))
			}
			f.set("pod.test", c.becomes)
			for i, conn := range conns {
				if _, err := io.ReadAll(conn.Reader); os.IsTimeout(err) {
					t.Errorf("%q ran on", c.running[i])
				}
			}
		})
	}
}

func TestAnIssuersOutageEndsNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for seconds, which -short leaves out")
	}
	t.Parallel()
	f, other := start(t), httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	tunnel := f.begin(f.dial(), request("CONNECT", other.Listener.Addr().String(), "ann-token"))
	f.set("ann-token", undecided)
	testkit.Eventually(t, "a second check", func() bool { return f.timesAsked("ann-token") >= 2 })
	tunnel.Send(request("GET", "/")).Reply().Want(404, "")
}

func TestNoTokenOfOursReachesAnotherHostValidOrNot(t *testing.T) {
	t.Parallel()
	f := start(t)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, strings.Join(r.Header["Authorization"], ","))
	}))
	defer other.Close()
	reply := f.dial().Send(request("GET", other.URL, "ann-token", "old", "new", "theirs")).Reply()
	testkit.Equal(t, "what the other host got", reply.OK().Body, "Bearer theirs")
	testkit.Equal(t, "times that its own token was verified", f.timesAsked("theirs"), 0)
}

func TestARelayCanNameOnlyOneOfTheServicesOwnHosts(t *testing.T) {
	t.Parallel()
	c := start(t).dial()
	for host, want := range map[string]string{"toy.test": "toy.test", "other.test": "", "toy.test:1": ""} {
		reply := c.Send("GET / HTTP/1.1\r\nHost: signer\r\nSidesign-Token: ann-token\r\nSidesign-Host: " + host + "\r\n\r\n").Reply().OK()
		testkit.Equal(t, "the host for "+host, reply.Header.Get("Asked-For"), want)
	}
}
