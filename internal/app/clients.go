package app

import (
	"fmt"

	"sidesign/internal/clients"
	"sidesign/internal/clients/issuer"
)

// openClients reads the clients file, now and whenever it changes, and starts
// to follow the issuer's keys. It does not wait for those.
func (a *App) openClients() error {
	s := &a.settings
	if s.ClientsFile == "" {
		return nil
	}
	a.clients = new(clients.Registry)
	if s.OIDCIssuer != "" {
		source, err := issuer.ParseSource(s.OIDCIssuer, a.egress)
		if err != nil {
			return SettingsError{fmt.Errorf("SIDESIGN_OIDC_ISSUER: %w", err)}
		}
		a.clients.Issuer = issuer.New(source, s.OIDCAudience, s.Log)
		go a.clients.Issuer.Run(a.ctx)
	}
	return a.files.Add("clients", func() error {
		file, err := clients.Read(s.ClientsFile)
		if err != nil {
			return err
		}
		for _, warning := range s.ClientsWarnings(file) {
			s.Log.Warn(warning)
		}
		a.clients.Use(file)
		return nil
	}, s.ClientsFile)
}

// ClientsWarnings says what in a valid clients file can have no effect under these settings.
func (s *Settings) ClientsWarnings(file *clients.File) (warnings []string) {
	if len(file.Names()) == 0 {
		warnings = append(warnings, "the clients file admits nobody; add a client with `sidesign client add NAME`")
	}
	if file.Uses(clients.OIDCLabel) && s.OIDCIssuer == "" {
		warnings = append(warnings, "the clients file's oidc: lines admit nobody until SIDESIGN_OIDC_ISSUER is set")
	}
	if file.Uses(clients.TLSLabel) && s.TLSClientCAFile == "" {
		warnings = append(warnings, "the clients file's tls: lines admit nobody until SIDESIGN_TLS_CLIENT_CA_FILE is set")
	}
	return warnings
}
