package app

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"go.uber.org/zap"

	"sidesign/config"
	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/valkey"
	"sidesign/internal/guard"
	"sidesign/internal/mcp/server"
	"sidesign/internal/net/target"
)

// Describe is the one list of services, which have no transports yet. Achromat is last
// because it gets the paths that no other claims.
func (a *App) Describe() chain.List {
	return slices.Concat(a.MoreServices, chain.List{
		aigent.Describe(a.aigentURL), achromat.Describe(a.achromatURL, a.AllowedPaths),
	})
}

// Hosts returns the host names that the forward proxy answers for.
func (a *App) Hosts() []string { return a.Describe().Hosts() }

// ServeTools serves the MCP tools to the client at the other end of in and out, until in or ctx ends.
func (a *App) ServeTools(ctx context.Context, in io.Reader, out io.Writer) error {
	return server.NewServer(a, a.Version).Serve(ctx, in, out)
}

func (a *App) connectServices() error {
	own := server.NewServer(a, a.Version).Service()
	guard.New(a, &a.screen, a.metrics).AddTo(own)
	a.services = slices.Insert(a.Describe(), 0, own)
	toAIgent, toAchromat := a.services.Named(aigent.Name), a.services.Named(achromat.Name)
	if a.Mode == config.Relay {
		return a.connectRelay(toAIgent, toAchromat)
	}
	if a.RedisURL != "" && toAchromat.Origin != nil {
		store, err := valkey.Open(a.RedisURL, a.Log)
		if err != nil {
			return config.Fault{Err: err}
		}
		a.store = store
		a.onClose(func() { _ = store.Close() })
	}
	s := a.newSession()
	a.session.Store(s)
	a.onClose(func() { a.session.Load().close() })
	if err := a.connectAIgent(toAIgent); err != nil { // First, so that no registration begins in a start that then fails.
		return err
	}
	if err := a.connectAchromat(toAchromat); err != nil || toAchromat.Origin == nil {
		return err
	}
	a.startAchromatSteps(s, a.store)
	return nil
}

func (a *App) connectRelay(services ...*chain.Service) (err error) {
	if a.relay, err = a.NewRelay(); err != nil {
		return err
	}
	if a.Signer.Scheme == "http" && !target.IsLoopback(a.Signer.Hostname()) {
		a.Log.Warn("the token for the signer crosses the network in plain HTTP; " +
			"give SIDESIGN_SIGNER_URL as https, unless a mesh encrypts it")
	}
	for _, svc := range services {
		if svc.Origin != nil {
			svc.Origin, svc.Transport = a.Signer, a.relay
		}
		if svc.On() && svc.Name == achromat.Name {
			svc.Transport = chain.Before(a.relay, achromat.NoteResult{}, a.receiptStep()) // Every other step is the signer's to take.
		}
	}
	return nil
}

func (a *App) connectAIgent(svc *chain.Service) error {
	if svc.Origin == nil {
		return nil
	}
	if _, err := a.State(); err != nil && a.AIgentKeyFile == "" {
		return err
	}
	svc.Key = func() chain.Status { return a.session.Load().aigent.Status() }
	svc.Transport = chain.HandlerFunc(func(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
		return a.session.Load().aigent.Handle(ctx, req)
	})
	a.screen.AIgentKey = func() string { return a.session.Load().aigent.Secret() }
	path, required := a.AIgentKeyPath(), a.AIgentKeyFile != ""
	return a.files.Add("aigent_key", func() error {
		key, err := aigent.ReadKey(path)
		if err == nil {
			a.withSession(func(s *session) { s.aigent.Use(key) })
			required = true
		} else if !required && errors.Is(err, fs.ErrNotExist) {
			return nil // It is fetched at first need.
		}
		return err
	}, path)
}

func (a *App) connectAchromat(svc *chain.Service) error {
	if svc.Origin == nil {
		return nil
	}
	source, err := a.AchromatKey()
	if err == nil {
		err = source.Ensure(a.Log)
	}
	if err != nil {
		return err
	}
	svc.Key = func() chain.Status { return a.session.Load().keeper.Status() }
	svc.Transport = a.achromatChain()
	return a.files.Add("achromat_key", func() error {
		key, err := source.Read()
		if err == nil {
			a.Log.Info("read the Achromat key", zap.String("file", source.Path), zap.String("public_key", key.PublicKey()))
			a.withSession(func(s *session) { s.keeper.Use(s.ctx, key) })
		}
		return err
	}, source.Path, source.PassphraseFile)
}
