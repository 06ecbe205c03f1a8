//go:build unix

package e2e

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/keys/ca"
	"sidesign/internal/keys/state"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// sharedSigner starts a proxy with the clients ann and bob, and returns their tokens too.
func sharedSigner(t *testing.T, settings ...string) (proxy *testkit.Process, services *testkit.Services, ann, bob string) {
	t.Helper()
	services = testkit.NewServices(t, sandbox.Options{})
	env := forwarding(t, services.Env()).With("SIDESIGN_CLIENTS_FILE", filepath.Join(t.TempDir(), "clients")).With(settings...)
	add := func(name string) string {
		return strings.TrimSuffix(testkit.Run(t, env, "client", "add", name).Stdout(), "\n")
	}
	ann, bob = add("ann"), add("bob")
	return testkit.Start(t, env).WaitForState(chain.Confirmed), services, ann, bob
}

func basicAuth(token string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte("any-name:"+token))
}

func TestAnyValidTokenAdmitsAndNoneGoesFurther(t *testing.T) {
	t.Parallel()
	proxy, services, ann, _ := sharedSigner(t)
	testkit.Equal(t, "list", testkit.Run(t, proxy.Env, "client", "list").Stdout(), "ann\nbob\n")
	for _, headers := range [][]string{
		{"Authorization", "Bearer " + ann}, {"Authorization", "bearer  " + ann}, {"Authorization", basicAuth(ann)},
		{"Proxy-Authorization", basicAuth(ann)}, {"Proxy-Authorization", "Bearer " + ann},
		{"Sidesign-Token", ann, "Authorization", "Bearer stale", "Host", "signer.cluster.local"},
	} {
		testkit.Do(t, "GET", proxy.URL+pathMe, "", headers...).OK()
	}
	for _, headers := range [][]string{nil, {"Authorization", "Bearer "}, {"Authorization", ann}, {"Sidesign-Token", ann + "x"}} {
		for _, path := range []string{pathMe, "/api/v1/health", "/v0/index"} {
			reply := testkit.Do(t, "GET", proxy.URL+path, "", headers...).Want(401, "SIDESIGN_UNAUTHENTICATED")
			testkit.Contains(t, reply.Header.Get("WWW-Authenticate"), "Basic")
		}
	}

	var minted struct{ Key string }
	testkit.Do(t, "POST", proxy.URL+pathKey, "", "Sidesign-Token", ann).OK().Decode(&minted)
	testkit.Do(t, "POST", proxy.URL+pathNext, "", "Authorization", "Bearer "+minted.Key).OK()
	testkit.Do(t, "POST", proxy.URL+"/mcp", `{"id":1,"method":"tools/call","params":{"name":"find_lesson","arguments":{"key":"`+minted.Key+`"}}}`, "Sidesign-Token", ann)
	testkit.Contains(t, services.Last("/mcp").Body, `"key":"sidesign-placeholder"`)

	everything := testkit.ReadFile(t, proxy.Env["SIDESIGN_CLIENTS_FILE"]) + proxy.Logs() + proxy.Metrics()
	for _, seen := range services.Seen("") {
		everything += fmt.Sprint(seen.Header, seen.Body)
	}
	testkit.Lacks(t, everything, ann, basicAuth(ann))
}

func TestAForwardProxyClientNeedsATokenToo(t *testing.T) {
	t.Parallel()
	proxy, _, ann, _ := sharedSigner(t, "SIDESIGN_OTHER_HOSTS", "tunnel")
	for _, request := range []string{connectTo("mom.achromat.ai:443"), connectTo("127.0.0.1:1"), "GET http://mom.achromat.ai/ HTTP/1.1\r\nHost: x\r\n\r\n"} {
		reply := testkit.Dial(t, proxy.URL).Send(request).Reply().Want(407, "SIDESIGN_UNAUTHENTICATED")
		testkit.Contains(t, reply.Header.Get("Proxy-Authenticate"), "Basic")
	}
	agent, other := agentOf(t, proxy), testkit.NewServices(t, sandbox.Options{})
	via, _ := url.Parse(strings.Replace(proxy.URL, "//", "//ann:"+ann+"@", 1))
	agent.Proxy = http.ProxyURL(via)
	testkit.DoVia(t, agent, "GET", "https://mom.achromat.ai"+pathMe, "").OK()
	testkit.DoVia(t, agent, "GET", other.URL+"/v0/index", "", "Authorization", "Bearer "+ann, "Sidesign-Token", ann).OK()
	testkit.Lacks(t, fmt.Sprint(other.Last("").Header), ann, "Authorization")
}

