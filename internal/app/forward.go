package app

import (
	"fmt"
	"os"
	"time"

	"sidesign/internal/ca"
	"sidesign/internal/inbound"
)

// useForwardProxy makes the listener an HTTPS_PROXY too, if the settings say so.
func (s *Server) useForwardProxy(opts *inbound.Options) error {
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
	opts.Intercept = authority.Certificate
	if settings.OtherHosts == "tunnel" {
		opts.Tunnel = s.egress
	}
	if settings.CABundleFile == "" {
		return nil
	}
	if err := authority.WriteBundle(settings.CABundleFile, os.Getenv("SSL_CERT_FILE"), settings.extraRoots...); err != nil {
		return fmt.Errorf("SIDESIGN_CA_BUNDLE_FILE: %w", err)
	}
	return nil
}

// OpenCA returns the state directory's CA, which it creates if there is none.
func (s *Settings) OpenCA() (*ca.Authority, error) {
	dir, err := s.State()
	if err != nil {
		return nil, err
	}
	authority, err := ca.Open(dir, s.hosts(), time.Now)
	if err != nil {
		return nil, err
	}
	if err := authority.Check(s.hosts()); err != nil {
		s.Log.Warn(err.Error())
	}
	return authority, nil
}
