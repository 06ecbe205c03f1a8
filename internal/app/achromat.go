package app

import (
	"net/http"

	"go.uber.org/zap"

	"sidesign/internal/achromat"
	"sidesign/internal/service"
)

func (a *App) connectAchromat(svc *service.Service) error {
	s := &a.settings
	path, err := s.EnsureAchromatKey()
	if err != nil {
		return err
	}
	keeper := s.newKeeper(a.egress)
	a.onClose(keeper.Wait)
	a.identity, svc.Key, svc.Transport = keeper, keeper, achromat.NewTransport(keeper)

	return a.files.Add("achromat_key", func() error {
		key, err := achromat.ReadKey(path, s.KeyPassphraseFile)
		if err == nil {
			s.Log.Info("read the Achromat key", zap.String("file", path), zap.Stringer("public_key", key))
			keeper.Use(a.ctx, key)
		}
		return err
	}, path, s.KeyPassphraseFile)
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
