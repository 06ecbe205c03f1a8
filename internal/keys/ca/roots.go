package ca

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base32"
	"fmt"
	"math/big"
	"net"
	"slices"
	"strings"
	"time"
)

// These parts of a root's subject tell a bundle of ours from any other, and a sandbox's from a real one.
const (
	namePrefix          = "sidesign CA "
	sandboxOrganization = "sidesign sandbox"
)

// A name constraint that permits a host permits all below it, unless they are
// excluded again, and an exclusion always wins. So one certificate cannot say
// "achromat.ai, mom.achromat.ai and no other subdomain". The stored root, which
// is the first certificate in CertFile, therefore leaves out each host that lies
// above another. Such a host gets a root of its own, derived at every start.

// newCertFile returns the content of a new CertFile. The derived roots are in it
// for agents that trust this file alone; sidesign itself never reads them back.
func newCertFile(key *ecdsa.PrivateKey, hosts []string, now time.Time, organization ...string) ([]byte, error) {
	lowest := slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return isAbove(host, hosts) })
	template := rootTemplate(rand.Text(), lowest)
	template.Subject.Organization = organization
	template.NotBefore, template.NotAfter = now.Add(-backdate), now.Add(caLifetime)
	template.SerialNumber = serialNumber([]byte(rand.Text()))
	stored, err := selfSign(template, key)
	if err != nil {
		return nil, err
	}
	roots, err := withDerivedRoots(key, stored, hosts)
	var content []byte
	for _, root := range roots {
		content = append(content, encodeCertificate(root.Raw)...)
	}
	return content, err
}

// withDerivedRoots returns stored, and a root for each of hosts that lies above one of stored's.
func withDerivedRoots(key *ecdsa.PrivateKey, stored *x509.Certificate, hosts []string) ([]*x509.Certificate, error) {
	roots, covered := []*x509.Certificate{stored}, stored.PermittedDNSDomains
	for _, host := range hosts {
		if isAbove(host, covered) && !slices.Contains(covered, host) {
			root, err := deriveRoot(key, stored, host)
			if err != nil {
				return nil, fmt.Errorf("cannot derive the CA's certificate for %s: %w", host, err)
			}
			roots = append(roots, root)
		}
	}
	return roots, nil
}

// deriveRoot returns the same bytes on every start and replica. Clients find an
// issuer by its subject and key id, so those must differ from the stored root's,
// and agents keep their copy, so no release may change how they are computed.
func deriveRoot(key *ecdsa.PrivateKey, stored *x509.Certificate, host string) (*x509.Certificate, error) {
	id := sha256.Sum256(slices.Concat(stored.RawSubjectPublicKeyInfo, []byte(host)))
	template := rootTemplate(base32.StdEncoding.EncodeToString(id[:]), []string{host})
	template.SubjectKeyId = id[:20]
	template.NotBefore, template.NotAfter = stored.NotBefore, stored.NotAfter
	// A renewal keeps the subject, and an issuer must not use a serial number twice.
	template.SerialNumber = serialNumber(slices.Concat(stored.Raw, []byte(host)))
	return selfSign(template, key)
}

// rootTemplate describes a root for exactly these hosts. Its subject ends in the
// start of label, as clients may trust the roots of several installations.
func rootTemplate(label string, hosts []string) *x509.Certificate {
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: namePrefix + label[:8]},
		IsCA:    true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage:                    x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		ExtKeyUsage:                 []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		PermittedDNSDomainsCritical: true,
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			if v4 := ip.To4(); v4 != nil {
				ip = v4
			}
			root.PermittedIPRanges = append(root.PermittedIPRanges, &net.IPNet{IP: ip, Mask: net.CIDRMask(8*len(ip), 8*len(ip))})
			continue
		}
		root.PermittedDNSDomains = append(root.PermittedDNSDomains, host)
		root.ExcludedDNSDomains = append(root.ExcludedDNSDomains, "."+host)
	}
	if root.PermittedIPRanges == nil { // A kind of name that no constraint mentions is unconstrained.
		root.ExcludedIPRanges = []*net.IPNet{
			{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(0, 32)}, {IP: net.IPv6zero, Mask: net.CIDRMask(0, 128)},
		}
	}
	return root
}

func serialNumber(seed []byte) *big.Int {
	sum := sha256.Sum256(seed)
	return new(big.Int).SetBytes(sum[:16])
}

func selfSign(template *x509.Certificate, key *ecdsa.PrivateKey) (*x509.Certificate, error) {
	// With no source of randomness, crypto/ecdsa signs deterministically, by RFC 6979.
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// isAbove reports whether one of others is a subdomain of host.
func isAbove(host string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return strings.HasSuffix(other, "."+host) })
}

func hostsOf(root *x509.Certificate) []string {
	hosts := slices.Clone(root.PermittedDNSDomains)
	for _, network := range root.PermittedIPRanges {
		hosts = append(hosts, network.IP.String())
	}
	return hosts
}
