package app

import (
	"sidesign/internal/achromat/cache"
	"sidesign/internal/achromat/quota"
	"sidesign/internal/service"
	"sidesign/internal/valkey"
)

// openStore connects to the Valkey through which replicas share quota and cache.
func (a *App) openStore() error {
	s := &a.settings
	if s.RedisURL == "" || s.achromatOrigin() == nil {
		return nil
	}
	store, err := valkey.Open(s.RedisURL, s.Log)
	if err != nil {
		return SettingsError{err}
	}
	a.store = store
	a.onClose(func() { _ = store.Close() })
	return nil
}

func (a *App) cacheStep() service.Step {
	s := &a.settings
	if a.identity == nil || s.RecallCacheTTL == 0 && s.RecallMissTTL == 0 {
		return service.Pass{}
	}
	a.cache = cache.New(cache.Options{
		Identity: a.identity, Store: a.store, Metrics: a.metrics,
		TTL: s.RecallCacheTTL, MissTTL: s.RecallMissTTL, Timeout: s.UpstreamTimeout,
	})
	return a.cache
}

func (a *App) quotaStep() service.Step {
	if a.identity == nil {
		return service.Pass{}
	}
	a.quota = quota.New(quota.Options{
		Identity: a.identity, Clients: a.clients, Store: a.store, Metrics: a.metrics,
		RecallLimit: a.settings.RecallLimit, CalibrateLimit: a.settings.CalibrateLimit,
	})
	a.onClose(a.quota.Close)
	return a.quota
}
