package ca

import (
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"sidesign/internal/keys/state"
)

// forgeries returns certificates for hosts that are not the services', in the name of each root.
func (a *Authority) forgeries() []*tls.Certificate {
	var forged []*tls.Certificate
	for _, root := range a.roots {
		for _, host := range []string{"www.achromat.ai", "x.mom.achromat.ai", "bank.example"} {
			forged = append(forged, a.forge(root, host))
		}
	}
	return forged
}

func TestOpenSSLsStrictCheckPassesBothChainsAndNoForgery(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("openssl"); err != nil {
		t.Skip("openssl is not on the PATH")
	}
	for _, dir := range []state.Dir{copyOf(t, releasedDir), state.Dir(t.TempDir())} {
		a := must(Open(dir, serviceHosts(), fixtureTime))
		bundle := bundleOf(t, a)
		verify := func(leaf *tls.Certificate) ([]byte, error) {
			cmd := exec.Command("openssl", "verify", "-x509_strict", "-check_ss_sig", "-purpose", "sslserver",
				"-attime", strconv.FormatInt(fixtureTime().Unix(), 10), "-CAfile", bundle)
			cmd.Stdin = bytes.NewReader(encodeCertificate(leaf.Leaf.Raw))
			return cmd.CombinedOutput()
		}
		for _, host := range serviceHosts() {
			if out, err := verify(must(a.Certificate(host))); err != nil {
				t.Errorf("%s: %v: %s", host, err, out)
			}
		}
		for _, forged := range a.forgeries() {
			if out, err := verify(forged); err == nil || !bytes.Contains(out, []byte("subtree violation")) {
				t.Errorf("a forgery for %s: %v: %s", forged.Leaf.DNSNames, err, out)
			}
		}
	}
}

// serve returns the loopback port of a server that presents certificate.
func serve(t *testing.T, certificate *tls.Certificate) string {
	t.Helper()
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*certificate}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Refused handshakes are expected.
	server.StartTLS()
	t.Cleanup(server.Close)
	return strconv.Itoa(server.Listener.Addr().(*net.TCPAddr).Port)
}

func TestRealClientsTrustBothNamesByTheBundle(t *testing.T) {
	t.Parallel()
	if os.Getenv("TEST_CLIENTS") != "1" {
		t.Skip("set TEST_CLIENTS=1, with python3, node and java")
	}
	// These clients go by the real clock, so a directory like the first release's is made now.
	dir := state.Dir(t.TempDir())
	must(Open(dir, []string{"aigentsphere.ai", "mom.achromat.ai"}, time.Now))
	hosts := []string{"achromat.ai", "aigentsphere.ai", "mom.achromat.ai"}
	a := must(Open(dir, hosts, time.Now))
	bundle := bundleOf(t, a)

	// Each client shakes hands with every NAME:PORT on loopback, and prints "trusted" or why not.
	var servers []string
	for _, host := range hosts {
		servers = append(servers, host+":"+serve(t, must(a.Certificate(host))))
	}
	for _, forged := range a.forgeries() {
		servers = append(servers, forged.Leaf.DNSNames[0]+":"+serve(t, forged))
	}
	for _, client := range []struct{ program, script, onForgery string }{
		{"python3", "handshake.py", "subtree violation"},
		{"node", "handshake.mjs", "subtree violation"},
		// Java ignores the name constraints of a root, which docs/security.md warns of.
		{"java", "Handshake.java", "trusted"},
	} {
		t.Run(client.program, func(t *testing.T) {
			cmd := exec.Command(client.program, append([]string{"testdata/" + client.script}, servers...)...)
			cmd.Env, cmd.Stderr = append(os.Environ(), "SSL_CERT_FILE="+bundle, "NODE_EXTRA_CA_CERTS="+bundle), t.Output()
			out, err := cmd.Output()
			results := strings.Split(strings.TrimSpace(string(out)), "\n")
			if err != nil || len(results) != len(servers) {
				t.Fatalf("%v: %s", err, out)
			}
			for i, result := range results {
				want := "trusted"
				if i >= len(hosts) {
					want = client.onForgery
				}
				if !strings.HasSuffix(result, want) {
					t.Errorf("%s: got %q, want %q", servers[i], result, want)
				}
			}
		})
	}
}
