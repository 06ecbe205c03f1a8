package app

import (
	"net/http"

	"go.uber.org/zap"

	"sidesign/internal/achromat"
	"sidesign/internal/service"
	"sidesign/internal/sshagent"
	"sidesign/signer"
)

func (a *App) connectAchromat(svc *service.Service) error {
	s := &a.settings
	source, err := a.keySource()
	if err != nil {
		return err
	}
	keeper := s.newKeeper(a.egress)
	a.onClose(keeper.Wait)
	a.identity, svc.Key, svc.Transport = keeper, keeper, achromat.NewTransport(keeper)

	return a.files.Add("achromat_key", func() error {
		key, err := source.read()
		if err == nil {
			s.Log.Info("read the Achromat key", zap.String("file", source.path), zap.String("public_key", key.PublicKey()))
			keeper.Use(a.ctx, key)
		}
		return err
	}, source.path, s.KeyPassphraseFile)
}

// A keySource is the file that the identity comes from.
type keySource struct {
	path, passphraseFile string
	agent                *sshagent.Agent // if set, it has the key, and the file has the public half
}

// keySource returns where the identity is, and first makes one if that is called for.
func (a *App) keySource() (keySource, error) {
	s := &a.settings
	if s.SSHAgentKeyFile != "" {
		return keySource{path: s.SSHAgentKeyFile, agent: a.agent}, nil
	}
	if err := s.AdoptAchromatKey(); err != nil {
		return keySource{}, err
	}
	path, err := s.EnsureAchromatKey()
	return keySource{path: path, passphraseFile: s.KeyPassphraseFile}, err
}

func (k keySource) read() (signer.Signer, error) {
	if k.agent != nil {
		return k.agent.ReadKey(k.path)
	}
	return achromat.ReadKey(k.path, k.passphraseFile)
}

func (s *Settings) newKeeper(transport *http.Transport) *achromat.Keeper {
	return achromat.NewKeeper(achromat.Options{Client: s.newClient(s.achromatOrigin(), transport, s.UpstreamTimeout), Ref: s.AchromatRef, Log: s.Log})
}

// EnsureAchromatKey returns the key's path. Only the state directory's key is ever created.
func (s *Settings) EnsureAchromatKey() (string, error) {
	if s.AchromatKeyFile != "" {
		return s.AchromatKeyFile, nil
	}
	dir, err := s.State()
	if err != nil {
		return "", err
	}
	return dir.Path(achromat.KeyFile), achromat.EnsureKey(dir)
}
