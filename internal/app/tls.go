package app

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync/atomic"

	"sidesign/internal/fleet/clients"
	"sidesign/internal/observe/admin"
	"sidesign/internal/text/textfile"
)

// loadTLS reads the proxy listener's certificate, and follows its renewals.
func (a *App) loadTLS() error {
	certFile, keyFile := a.TLSCertFile, a.TLSKeyFile
	var current atomic.Pointer[tls.Certificate]
	a.tls = &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil },
		NextProtos:     []string{"http/1.1"},
	}
	if err := a.useClientCertificates(a.tls); err != nil {
		return err
	}
	return a.files.Add("tls", func() error {
		certPEM, certErr := os.ReadFile(certFile)
		keyPEM, keyErr := os.ReadFile(keyFile)
		pair, err := tls.X509KeyPair(textfile.Clean(certPEM), textfile.Clean(keyPEM))
		if err := cmp.Or(certErr, keyErr, err); err != nil {
			return fmt.Errorf("cannot use SIDESIGN_TLS_CERT_FILE %s with SIDESIGN_TLS_KEY_FILE %s: %w", certFile, keyFile, err)
		}
		current.Store(&pair)
		validity := admin.Validity{NotBefore: pair.Leaf.NotBefore, NotAfter: pair.Leaf.NotAfter}
		for _, der := range pair.Certificate[1:] { // A chain ends with the first of its links to do so.
			if link, err := x509.ParseCertificate(der); err == nil && link.NotAfter.Before(validity.NotAfter) {
				validity.NotAfter = link.NotAfter
			}
		}
		a.tlsValidity.Store(&validity)
		return nil
	}, certFile, keyFile)
}

// TLSValidity returns the life of the listener's certificate, or nil if none has been read.
func (a *App) TLSValidity() *admin.Validity { return a.tlsValidity.Load() }

// useClientCertificates has the listener verify a client's certificate, if it
// presents one, by the CA file as it is at that moment.
func (a *App) useClientCertificates(config *tls.Config) error {
	path := a.TLSClientCAFile
	if path == "" || a.clients == nil {
		return nil
	}
	var current atomic.Pointer[x509.CertPool]
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		asking := config.Clone()
		asking.ClientAuth, asking.ClientCAs = tls.VerifyClientCertIfGiven, current.Load()
		return asking, nil
	}
	return a.files.Add("client_ca", func() error {
		authorities, err := clients.ReadAuthorities(path)
		if err != nil {
			return fmt.Errorf("cannot use SIDESIGN_TLS_CLIENT_CA_FILE %s: %w", path, err)
		}
		pool := x509.NewCertPool()
		for _, authority := range authorities {
			pool.AddCert(authority)
		}
		a.clients.Trust(authorities)
		current.Store(pool)
		return nil
	}, path)
}
