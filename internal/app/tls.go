package app

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"os"
	"sync/atomic"

	"sidesign/internal/inbound"
	"sidesign/internal/textfile"
)

// useTLS secures the proxy listener, if there is a certificate, and follows its renewals.
func (s *Server) useTLS(opts *inbound.Options) error {
	certFile, keyFile := s.settings.TLSCertFile, s.settings.TLSKeyFile
	if certFile == "" {
		return nil
	}
	var current atomic.Pointer[tls.Certificate]
	opts.TLS = &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil },
		NextProtos:     []string{"http/1.1"},
	}
	return s.files.Add("tls", func() error {
		certPEM, certErr := os.ReadFile(certFile)
		keyPEM, keyErr := os.ReadFile(keyFile)
		pair, err := tls.X509KeyPair(textfile.Clean(certPEM), textfile.Clean(keyPEM))
		if err := cmp.Or(certErr, keyErr, err); err != nil {
			return fmt.Errorf("cannot use SIDESIGN_TLS_CERT_FILE %s with SIDESIGN_TLS_KEY_FILE %s: %w", certFile, keyFile, err)
		}
		current.Store(&pair)
		return nil
	}, certFile, keyFile)
}
