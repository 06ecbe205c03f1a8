package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"sidesign/internal/relay"
	"sidesign/internal/service"
	"sidesign/internal/state"
	"sidesign/internal/target"
)

// IsRelay reports whether requests go to a shared signer, and no key is held here.
func (s *Settings) IsRelay() bool { return s.SignerURL != "" && !s.Sandbox }

// connectRelay sets the Transport of a service that is on. All services share one.
func (a *App) connectRelay(svc *service.Service) (err error) {
	signer := parseOrigin(a.settings.SignerURL)
	if a.relay == nil {
		if a.relay, err = a.settings.openRelay(a.egress, a.files); err != nil {
			return err
		}
		a.onClose(a.relay.Close)
		if signer.Scheme == "http" && !target.IsLoopback(signer.Hostname()) {
			a.settings.Log.Warn("the token for the signer crosses the network in plain HTTP; give SIDESIGN_SIGNER_URL as https, unless a mesh encrypts it")
		}
	}
	svc.Origin, svc.Transport = signer, a.relay
	return nil
}

// openRelay reads the token and the signer's CA, now and whenever files sees them change.
func (s *Settings) openRelay(egress *http.Transport, files *state.Watcher) (*relay.Transport, error) {
	transport := relay.NewTransport(relay.Options{
		Signer: parseOrigin(s.SignerURL), Egress: egress, Timeout: s.UpstreamTimeout, UserAgent: s.userAgent(), Log: s.Log,
	})
	follow := func(name, variable, path string, load func(string) error) error {
		if path == "" {
			return nil
		}
		return files.Add(name, func() error {
			if err := load(path); err != nil {
				return SettingsError{fmt.Errorf("%s: %w", variable, err)}
			}
			return nil
		}, path)
	}
	return transport, errors.Join(
		follow("signer_token", "SIDESIGN_SIGNER_TOKEN_FILE", s.SignerTokenFile, transport.LoadToken),
		follow("signer_ca", "SIDESIGN_SIGNER_CA_FILE", s.SignerCAFile, transport.LoadCA),
	)
}

// SignerStatus returns what a relay knows of its signer. It is nil for any other App.
func (a *App) SignerStatus() *relay.Status {
	if a.relay == nil {
		return nil
	}
	return new(a.relay.Status())
}

// CheckSigner reports why a relay with these settings could not use its signer,
// or nil. It spends no quota.
func (s *Settings) CheckSigner(ctx context.Context) error {
	transport, err := s.openRelay(s.commandTransport(ctx), state.NewWatcher(s.Log))
	if err != nil {
		return err
	}
	defer transport.Close()
	return transport.Check(ctx)
}
