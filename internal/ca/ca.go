// Package ca is the certificate authority with which the forward proxy answers
// for the services' hosts. Each installation has its own, and its certificate
// is name-constrained, so that even a stolen key can vouch for no other host.
package ca

import (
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

	"sidesign/internal/state"
	"sidesign/internal/textfile"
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
	dir  state.Dir
	pair tls.Certificate
	now  func() time.Time

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// Open returns the state directory's CA, first making it for hosts if there is
// none. The certificate is derived from the key, so deleting it renews the CA.
func Open(dir state.Dir, hosts []string, now func() time.Time) (*Authority, error) {
	keyPEM, err := dir.ReadOrCreate(KeyFile, func() ([]byte, error) {
		if _, err := os.Stat(dir.Path(CertFile)); err == nil {
			if keyPEM, err := dir.Read(KeyFile); !errors.Is(err, fs.ErrNotExist) {
				return keyPEM, err // Another process has just made both.
			}
			return nil, fmt.Errorf("%s has no %s beside it; restore that file, or delete the certificate to start a new CA", dir.Path(CertFile), KeyFile)
		}
		return generateKey()
	})
	if err != nil {
		return nil, fmt.Errorf("the forward proxy has no CA (`sidesign init` makes one): %w", err)
	}
	key, err := parseKey(keyPEM)
	if err != nil {
		return nil, fmt.Errorf("cannot use the CA key %s: %w; restore it, or move it and %s away to start a new CA", dir.Path(KeyFile), err, CertFile)
	}
	certPEM, err := dir.ReadOrCreate(CertFile, func() ([]byte, error) { return selfSign(key, hosts, now()) })
	if err != nil {
		return nil, err
	}
	a := &Authority{dir: dir, now: now, leaves: map[string]*tls.Certificate{}}
	if a.pair, err = tls.X509KeyPair(textfile.Clean(certPEM), textfile.Clean(keyPEM)); err != nil {
		return nil, fmt.Errorf("cannot use the CA certificate: %w; %s", err, a.howToRenew())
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
	return nil, errors.New("it is not an ECDSA key in PKCS#8 PEM")
}

func selfSign(key *ecdsa.PrivateKey, hosts []string, now time.Time) ([]byte, error) {
	cert := &x509.Certificate{
		// Clients look up issuers by name, and may trust several installations.
		Subject:   pkix.Name{CommonName: "sidesign CA " + rand.Text()[:8]},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(caLifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage:                    x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		ExtKeyUsage:                 []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		PermittedDNSDomainsCritical: true,
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			if v4 := ip.To4(); v4 != nil {
				ip = v4
			}
			cert.PermittedIPRanges = append(cert.PermittedIPRanges, &net.IPNet{IP: ip, Mask: net.CIDRMask(8*len(ip), 8*len(ip))})
			continue
		}
		// Permitting a name permits all below it, unless they are excluded again.
		cert.PermittedDNSDomains = append(cert.PermittedDNSDomains, host)
		if !slices.ContainsFunc(hosts, func(other string) bool { return strings.HasSuffix(other, "."+host) }) {
			cert.ExcludedDNSDomains = append(cert.ExcludedDNSDomains, "."+host)
		}
	}
	if cert.PermittedIPRanges == nil { // A kind of name that no constraint mentions is unconstrained.
		cert.ExcludedIPRanges = []*net.IPNet{
			{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(0, 32)}, {IP: net.IPv6zero, Mask: net.CIDRMask(0, 128)},
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, cert, cert, key.Public(), key)
	return encodeCertificate(der), err
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func (a *Authority) howToRenew() string {
	return fmt.Sprintf("to renew the CA, delete %s (not its key), run `sidesign init` with these settings, "+
		"and restart sidesign and its agents", a.dir.Path(CertFile))
}

// Check says so if the CA was made for other hosts than these, or is about to expire.
func (a *Authority) Check(hosts []string) error {
	if made := a.hosts(); !slices.Equal(made, slices.Sorted(slices.Values(hosts))) {
		return fmt.Errorf("the CA was made for %s, but the configured hosts are %s; %s",
			strings.Join(made, ", "), strings.Join(hosts, ", "), a.howToRenew())
	}
	if expiry := a.pair.Leaf.NotAfter; a.now().Add(leafLifetime).After(expiry) {
		return fmt.Errorf("the CA's life ends on %s; %s", expiry.Format(time.DateOnly), a.howToRenew())
	}
	return nil
}

func (a *Authority) hosts() []string {
	hosts := slices.Clone(a.pair.Leaf.PermittedDNSDomains)
	for _, network := range a.pair.Leaf.PermittedIPRanges {
		hosts = append(hosts, network.IP.String())
	}
	slices.Sort(hosts)
	return hosts
}

// Certificate returns a certificate for host, renewed half-way through its life.
func (a *Authority) Certificate(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	if leaf := a.leaves[host]; leaf != nil && now.Add(leafLifetime/2).Before(leaf.Leaf.NotAfter) {
		return leaf, nil
	}
	if !slices.Contains(a.hosts(), host) {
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
	der, err := x509.CreateCertificate(rand.Reader, template, a.pair.Leaf, key.Public(), a.pair.PrivateKey)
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
