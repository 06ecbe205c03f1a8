package app

import (
	"crypto/tls"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sidesign/internal/ca"
	"sidesign/proxy"
)

// useForwardProxy makes the listener an HTTPS_PROXY too, if the settings say so.
func (s *Server) useForwardProxy(opts *proxy.Options) error {
	settings := &s.settings
	if !settings.ForwardProxy {
		if settings.CABundleFile != "" {
			settings.Log.Warn("SIDESIGN_CA_BUNDLE_FILE is not written, because SIDESIGN_FORWARD_PROXY is not true")
		}
		return nil
	}
	authority, err := settings.OpenCA()
	if err != nil {
		return err
	}
	s.authority, opts.Intercept = authority, s.watchCA(authority)
	if settings.OtherHosts == "tunnel" {
		opts.Tunnel = s.egress
	}
	if settings.CABundleFile == "" {
		return nil
	}
	if err = authority.WriteBundle(settings.CABundleFile, os.Getenv("SSL_CERT_FILE"), settings.extraRoots...); err == nil {
		err = ca.OfferWgetrc(settings.CABundleFile)
	}
	if err != nil {
		return fmt.Errorf("SIDESIGN_CA_BUNDLE_FILE: %w", err)
	}
	return nil
}

// watchCA returns the CA's way to issue certificates, and makes its end known, since
// an agent that refuses it says only that the handshake failed. It goes on issuing,
// because not every client looks at a root's dates.
func (s *Server) watchCA(authority *ca.Authority) func(host string) (*tls.Certificate, error) {
	expiry := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "sidesign_ca_expiry_timestamp_seconds", Help: "When the forward proxy's CA expires.",
	})
	expiry.Set(float64(authority.Expiry().Unix()))
	s.metrics.MustRegister(expiry)

	var once sync.Once
	return func(host string) (*tls.Certificate, error) {
		if err := authority.CheckDates(); err != nil {
			once.Do(func() { s.settings.Log.Error(err.Error()) })
		}
		return authority.Certificate(host)
	}
}

// CAFault says why agents refuse the forward proxy's CA now. It is nil if they do not, or if there is none.
func (s *Server) CAFault() error {
	if s.authority == nil {
		return nil
	}
	return s.authority.CheckDates()
}

// OpenCA returns the state directory's CA, which it creates if there is none.
func (s *Settings) OpenCA() (*ca.Authority, error) {
	dir, err := s.State()
	if err != nil {
		return nil, err
	}
	open := ca.Open
	if s.Sandbox {
		open = ca.OpenSandbox
	}
	authority, err := open(dir, s.hosts(), time.Now)
	if err != nil {
		return nil, err
	}
	if err := authority.Check(s.hosts()); err != nil {
		s.Log.Warn(err.Error())
	}
	return authority, nil
}
