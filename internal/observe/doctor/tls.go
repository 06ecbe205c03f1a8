package doctor

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// describeTLS names the issuer of a connection that has verified. One that is not
// a public CA can read the traffic, which its user should know.
func (r *Report) describeTLS(state *tls.ConnectionState, p probe) {
	switch {
	case state == nil:
	case slices.ContainsFunc(state.VerifiedChains, endsInPublicRoot):
		r.Add("TLS", OK, "issued by %s", issuerOf(state.PeerCertificates[0]))
	default:
		r.Add("TLS", OK, "issued by %s, which this machine trusts but is not a public CA: unless %s is your own, "+
			"that issuer intercepts the traffic",
			issuerOf(state.PeerCertificates[0]), p.URL.Hostname())
	}
}

func endsInPublicRoot(chain []*x509.Certificate) bool {
	for root := range bundle.Roots() {
		if bytes.Contains(root.Certificate, chain[len(chain)-1].RawSubjectPublicKeyInfo) {
			return true
		}
	}
	return false
}

func issuerOf(cert *x509.Certificate) string { return fmt.Sprintf("%.200q", cert.Issuer.String()) }

// explainTLS gives the cause of a failed handshake, and the way out.
func explainTLS(err error, p probe) string {
	failure, ok := errors.AsType[*tls.CertificateVerificationError](err)
	if !ok {
		return fmt.Sprintf("the handshake failed (%v); check the URL's scheme and port, "+
			"and ask whether a firewall filters TLS to %s", err, p.URL.Hostname())
	}
	leaf := failure.UnverifiedCertificates[0]
	if now := time.Now(); now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
		return fmt.Sprintf("the certificate from %s is valid from %s to %s, and this machine's clock says %s; set the clock, "+
			"or have the certificate renewed",
			issuerOf(leaf), leaf.NotBefore.UTC().Format(time.DateTime), leaf.NotAfter.UTC().Format(time.DateTime),
			now.UTC().Format(time.DateTime))
	}
	if errors.As(err, new(x509.HostnameError)) {
		return fmt.Sprintf("the certificate from %s is not for %s; a captive portal or a filter may answer in its place: "+
			"log in to the network, or correct the URL",
			issuerOf(leaf), p.URL.Hostname())
	}
	return fmt.Sprintf("the certificate is issued by %s, which this machine does not trust: a proxy probably intercepts TLS. "+
		"If that issuer is your organisation's, get its certificate as PEM and name the file in %s", issuerOf(leaf), p.CASetting)
}
