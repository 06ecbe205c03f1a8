package app

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"
	"time"

	"sidesign/internal/aigent"
	"sidesign/internal/service"
	"sidesign/internal/state"
)

func (a *App) connectAIgent(svc *service.Service) error {
	s := &a.settings
	dir, err := s.State()
	if err != nil && s.AIgentKeyFile == "" {
		return err
	}
	transport := aigent.NewTransport(a.ctx, s.newClient(svc.Origin, a.egress, s.UpstreamTimeout), s.newIssuer(dir, a.egress))
	a.onClose(transport.Wait)
	a.aigent, svc.Key, svc.Transport = transport, transport, transport

	path, required := cmp.Or(s.AIgentKeyFile, dir.Path(aigent.KeyFile)), s.AIgentKeyFile != ""
	return a.files.Add("aigent_key", func() error {
		key, err := aigent.ReadKey(path)
		if err == nil {
			transport.Use(key)
			required = true
		} else if !required && errors.Is(err, fs.ErrNotExist) {
			return nil // It is fetched at first need.
		}
		return err
	}, path)
}

func (s *Settings) newIssuer(dir state.Dir, transport *http.Transport) *aigent.Issuer {
	// However short the agents' timeout is, hanging up on this request throws a key away.
	client := s.newClient(s.aigentOrigin(), transport, max(s.UpstreamTimeout, time.Minute))
	return &aigent.Issuer{Dir: dir, Client: client, Log: s.Log, Now: time.Now}
}
