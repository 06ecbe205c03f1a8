package ca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sidesign/internal/state"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (a *Authority) verify(cert *x509.Certificate, host string) error {
	roots := x509.NewCertPool()
	roots.AddCert(a.pair.Leaf)
	_, err := cert.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: a.now()})
	return err
}

func TestEvenWithItsKeyTheCAVouchesForNoOtherHost(t *testing.T) {
	for _, hosts := range [][]string{{"a.example", "b.example"}, {"127.0.0.1", "::1", "a.example"}} {
		a := must(Open(state.Dir(t.TempDir()), hosts, time.Now))
		if a.pair.PrivateKey.(*ecdsa.PrivateKey).Curve != elliptic.P256() {
			t.Error("the CA's key is not P-256")
		}
		for _, host := range hosts {
			if err := a.verify(must(a.Certificate(host)).Leaf, host); err != nil {
				t.Errorf("%s: %v", host, err)
			}
		}
		for _, host := range []string{"bank.example", "www.a.example", "example", "127.0.0.2", "::2"} {
			forged := &x509.Certificate{NotAfter: time.Now().Add(day), DNSNames: []string{host}}
			if ip := net.ParseIP(host); ip != nil {
				forged.DNSNames, forged.IPAddresses = nil, []net.IP{ip}
			}
			der := must(x509.CreateCertificate(rand.Reader, forged, a.pair.Leaf, a.pair.Leaf.PublicKey, a.pair.PrivateKey))
			if err := a.verify(must(x509.ParseCertificate(der)), host); err == nil || !strings.Contains(err.Error(), "not authorized to sign for this name") {
				t.Errorf("a CA for %v on a certificate for %s: %v", hosts, host, err)
			}
		}
	}
}

func TestTheChainPassesOpenSSLsStrictCheck(t *testing.T) {
	if _, err := exec.LookPath("openssl"); err != nil {
		t.Skip("openssl is not on the PATH")
	}
	dir, hosts := state.Dir(t.TempDir()), []string{"127.0.0.1", "a.example"}
	a := must(Open(dir, hosts, time.Now))
	for _, host := range hosts {
		verify := exec.Command("openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-CAfile", dir.Path(CertFile))
		verify.Stdin = strings.NewReader(string(encodeCertificate(must(a.Certificate(host)).Leaf.Raw)))
		if out, err := verify.CombinedOutput(); err != nil {
			t.Errorf("%s: %v: %s", host, err, out)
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
