package app

import (
	"sidesign/config"
	"sidesign/internal/achromat"
	"sidesign/internal/achromat/cache"
	"sidesign/internal/achromat/quota"
	"sidesign/internal/achromat/receipt"
	"sidesign/internal/achromat/session"
	"sidesign/internal/aigent"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/valkey"
	"sidesign/internal/net/target"
)

// connectServices gives each service that is on its Transport.
func (a *App) connectServices() error {
	toAIgent, toAchromat := a.services.Named(aigent.Name), a.services.Named(achromat.Name)
	if a.settings.Mode == config.Relay {
		return a.connectRelay(toAIgent, toAchromat)
	}
	if err := a.connectAIgent(toAIgent); err != nil { // First, so that no registration begins in a start that then fails.
		return err
	}
	return a.connectAchromat(toAchromat)
}

func (a *App) connectAIgent(svc *chain.Service) error {
	if svc.Origin == nil {
		return nil
	}
	a.aigent = aigent.NewSession(a.ctx, a.home.NewClient(svc.Origin, a.settings.UpstreamTimeout), a.home.NewKeyFetcher())
	a.onClose(a.aigent.Close)
	svc.Transport, svc.Key, a.inputs.Screen.AIgentKey = a.aigent, a.aigent.KeyStatus, a.aigent.Secret
	return a.home.FollowAIgentKey(a.inputs.Watcher, a.aigent.Use)
}

func (a *App) connectAchromat(svc *chain.Service) error {
	if svc.Origin == nil {
		return nil
	}
	s := a.settings
	var store *valkey.Store
	if s.Store != nil {
		store = valkey.Open(s.Store, s.Log)
		a.onClose(func() { _ = store.Close() })
	}
	opts := session.Options{
		NewKeeper: a.home.NewKeeper, Metrics: a.metrics, Receipts: a.receiptStep(),
		Quota: quota.Options{Clients: a.inputs.Clients, Store: store, RecallLimit: s.RecallLimit, CalibrateLimit: s.CalibrateLimit},
		Cache: cache.Options{Store: store, TTL: s.RecallCacheTTL, MissTTL: s.RecallMissTTL, Timeout: s.UpstreamTimeout},
	}
	if a.inputs.Audit != nil {
		opts.Audit = a.inputs.Audit.CalibrationStep()
	}
	a.achromat = session.New(a.ctx, opts)
	a.onClose(a.achromat.Close)
	svc.Transport, svc.Key = a.achromat, a.achromat.KeyStatus
	return a.home.FollowAchromatKey(a.inputs.Watcher, a.achromat.Use)
}

func (a *App) connectRelay(toAIgent, toAchromat *chain.Service) (err error) {
	s := a.settings
	if s.UsesSidecar {
		a.home.Egress.Proxy = nil
	}
	if a.relay, err = a.home.NewRelay(a.inputs.Watcher); err != nil {
		return err
	}
	a.onClose(a.relay.Close)
	if !s.UsesSidecar && s.Signer.Scheme == "http" && !target.IsLoopback(s.Signer.Hostname()) {
		s.Log.Warn("the token for the signer crosses the network in plain HTTP; " +
			"give SIDESIGN_SIGNER_URL as https, unless a mesh encrypts it")
	}
	if toAIgent.Origin != nil {
		toAIgent.Origin, toAIgent.Transport = s.Signer, a.relay
	}
	if toAchromat.Origin != nil { // Its other steps are the signer's to take.
		toAchromat.Origin, toAchromat.Transport = s.Signer, chain.Before(a.relay, achromat.NoteResult{}, a.receiptStep())
	}
	return nil
}

func (a *App) receiptStep() chain.Step {
	s := a.settings
	return receipt.NewStep(receipt.Options{
		Keys: s.EvaluatorKeys, Require: s.Receipts != "report", Relay: s.Mode == config.Relay, Metrics: a.metrics,
		// The settings allow plain http only for loopback. The built-in sandbox signs, so it is held to the real service's rule.
		StandIn: s.Mode == config.Signer && s.Achromat.Scheme == "http",
	})
}
