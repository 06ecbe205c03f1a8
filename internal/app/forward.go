package app

import (
	"crypto/tls"
	"fmt"
	"os"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sidesign/internal/keys/ca"
	"sidesign/proxy"
)

// useForwardProxy makes the listener an HTTPS_PROXY too, if the plan says so.
func (s *Server) useForwardProxy(opts *proxy.Options) (err error) {
	if !s.ForwardProxy {
		if s.CABundleFile != "" {
			s.Log.Warn("SIDESIGN_CA_BUNDLE_FILE is not written, because SIDESIGN_FORWARD_PROXY is not true")
		}
		return nil
	}
	if s.authority, err = s.OpenCA(); err != nil {
		return err
	}
	if err := s.authority.Check(s.Hosts()); err != nil {
		s.Log.Warn(err.Error())
	}
	opts.Intercept = s.watchCA()
	if s.OtherHosts == "tunnel" {
		opts.Tunnel = s.Egress
	}
	if s.bundle == "" {
		return nil
	}
	if err = s.authority.WriteBundle(s.bundle, os.Getenv("SSL_CERT_FILE"), s.extraRoots...); err == nil {
		err = ca.OfferWgetrc(s.bundle)
	}
	if err != nil {
		return fmt.Errorf("SIDESIGN_CA_BUNDLE_FILE: %w", err)
	}
	return nil
}

// watchCA returns the function that issues certificates, and makes the CA's end known, since
// an agent that refuses it says only that the handshake failed. It goes on issuing,
// because not every client looks at a root's dates.
func (s *Server) watchCA() func(host string) (*tls.Certificate, error) {
	promauto.With(s.metrics).NewGauge(prometheus.GaugeOpts{
		Name: "sidesign_ca_expiry_timestamp_seconds", Help: "When the forward proxy's CA expires.",
	}).Set(float64(s.authority.Expiry().Unix()))
	var once sync.Once
	return func(host string) (*tls.Certificate, error) {
		if err := s.authority.CheckDates(); err != nil {
			once.Do(func() { s.Log.Error(err.Error()) })
		}
		return s.authority.Certificate(host)
	}
}
