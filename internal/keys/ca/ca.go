// Package ca is the certificate authority with which the forward proxy answers
// for the services' hosts. Each installation has its own key, whose root
// certificates are name-constrained, so that even a stolen key can vouch for no
// other host. roots.go says why there can be more than one.
package ca

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/keys/state"
	"sidesign/internal/text/textfile"
)

// The CA's files in the state directory.
const (
	CertFile = "ca.pem"
	KeyFile  = "ca_key.pem"
)

const (
	day          = 24 * time.Hour
	caLifetime   = 10 * 365 * day
	leafLifetime = 30 * day
	backdate     = day // for agents whose clocks run behind
)

// An Authority issues certificates for the hosts that it was made for.
type Authority struct {
	dir   state.Dir
	key   *ecdsa.PrivateKey
	roots []*x509.Certificate // The stored root is first, and the derived ones follow.
	now   func() time.Time

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// Open returns the state directory's CA, first making it for hosts if there is
// none. The certificate is derived from the key, so deleting it renews the CA.
// A file that exists is never changed. Hosts are lower-case names or IP addresses.
func Open(dir state.Dir, hosts []string, now func() time.Time) (*Authority, error) {
	return open(dir, hosts, now, nil)
}

// OpenSandbox is [Open] for a throwaway CA, whose certificate says that it is one.
func OpenSandbox(dir state.Dir, hosts []string, now func() time.Time) (*Authority, error) {
	return open(dir, hosts, now, []string{sandboxOrganization})
}

func open(dir state.Dir, hosts []string, now func() time.Time, organization []string) (*Authority, error) {
	keyPEM, err := dir.ReadOrCreate(KeyFile, func() ([]byte, error) {
		if _, err := os.Stat(dir.Path(CertFile)); err == nil {
			if keyPEM, err := dir.Read(KeyFile); !errors.Is(err, fs.ErrNotExist) {
				return keyPEM, err // Another process has just made both.
			}
			return nil, fmt.Errorf("%s has no %s beside it; restore that file, or delete the certificate to start a new CA",
				dir.Path(CertFile), KeyFile)
		}
		return generateKey()
	})
	if err != nil {
		return nil, fmt.Errorf("the forward proxy has no CA (`sidesign init` makes one): %w", err)
	}
	key, err := parseKey(keyPEM)
	if err != nil {
		return nil, fmt.Errorf("cannot use the CA key %s: %w; restore it, or move it and %s away to start a new CA",
			dir.Path(KeyFile), err, CertFile)
	}
	certPEM, err := dir.ReadOrCreate(CertFile, func() ([]byte, error) { return newCertFile(key, hosts, now(), organization...) })
	if err != nil {
		return nil, err
	}
	a := &Authority{dir: dir, key: key, now: now, leaves: map[string]*tls.Certificate{}}
	stored, err := tls.X509KeyPair(textfile.Clean(certPEM), textfile.Clean(keyPEM))
	if err != nil {
		return nil, fmt.Errorf("cannot use the CA certificate: %w; %s", cmp.Or(textfile.CheckPEM(certPEM), err), a.howToRenew())
	}
	if a.roots, err = withDerivedRoots(key, stored.Leaf, hosts); err != nil {
		return nil, err
	}
	return a, nil
}

func generateKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func parseKey(data []byte) (*ecdsa.PrivateKey, error) {
	if block, _ := pem.Decode(textfile.Clean(data)); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(*ecdsa.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, cmp.Or(textfile.CheckPEM(data), errors.New("it is not an ECDSA key in PKCS#8 PEM"))
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func (a *Authority) howToRenew() string {
	return fmt.Sprintf("to renew the CA, delete %s (not its key), run `sidesign init` with these settings, "+
		"and restart sidesign and its agents", a.dir.Path(CertFile))
}

// Expiry returns the end of the CA's life.
func (a *Authority) Expiry() time.Time { return a.roots[0].NotAfter }

// CheckDates says so if agents will refuse the CA now for its dates.
func (a *Authority) CheckDates() error {
	switch now, stored := a.now(), a.roots[0]; {
	case now.After(stored.NotAfter):
		return chain.Fault{
			Cause:  "the CA expired on " + stored.NotAfter.Format(time.DateOnly) + ", so agents refuse the forward proxy",
			Advice: a.howToRenew(),
		}
	case now.Before(stored.NotBefore):
		return chain.Fault{
			Cause: "the CA is not valid until " + stored.NotBefore.Format(time.DateOnly) +
				", so agents refuse the forward proxy",
			Advice: "correct this machine's clock, or else, " + a.howToRenew(),
		}
	}
	return nil
}

// Check says so if the CA is out of date or soon will be, was made for other hosts
// than these, or can vouch for their subdomains.
func (a *Authority) Check(hosts []string) error {
	if err := a.CheckDates(); err != nil {
		return err
	}
	if made := a.hosts(); !slices.Equal(made, slices.Sorted(slices.Values(hosts))) {
		return fmt.Errorf("the CA was made for %s, but the configured hosts are %s; %s",
			strings.Join(made, ", "), strings.Join(hosts, ", "), a.howToRenew())
	}
	stored := a.roots[0]
	// An earlier release left a host open like this if another host lay below it.
	for _, host := range stored.PermittedDNSDomains {
		if !slices.Contains(stored.ExcludedDNSDomains, "."+host) {
			return fmt.Errorf("the CA can vouch for every subdomain of %s, which it has no need to; %s", host, a.howToRenew())
		}
	}
	if expiry := stored.NotAfter; a.now().Add(leafLifetime).After(expiry) {
		return fmt.Errorf("the CA's life ends on %s; %s", expiry.Format(time.DateOnly), a.howToRenew())
	}
	return nil
}

func (a *Authority) hosts() []string {
	var hosts []string
	for _, root := range a.roots {
		hosts = append(hosts, hostsOf(root)...)
	}
	slices.Sort(hosts)
	return hosts
}

// Certificate returns a certificate for host, renewed half-way through its life,
// or if the clock has been put back since it was made.
func (a *Authority) Certificate(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	if leaf := a.leaves[host]; leaf != nil && now.Add(leafLifetime/2).Before(leaf.Leaf.NotAfter) &&
		now.Add(-backdate/2).After(leaf.Leaf.NotBefore) {
		return leaf, nil
	}
	issuer := slices.IndexFunc(a.roots, func(root *x509.Certificate) bool { return slices.Contains(hostsOf(root), host) })
	if issuer < 0 {
		return nil, fmt.Errorf("sidesign's CA was not made for %s; %s", host, a.howToRenew())
	}

	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"sidesign"}},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(leafLifetime),
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.roots[issuer], key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	parsed, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	a.leaves[host] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: parsed}
	return a.leaves[host], nil
}
