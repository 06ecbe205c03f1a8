package ca

import (
	"bytes"
	"crypto/x509"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sidesign/internal/keys/state"
)

const (
	releasedDir = "../../../e2e/faults/testdata/v1/complete"
	twoRootsDir = "testdata/two-roots"
)

func serviceHosts() []string {
	return []string{"127.0.0.1", "achromat.ai", "aigentsphere.ai", "mom.achromat.ai"}
}

// fixtureTime lies within the life of both fixtures' certificates.
func fixtureTime() time.Time { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC) }

// copyOf returns a copy of a fixture's directory.
func copyOf(t *testing.T, fixture string) state.Dir {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(fixture)); err != nil {
		t.Fatal(err)
	}
	return state.Dir(dir)
}

// bundleOf returns the path of a bundle that holds a's roots and no others.
func bundleOf(t *testing.T, a *Authority) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bundle.pem")
	if err := a.WriteBundle(path, os.DevNull); err != nil {
		t.Fatal(err)
	}
	return path
}

// wantTrusted checks that an agent which trusts file accepts a's certificates for hosts.
func wantTrusted(t *testing.T, file string, a *Authority, hosts ...string) {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(file)))
	for _, host := range hosts {
		if _, err := must(a.Certificate(host)).Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: a.now()}); err != nil {
			t.Errorf("%s by %s: %v", host, file, err)
		}
	}
}

func TestAReleasedDirectoryServesBothNamesAndIsNotWrittenTo(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, releasedDir)
	// Modes do not stop root, but a file that comes or goes, even a lock, changes the directory's time.
	if err := os.Chtimes(string(dir), fixtureTime(), fixtureTime()); err != nil {
		t.Fatal(err)
	}
	a := must(Open(dir, serviceHosts(), fixtureTime))
	if err := a.Check(serviceHosts()); err != nil {
		t.Error(err)
	}
	wantTrusted(t, bundleOf(t, a), a, serviceHosts()...)
	wantTrusted(t, dir.Path(CertFile), a, "127.0.0.1", "aigentsphere.ai", "mom.achromat.ai")

	if !must(os.Stat(string(dir))).ModTime().Equal(fixtureTime()) {
		t.Error("a file was added or removed")
	}
	for _, name := range []string{CertFile, KeyFile} {
		if !bytes.Equal(must(dir.Read(name)), must(state.Dir(releasedDir).Read(name))) {
			t.Errorf("%s was changed", name)
		}
	}
}

func TestEveryStartAndReplicaWritesTheSameBundle(t *testing.T) {
	t.Parallel()
	first := must(Open(copyOf(t, releasedDir), serviceHosts(), fixtureTime))
	later := must(Open(copyOf(t, releasedDir), serviceHosts(), func() time.Time { return fixtureTime().Add(400 * day) }))
	if !bytes.Equal(must(os.ReadFile(bundleOf(t, first))), must(os.ReadFile(bundleOf(t, later)))) {
		t.Error("the bundles differ")
	}
}

func TestNoTwoRootsShareASubjectOrAKeyID(t *testing.T) {
	t.Parallel()
	hosts := []string{"a.example", "b.a.example", "c.b.a.example"}
	seen := map[string]bool{}
	for range 2 {
		for _, root := range must(Open(state.Dir(t.TempDir()), hosts, time.Now)).roots {
			seen[root.Subject.String()], seen[string(root.SubjectKeyId)] = true, true
		}
	}
	if len(seen) != 12 {
		t.Errorf("six roots have %d subjects and key ids between them, want 12", len(seen))
	}
}

func TestANewCertificateFileIsEnoughForBothNames(t *testing.T) {
	t.Parallel()
	dir := state.Dir(t.TempDir())
	must(Open(dir, serviceHosts(), time.Now))
	restarted := must(Open(dir, serviceHosts(), time.Now))
	if err := restarted.Check(serviceHosts()); err != nil {
		t.Error(err)
	}
	wantTrusted(t, dir.Path(CertFile), restarted, serviceHosts()...)
}

// This fails if a release derives another subject or key id than agents already trust.
func TestADerivedRootThatAgentsHoldStaysGood(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, twoRootsDir)
	a := must(Open(dir, serviceHosts(), fixtureTime))
	wantTrusted(t, dir.Path(CertFile), a, serviceHosts()...)
	held := must(x509.ParseCertificate(certificatesIn(must(dir.Read(CertFile)))[1]))
	if got := must(a.Certificate("achromat.ai")).Leaf.AuthorityKeyId; !bytes.Equal(got, held.SubjectKeyId) {
		t.Errorf("the key id is %x, but agents hold %x", got, held.SubjectKeyId)
	}
}

func TestOnlyAHostAboveTheStoredOnesGetsADerivedRoot(t *testing.T) {
	t.Parallel()
	hosts := append(serviceHosts(), "www.achromat.ai", "chromat.ai", "x.mom.achromat.ai")
	if got := must(Open(copyOf(t, releasedDir), hosts, fixtureTime)).hosts(); !slices.Equal(got, serviceHosts()) {
		t.Errorf("the CA answers for %q", got)
	}
}

// The first release made such a CA if its upstream was https://achromat.ai.
func TestAStoredRootForAllSubdomainsStillServesAndIsReported(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, releasedDir)
	template := rootTemplate("TOO-WIDE", serviceHosts())
	template.ExcludedDNSDomains = []string{".aigentsphere.ai", ".mom.achromat.ai"}
	template.SerialNumber, template.NotAfter = serialNumber(nil), fixtureTime().Add(caLifetime)
	wide := must(selfSign(template, must(parseKey(must(dir.Read(KeyFile))))))
	if err := dir.Replace(CertFile, encodeCertificate(wide.Raw), 0o600); err != nil {
		t.Fatal(err)
	}

	a := must(Open(dir, serviceHosts(), fixtureTime))
	wantTrusted(t, dir.Path(CertFile), a, serviceHosts()...)
	if err := a.Check(serviceHosts()); err == nil || !strings.Contains(err.Error(), "every subdomain of achromat.ai") {
		t.Errorf("got %v", err)
	}
}
