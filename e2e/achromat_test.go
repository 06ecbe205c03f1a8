//go:build unix

package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/keys/ca"
	"sidesign/internal/keys/state"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

func TestBothOfAchromatsNamesLeadToTheUpstream(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	agent := agentOf(t, testkit.Start(t, forwarding(t, services.Env())))
	for _, base := range []string{"https://achromat.ai", "https://mom.achromat.ai", "http://Achromat.AI."} {
		testkit.DoVia(t, agent, "POST", base+pathCalibrate, testkit.BlockedCall).OK()
		testkit.DoVia(t, agent, "GET", base+"/skill.md", "").OK()
	}
	testkit.Equal(t, "pages at the upstream", len(services.Seen("/skill.md")), 3)
	testkit.DoVia(t, agent, "GET", "http://www.achromat.ai/", "").Want(403, "SIDESIGN_FORBIDDEN")
}

func TestRunKeepsBothNamesFromBypassingTheProxy(t *testing.T) {
	t.Parallel()
	run := testkit.Run(t, testkit.Env{"NO_PROXY": "achromat.ai,mom.achromat.ai,www.achromat.ai"}, "run", "--sandbox", "--", "sh", "-c", "echo $NO_PROXY")
	testkit.Equal(t, "NO_PROXY", strings.TrimSpace(run.Stdout()), "127.0.0.1,::1,localhost,www.achromat.ai")
}

// impersonate returns settings under which the default upstream is a stand-in on
// loopback: an HTTPS_PROXY that takes every tunnel to handler.
func impersonate(t *testing.T, handler http.HandlerFunc) testkit.Env {
	dir := state.Dir(t.TempDir())
	authority, err := ca.Open(dir, []string{"achromat.ai", "mom.achromat.ai"}, time.Now)
	if err != nil {
		t.Fatal(err)
	}
	site := httptest.NewUnstartedServer(handler)
	site.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return authority.Certificate(hello.ServerName)
	}}
	site.StartTLS()
	t.Cleanup(site.Close)
	egress := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		far, err := net.Dial("tcp", site.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(egress.Close)
	return testkit.Env{"SIDESIGN_ACHROMAT_URL": "", "HTTPS_PROXY": egress.URL, "SSL_CERT_FILE": dir.Path(ca.CertFile)}
}

func TestTheDefaultUpstreamsRedirectToTheCanonicalHostDoesNotLoop(t *testing.T) {
	t.Parallel()
	offline := sandbox.New(sandbox.Options{Difficulty: 8})
	proxy := testkit.Start(t, forwarding(t, impersonate(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Served-By", r.Host)
		switch {
		case strings.HasPrefix(r.URL.Path, "/api/"), r.URL.Path == "/mcp":
			offline.ServeHTTP(w, r)
		case r.Host == "mom.achromat.ai":
			http.Redirect(w, r, "https://achromat.ai"+r.RequestURI, http.StatusMovedPermanently)
		default:
			_, _ = fmt.Fprintf(w, "signed: %t", r.Header.Get("Achromat-Signature") != "")
		}
	}))).WaitForState(chain.Confirmed)
	agent := agentOf(t, proxy)

	for _, first := range []testkit.Reply{
		testkit.Do(t, "GET", proxy.URL+"/skill.md", ""), testkit.DoVia(t, agent, "GET", "https://mom.achromat.ai/skill.md", ""),
	} {
		testkit.Equal(t, "Location", first.Want(301, "").Header.Get("Location"), "https://achromat.ai/skill.md")
	}
	testkit.Equal(t, "the page", testkit.DoVia(t, agent, "GET", "https://achromat.ai/skill.md", "").OK().Body, "signed: false")
	for _, path := range []string{pathMe, "/mcp"} {
		testkit.Equal(t, path+" went to", testkit.DoVia(t, agent, "GET", "https://achromat.ai"+path, "").Header.Get("Served-By"), "mom.achromat.ai")
	}
}

func TestWhatAnEdgeAddedAndTheAgentsOwnSecretsStayHere(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t, "ACHROMAT_REF", "Launch-Post")
	headers := []string{"User-Agent", "Python-urllib/3.13", "Traceparent", "kept"}
	for _, name := range []string{"CF-Connecting-IP", "cf-ray", "True-Client-IP", "CDN-Loop", "X-Envoy-Peer-Metadata", "Cookie", "X-API-Key", "Baggage"} {
		headers = append(headers, name, "private")
	}
	for _, path := range []string{pathMe, "/v0/index"} {
		testkit.Do(t, "GET", proxy.URL+path, "", headers...).OK()
		seen := services.Last(path).Header
		testkit.Lacks(t, fmt.Sprint(seen), "private")
		testkit.Equal(t, "Traceparent", seen.Get("Traceparent"), "kept")
	}
	for _, seen := range services.Seen("") {
		testkit.Equal(t, "User-Agent of "+seen.URL.Path, seen.UserAgent(), "sidesign/"+proxy.Status().Version)
	}
	testkit.Equal(t, "the tag", services.Last(pathRegister).URL.RawQuery, "ref=launch-post")
}

func TestAServiceCannotSpeakInOurName(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	services.Once(pathCalibrate, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Sidesign-Source", "cache")
		w.Header().Set("Sidesign-Anything", "forged")
		w.Header().Set(http.TrailerPrefix+"Sidesign-Late", "forged")
	})
	testkit.Lacks(t, fmt.Sprint(testkit.Do(t, "POST", proxy.URL+pathCalibrate, testkit.BlockedCall).Header), "cache", "forged")
	testkit.Equal(t, "the sandbox's mark", testkit.Do(t, "GET", proxy.URL+pathMe, "").Header.Get("Sidesign-Source"), "sandbox")
}

func TestHEADOnHealthAndFeedIsNotSigned(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	for path, signed := range map[string]bool{"/api/v1/health": false, "/api/v1/feed": false, "/api/v1/search": true} {
		testkit.Do(t, "HEAD", proxy.URL+path, "")
		testkit.Equal(t, path+" is signed", services.Last(path).Header.Get("Achromat-Signature") != "", signed)
	}
}

func TestAWarmCacheOpensNoRouteThatIsShut(t *testing.T) {
	t.Parallel()
	proxy, _, tokens := meteredSigner(t, 1, "SIDESIGN_RECALL_CACHE_TTL", "1m")
	postAs(t, tokens[0], proxy.URL+pathCalibrate, testkit.BlockedCall).OK()
	postAs(t, tokens[0], proxy.URL+pathCalibrate, testkit.AllowedCall).OK()
	postAs(t, tokens[0], proxy.URL+pathRecall, testkit.BlockedCall).OK()
	testkit.Equal(t, "source", postAs(t, tokens[0], proxy.URL+pathRecall, testkit.BlockedCall).Header.Get("Sidesign-Source"), "cache")
	postAs(t, tokens[0], proxy.URL+"/api/v1%2Frecall", testkit.BlockedCall).Want(403, "SIDESIGN_FORBIDDEN")
}
