//go:build unix

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// signerWithIssuer starts a shared signer that has got an issuer's keys, and then
// stops the issuer. It returns a way to make that issuer's tokens, and ann's static one.
func signerWithIssuer(t *testing.T) (proxy *testkit.Process, services *testkit.Services, tokenOf func(subject string, life time.Duration) string, ann string) {
	t.Helper()
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	public, _ := jose.JSONWebKey{Key: key.Public()}.MarshalJSON()
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer":"http://%s","jwks_uri":"http://%[1]s/keys","keys":[%s]}`, r.Host, public)
	}))
	defer issuer.Close()
	proxy, services, ann, _ = sharedSigner(t, "SIDESIGN_OIDC_ISSUER", issuer.URL, "SIDESIGN_OTHER_HOSTS", "tunnel")
	proxy.WaitForLog("got the issuer's keys")

	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, nil)
	return proxy, services, func(subject string, life time.Duration) string {
		claims := jwt.Claims{Issuer: issuer.URL, Subject: subject, Audience: jwt.Audience{"sidesign"}, Expiry: jwt.NewNumericDate(time.Now().Add(life))}
		token, _ := jwt.Signed(signer).Claims(claims).Serialize()
		return token
	}, ann
}

func TestAStreamAndATunnelEndWhenTheirTokenExpires(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, services, tokenOf, _ := signerWithIssuer(t)
	testkit.Run(t, proxy.Env, "client", "add", "search", "oidc:search:*")
	proxy.WaitForLog("reloaded")
	services.Handle("/mcp", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	other := testkit.NewServices(t, sandbox.Options{})
	open := func(token string) (stream, tunnel *testkit.Conn) {
		header := "Sidesign-Token: " + token
		stream = testkit.Dial(t, proxy.URL).Send("GET /mcp HTTP/1.1\r\nHost: x\r\n" + header + "\r\n\r\n")
		tunnel = testkit.Dial(t, proxy.URL).Send(connectTo(other.Listener.Addr().String(), header))
		return established(t, stream), established(t, tunnel)
	}
	_, lasting := open(tokenOf("search:web", time.Hour))
	brief := tokenOf("search:web", 5*time.Second)
	stream, tunnel := open(brief)
	for _, conn := range []*testkit.Conn{stream, tunnel} {
		if _, err := io.ReadAll(conn.Reader); os.IsTimeout(err) {
			t.Error("a tunnel or stream outlived its token")
		}
		testkit.Contains(t, testkit.Do(t, "GET", proxy.URL+pathMe, "", "Sidesign-Token", brief).Want(401, "SIDESIGN_UNAUTHENTICATED").Error, "expired")
	}
	lasting.Send("GET /v0/index HTTP/1.1\r\nHost: x\r\n\r\n").Reply().OK()
}

func TestAWorkloadsOwnTokenGetsItsTeamsRules(t *testing.T) {
	t.Parallel()
	proxy, services, tokenOf, ann := signerWithIssuer(t)
	token := tokenOf("search:web", time.Hour)
	post := func(path, body string) testkit.Reply {
		return testkit.Do(t, "POST", proxy.URL+path, body, "Authorization", "Bearer "+token)
	}
	post("/api/v1/recall", testkit.BlockedCall).Want(401, "SIDESIGN_UNAUTHENTICATED")

	testkit.Run(t, proxy.Env, "client", "add", "search", "oidc:search:*", "allow=recall", "domains=fintech")
	next := strings.TrimSpace(testkit.Run(t, proxy.Env, "client", "add", "ann", "token").Stdout())
	proxy.Signal(syscall.SIGHUP)
	testkit.Eventually(t, "the new token", func() bool { return testkit.Do(t, "GET", proxy.URL+pathMe, "", "Sidesign-Token", next).Status == 200 })
	testkit.Do(t, "GET", proxy.URL+pathMe, "", "Sidesign-Token", ann).OK()
	post("/api/v1/recall", testkit.BlockedCall).OK()
	post("/api/v1/recall", strings.Replace(testkit.BlockedCall, "fintech", "robotics", 1)).Want(403, "SIDESIGN_FORBIDDEN")
	post("/api/v1/calibrate", testkit.BlockedCall).Want(403, "SIDESIGN_FORBIDDEN")
	post(pathNext, "{}").Want(403, "SIDESIGN_FORBIDDEN")
	testkit.Contains(t, strings.Join(strings.Fields(testkit.Run(t, proxy.Env, "client", "check").Stdout()), " "), "search recall fintech 1 100% 40 to 160 none oidc:search:*")
	testkit.Lacks(t, proxy.Logs()+fmt.Sprint(services.Last("/api/v1/recall").Header), token)
}

// newWorkloadCertificate writes a new CA to path, and returns a certificate from it.
func newWorkloadCertificate(t *testing.T, path string) tls.Certificate {
	t.Helper()
	public, key, _ := ed25519.GenerateKey(nil)
	authority := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour)}
	authority.Subject.CommonName = "workloads"
	authorityDER, authorityErr := x509.CreateCertificate(rand.Reader, authority, authority, public, key)
	leaf := &x509.Certificate{NotAfter: authority.NotAfter, URIs: []*url.URL{{Scheme: "spiffe", Host: "corp.test", Path: "/risk/scorer"}}}
	leafDER, err := x509.CreateCertificate(rand.Reader, leaf, authority, public, key)
	if authorityErr != nil || err != nil {
		t.Fatal(authorityErr, err)
	}
	testkit.WriteFile(t, path, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authorityDER})))
	return tls.Certificate{Certificate: [][]byte{leafDER}, PrivateKey: key}
}

func TestACertificateAdmitsBesideTokensAndItsCAReloads(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	dir, caFile := t.TempDir(), filepath.Join(t.TempDir(), "ca.pem")
	bare := mountCertificate(t, dir)
	presenting := func(certificate tls.Certificate) *http.Transport {
		transport := bare.Clone()
		transport.DisableKeepAlives, transport.TLSClientConfig.Certificates = false, []tls.Certificate{certificate}
		t.Cleanup(transport.CloseIdleConnections)
		return transport
	}
	old := presenting(newWorkloadCertificate(t, caFile))
	proxy, _, ann, _ := sharedSigner(t, "SIDESIGN_TLS_CLIENT_CA_FILE", caFile, "SIDESIGN_TLS_CERT_FILE", dir+"/tls.crt", "SIDESIGN_TLS_KEY_FILE", dir+"/tls.key")
	me := strings.Replace(proxy.URL, "http:", "https:", 1) + pathMe
	testkit.DoVia(t, bare, "GET", me, "", "Sidesign-Token", ann).OK()
	testkit.Contains(t, testkit.DoVia(t, old, "GET", me, "").Want(401, "SIDESIGN_UNAUTHENTICATED").Error, "no line for", "spiffe://corp.test/risk/scorer")

	testkit.Run(t, proxy.Env, "client", "add", "risk", "tls:spiffe://corp.test/risk/*")
	testkit.Eventually(t, "the new line", func() bool { return testkit.DoVia(t, old, "GET", me, "").Status == 200 })
	renewed := presenting(newWorkloadCertificate(t, caFile))
	testkit.Eventually(t, "the new CA", func() bool { return strings.Contains(proxy.Logs(), `"msg":"reloaded","what":"client_ca"`) })
	testkit.DoVia(t, renewed, "GET", me, "").OK()
}