func TestARemovedClientLosesItsOpenConnectionsToo(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, services, ann, bob := sharedSigner(t, "SIDESIGN_OTHER_HOSTS", "tunnel")
	services.Handle("/mcp", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	token, other := "Sidesign-Token: "+ann, testkit.NewServices(t, sandbox.Options{})
	directly, inside := "GET "+pathMe+" HTTP/1.1\r\nHost: x\r\n"+token+"\r\n\r\n", "GET "+pathMe+" HTTP/1.1\r\nHost: mom.achromat.ai\r\n\r\n"
	direct := testkit.Dial(t, proxy.URL)
	intercepted := established(t, testkit.Dial(t, proxy.URL).Send(connectTo("mom.achromat.ai:80", token)))
	tunnelled := established(t, testkit.Dial(t, proxy.URL).Send(connectTo(other.Listener.Addr().String(), token)))
	stream := established(t, testkit.Dial(t, proxy.URL).Send("GET /mcp HTTP/1.1\r\nHost: x\r\n"+token+"\r\n\r\n"))
	direct.Send(directly).Reply().OK()
	intercepted.Send(inside).Reply().OK()

	testkit.Equal(t, "exit code", testkit.Run(t, proxy.Env, "client", "remove", "ann").Wait(), 0)
	proxy.WaitForLog("reloaded")
	direct.Send(directly).Reply().Want(401, "SIDESIGN_UNAUTHENTICATED")
	intercepted.Send(inside).Reply().Want(407, "SIDESIGN_UNAUTHENTICATED")
	for _, conn := range []*testkit.Conn{tunnelled, stream} {
		if _, err := io.ReadAll(conn.Reader); os.IsTimeout(err) {
			t.Error("a tunnel or stream outlived its client")
		}
	}
	testkit.Do(t, "GET", proxy.URL+pathMe, "", "Sidesign-Token", bob).OK()
}

func TestABadClientsFileKeepsTheOldClientsAndAnEmptyOneAdmitsNobody(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, _, ann, _ := sharedSigner(t)
	file := proxy.Env["SIDESIGN_CLIENTS_FILE"]
	testkit.WriteFile(t, file, "ann "+ann+"\n")
	testkit.Contains(t, proxy.WaitForLog("keeping what was loaded").Error, file, "line 1")
	testkit.Contains(t, testkit.Run(t, adminOf(proxy), "status").Stdout(), "not reloaded", "line 1")
	testkit.Lacks(t, proxy.Logs(), ann)
	testkit.Do(t, "GET", proxy.URL+pathMe, "", "Sidesign-Token", ann).OK()

	testkit.WriteFile(t, file, "")
	proxy.WaitForLog("reloaded")
	for _, token := range []string{ann, ""} {
		testkit.Do(t, "GET", proxy.URL+pathMe, "", "Sidesign-Token", token).Want(401, "SIDESIGN_UNAUTHENTICATED")
	}
}

func TestSIGHUPReloadsFilesThatLookUnchanged(t *testing.T) {
	t.Parallel()
	proxy, _, _, _ := sharedSigner(t)
	proxy.Signal(syscall.SIGHUP)
	testkit.Eventually(t, "clients and both keys to reload", func() bool { return len(proxy.LogLines("reloaded")) == 3 })
	testkit.Equal(t, "state", proxy.Status().Achromat.State, chain.Confirmed)
}

func TestClientsReachOnlyTheEverydayRoutes(t *testing.T) {
	t.Parallel()
	proxy, _, ann, _ := sharedSigner(t, "SIDESIGN_ALLOWED_PATHS", "/api/v2/extra")
	for target, refused := range map[string]bool{
		pathRecall: false, pathCalibrate: false, "//api/v1/./agents/%6de": false, "/api/v1/health": false, "/api/v1/feed": false, "/api/v1/search?q=x": false,
		"/api/v1/feed/123e4567-e89b-42d3-a456-426614174000": false, "/skill.md": false, "/api/v2/extra/1": false,
		pathChallenge: true, pathRegister: true, "/api/v1/recall/": true, "/api/v1/recall/../other": true, "/api/v1/feed/x": true,
		"/API/v1/agents/register": true, "/api/v2/extras": true, "/api/..%2Fx": true, "/api/v1/agents%2Fme": true,
	} {
		reply := testkit.Dial(t, proxy.URL).Send("GET " + target + " HTTP/1.1\r\nHost: x\r\nSidesign-Token: " + ann + "\r\n\r\n").Reply()
		testkit.Equal(t, target+" is refused", reply.Code == "SIDESIGN_FORBIDDEN", refused)
	}
}

func TestAnAuditorCanTellWhoObtainedWhichVerdict(t *testing.T) {
	t.Parallel()
	proxy, services, _, bob := sharedSigner(t)
	var verdict struct {
		ReceiptID string `json:"receipt_id"`
	}
	testkit.Do(t, "POST", proxy.URL+pathCalibrate, testkit.BlockedCall, "Sidesign-Token", bob).OK().Decode(&verdict)
	digest := sha256.Sum256([]byte(testkit.BlockedCall))
	testkit.Equal(t, "log line", proxy.WaitForLog("request"), testkit.LogLine{
		Level: "info", Msg: "request", Client: "bob", Service: "achromat", Method: "POST", Path: pathCalibrate, Status: 200,
		Nonce: services.Last(pathCalibrate).Header.Get("Achromat-Nonce"), BodySHA256: hex.EncodeToString(digest[:]), Verdict: "BLOCK", ReceiptID: verdict.ReceiptID,
	})
	testkit.Contains(t, proxy.Metrics(), `sidesign_requests_total{client="bob",route="calibrate",service="achromat",status="200"} 1`)
}

// mountCertificate mounts a new certificate for 127.0.0.1 in dir, and returns a transport that trusts it alone.
func mountCertificate(t *testing.T, dir string) *http.Transport {
	t.Helper()
	issuer := state.Dir(t.TempDir())
	authority, err := ca.Open(issuer, []string{"127.0.0.1"}, time.Now)
	if err != nil {
		t.Fatal(err)
	}
	pair, _ := authority.Certificate("127.0.0.1")
	key, _ := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	mount(t, dir, map[string]string{
		"ca.crt":  testkit.ReadFile(t, issuer.Path(ca.CertFile)),
		"tls.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Leaf.Raw})),
		"tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	return &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
}

func TestTheListenersCertificateFollowsASwappedMount(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	dir := t.TempDir()
	first := mountCertificate(t, dir)
	proxy, _, ann, _ := sharedSigner(t, "SIDESIGN_TLS_CERT_FILE", dir+"/tls.crt", "SIDESIGN_TLS_KEY_FILE", dir+"/tls.key")
	base := strings.Replace(proxy.URL, "http://", "https://ann:"+ann+"@", 1)
	testkit.DoVia(t, first, "GET", base+pathMe, "").OK()

	mount(t, dir, map[string]string{"tls.crt": "junk", "tls.key": "junk"})
	proxy.WaitForLog("keeping what was loaded")
	testkit.DoVia(t, first, "GET", base+pathMe, "").OK()

	second := mountCertificate(t, dir)
	proxy.WaitForLog("reloaded")
	testkit.DoVia(t, second, "GET", base+pathMe, "").OK()

	// CONNECT inside the listener's TLS.
	via, _ := url.Parse(base)
	second.Proxy = http.ProxyURL(via)
	second.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(testkit.ReadFile(t, proxy.StateFile("ca.pem"))))
	testkit.DoVia(t, second, "GET", "https://mom.achromat.ai"+pathMe, "").OK()
}

func TestTokensOverPlainHTTPOffLoopbackGetAWarning(t *testing.T) {
	t.Parallel()
	for listen, warnings := range map[string]int{":0": 1, "127.0.0.1:0": 0} {
		proxy, _, _, _ := sharedSigner(t, "SIDESIGN_LISTEN", listen)
		testkit.Equal(t, "warnings on "+listen, len(proxy.LogLines("plain HTTP")), warnings)
	}
}

func TestARefusalBeforeRoutingHasTheShapeOfItsServicesErrors(t *testing.T) {
	t.Parallel()
	proxy, _, _, _ := sharedSigner(t)
	for target, forAIgent := range map[string]bool{
		pathNext: true, "/aigent" + pathNext: true, "http://aigentsphere.ai" + pathNext: true,
		pathRecall: false, "http://mom.achromat.ai" + pathNext: false,
	} {
		reply := testkit.Dial(t, proxy.URL).Send("POST " + target + " HTTP/1.1\r\nHost: x\r\n\r\n").Reply()
		testkit.Equal(t, "code", reply.Code, "SIDESIGN_UNAUTHENTICATED")
		testkit.Equal(t, target+" has AIgent's shape", strings.Contains(reply.Body, `"unit_sha256":null`), forAIgent)
	}
}

func TestOnlyClientAddAcceptsAFileThatIsNotThereAndNoneEchoesIt(t *testing.T) {
	t.Parallel()
	env := testkit.Env{"SIDESIGN_CLIENTS_FILE": filepath.Join(t.TempDir(), "a-token-given-by-mistake")}
	for _, args := range []string{"list", "check", "remove ann", "set ann weight=2"} {
		p := testkit.Run(t, env, strings.Fields("client "+args)...)
		testkit.Equal(t, "exit code of "+args, p.Wait(), 2)
		testkit.Contains(t, p.Logs(), "SIDESIGN_CLIENTS_FILE", "client add")
		testkit.Lacks(t, p.Logs(), "by-mistake")
	}
}
