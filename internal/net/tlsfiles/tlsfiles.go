// Package tlsfiles holds the certificates of a TLS listener, which may be replaced while it serves.
package tlsfiles

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"os"
	"sync/atomic"
	"time"

	"sidesign/internal/text/textfile"
)

// Files are a listener's certificate, and the CAs of its clients' certificates. They are safe for concurrent use.
type Files struct {
	pair      atomic.Pointer[tls.Certificate]
	validity  atomic.Pointer[Validity]
	clientCAs atomic.Pointer[x509.CertPool]
}

// A Validity is the life of a certificate.
type Validity struct {
	NotBefore time.Time `json:"not_before"`
	NotAfter  time.Time `json:"not_after"`
}

// LoadPair reads the listener's certificate and key. After an error the earlier pair stays in use.
func (f *Files) LoadPair(certFile, keyFile string) error {
	certPEM, certErr := os.ReadFile(certFile)
	keyPEM, keyErr := os.ReadFile(keyFile)
	pair, err := tls.X509KeyPair(textfile.Clean(certPEM), textfile.Clean(keyPEM))
	if err := cmp.Or(certErr, keyErr, err); err != nil {
		return err
	}
	validity := Validity{NotBefore: pair.Leaf.NotBefore, NotAfter: pair.Leaf.NotAfter}
	for _, der := range pair.Certificate[1:] { // A chain expires when its first link does.
		if link, err := x509.ParseCertificate(der); err == nil && link.NotAfter.Before(validity.NotAfter) {
			validity.NotAfter = link.NotAfter
		}
	}
	f.pair.Store(&pair)
	f.validity.Store(&validity)
	return nil
}

// VerifyClientsBy has the listener verify a client's certificate, if the client presents one.
func (f *Files) VerifyClientsBy(authorities []*x509.Certificate) {
	pool := x509.NewCertPool()
	for _, authority := range authorities {
		pool.AddCert(authority)
	}
	f.clientCAs.Store(pool)
}

// Validity returns the life of the listener's certificate. It is nil if there are no Files, or none has been read.
func (f *Files) Validity() *Validity {
	if f == nil {
		return nil
	}
	return f.validity.Load()
}

// Config returns the listener's configuration, by which each handshake uses what was loaded last. It is nil if there are no Files.
func (f *Files) Config() *tls.Config {
	if f == nil {
		return nil
	}
	config := &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return f.pair.Load(), nil },
		NextProtos:     []string{"http/1.1"},
	}
	if f.clientCAs.Load() != nil {
		config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
			asking := config.Clone()
			asking.ClientAuth, asking.ClientCAs = tls.VerifyClientCertIfGiven, f.clientCAs.Load()
			return asking, nil
		}
	}
	return config
}
