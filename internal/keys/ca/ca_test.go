package ca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sidesign/internal/keys/state"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (a *Authority) verify(cert *x509.Certificate, host string) error {
	roots := x509.NewCertPool()
	for _, root := range a.roots {
		roots.AddCert(root)
	}
	_, err := cert.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: a.now()})
	return err
}

// forge does what a thief of the CA's key would: it signs for any host in the name of root.
func (a *Authority) forge(root *x509.Certificate, host string) *tls.Certificate {
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"thief"}},
		NotBefore: a.now().Add(-day), NotAfter: a.now().Add(day), DNSNames: []string{host},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	der := must(x509.CreateCertificate(rand.Reader, template, root, key.Public(), a.key))
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

func TestEvenWithItsKeyTheCAVouchesForNoOtherHost(t *testing.T) {
	for _, hosts := range [][]string{{"a.example", "b.example"}, {"127.0.0.1", "::1", "a.example"}, {"a.example", "b.a.example", "c.b.a.example"}} {
		a := must(Open(state.Dir(t.TempDir()), hosts, time.Now))
		if a.key.Curve != elliptic.P256() {
			t.Error("the CA's key is not P-256")
		}
		for _, host := range hosts {
			if err := a.verify(must(a.Certificate(host)).Leaf, host); err != nil {
				t.Errorf("%s: %v", host, err)
			}
		}
		for _, host := range []string{"bank.example", "www.a.example", "*.a.example", "www.b.a.example", "example", "127.0.0.2", "::2"} {
			for _, root := range a.roots {
				if err := a.verify(a.forge(root, host).Leaf, ""); err == nil || !strings.Contains(err.Error(), "not authorized to sign for this name") {
					t.Errorf("the root for %v on a certificate for %s: %v", hostsOf(root), host, err)
				}
			}
		}
	}
}

func TestLeavesAreReusedAndRenewedBeforeTheyExpire(t *testing.T) {
	now := time.Now()
	a := must(Open(state.Dir(t.TempDir()), []string{"a.example"}, func() time.Time { return now }))
	if first := must(a.Certificate("a.example")); must(a.Certificate("a.example")) != first {
		t.Error("each connection gets a new leaf")
	}
	for range 10 {
		now = now.Add(11 * day)
		if err := a.verify(must(a.Certificate("a.example")).Leaf, "a.example"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestChangedHostsAreReportedAndDeletingTheCertificateRenewsIt(t *testing.T) {
	dir, moved := state.Dir(t.TempDir()), []string{"a.example", "new.example"}
	must(Open(dir, []string{"a.example"}, time.Now))
	key := must(dir.Read(KeyFile))

	a := must(Open(dir, moved, time.Now))
	_, refusal := a.Certificate("new.example")
	for _, err := range []error{a.Check(moved), refusal} {
		if err == nil || !strings.Contains(err.Error(), "new.example") || !strings.Contains(err.Error(), "delete "+dir.Path(CertFile)) {
			t.Errorf("got %v", err)
		}
	}
	if err := dir.Remove(CertFile); err != nil {
		t.Fatal(err)
	}
	if err := must(Open(dir, moved, time.Now)).Check(moved); err != nil || string(must(dir.Read(KeyFile))) != string(key) {
		t.Errorf("the renewal failed or changed the key: %v", err)
	}
}

func TestTheBundleHoldsTheCAAndTheOldRootsButNoKey(t *testing.T) {
	ours, theirs := state.Dir(t.TempDir()), state.Dir(t.TempDir())
	a := must(Open(ours, []string{"a.example"}, time.Now))
	must(Open(theirs, []string{"corp.example"}, time.Now))
	combined, path := theirs.Path("combined.pem"), filepath.Join(t.TempDir(), "new", "bundle.pem")
	if err := os.WriteFile(combined, append(must(theirs.Read(KeyFile)), must(theirs.Read(CertFile))...), 0o600); err != nil {
		t.Fatal(err)
	}

	want := string(must(ours.Read(CertFile))) + string(must(theirs.Read(CertFile)))
	for _, roots := range []string{combined, path} { // The second is a restart in the agents' own environment.
		if err := a.WriteBundle(path, roots); err != nil || string(must(os.ReadFile(path))) != want {
			t.Errorf("from %s: %v\n%s", roots, err, must(os.ReadFile(path)))
		}
	}
	if err := a.WriteBundle(path, ""); err != nil || len(certificatesIn(must(os.ReadFile(path)))) < 50 {
		t.Errorf("without SSL_CERT_FILE the bundle lacks the public roots: %v", err)
	}
	if err := ours.Create("bearer", []byte("a-bearer-key\n")); err != nil {
		t.Fatal(err)
	}
	for _, precious := range []string{ours.Path(KeyFile), ours.Path(CertFile), ours.Path("bearer"), combined} {
		if err := a.WriteBundle(precious, combined); err == nil {
			t.Errorf("the bundle was written over %s", precious)
		}
	}
}

func TestALeafMadeWhileTheClockWasFastIsMadeAgain(t *testing.T) {
	now := time.Now()
	a := must(Open(state.Dir(t.TempDir()), []string{"a.example"}, func() time.Time { return now }))
	now = now.Add(3 * day)
	must(a.Certificate("a.example"))
	now = now.Add(-3 * day)
	if err := a.verify(must(a.Certificate("a.example")).Leaf, "a.example"); err != nil {
		t.Error(err)
	}
}
