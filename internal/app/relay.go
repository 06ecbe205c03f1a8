package app

import (
	"errors"

	"sidesign/internal/service"
)

// relaying is the App's part for relay mode.
type relaying struct{}

// IsRelay reports whether requests go to a shared signer, and no key is held here.
func (s *Settings) IsRelay() bool { return s.SignerURL != "" && !s.Sandbox }

// connectRelay sets the Transport of a service that is on.
func (a *App) connectRelay(*service.Service) error {
	return errors.New("SIDESIGN_SIGNER_URL: is not supported yet")
}
