package app

import (
	"context"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/cache"
	"sidesign/internal/achromat/quota"
	"sidesign/internal/aigent"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/valkey"
)

// A session is all that remembers what the services have said. A process has one for its whole
// life, unless a sandbox is reset: then it is built again, so none of its parts needs a way to forget.
type session struct {
	ctx    context.Context
	cancel context.CancelFunc

	// Each of these is nil while its service is off, and in a relay.
	aigent   *aigent.Transport
	keeper   *achromat.Keeper
	achromat *achromat.Transport
	quota    *quota.Step
	cache    atomic.Pointer[cache.Step] // nil while it is off
}

func (a *App) newSession() *session {
	s := new(session)
	s.ctx, s.cancel = context.WithCancel(a.ctx)
	if a.aigentURL != nil {
		s.aigent = aigent.NewTransport(s.ctx, a.newClient(a.aigentURL, a.UpstreamTimeout), a.NewIssuer())
	}
	if a.achromatURL != nil {
		s.keeper = a.NewKeeper()
		s.achromat = achromat.NewTransport(s.keeper)
	}
	return s
}

// startAchromatSteps needs the session's keeper to have a key.
func (a *App) startAchromatSteps(s *session, store *valkey.Store) {
	s.quota = quota.New(quota.Options{
		Identity: s.keeper, Clients: a.clients, Store: store, Metrics: replacing{a.metrics},
		RecallLimit: a.RecallLimit, CalibrateLimit: a.CalibrateLimit,
	})
	a.startCache(s, store)
}

func (a *App) startCache(s *session, store *valkey.Store) {
	if a.RecallCacheTTL > 0 || a.RecallMissTTL > 0 {
		s.cache.Store(cache.New(cache.Options{
			Identity: s.keeper, Store: store, Metrics: replacing{a.metrics},
			TTL: a.RecallCacheTTL, MissTTL: a.RecallMissTTL, Timeout: a.UpstreamTimeout,
		}))
	}
}

func (s *session) cacheStep() chain.Step {
	if step := s.cache.Load(); step != nil {
		return step
	}
	return nil
}

// close returns when no key is on its way, and so none would be lost by exiting.
func (s *session) close() {
	s.cancel()
	if s.quota != nil {
		s.quota.Close()
	}
	if s.keeper != nil {
		s.keeper.Wait()
	}
	if s.aigent != nil {
		s.aigent.Wait()
	}
}

func (a *App) withSession(use func(*session)) {
	a.sessionMu.Lock()
	defer a.sessionMu.Unlock()
	use(a.session.Load())
}

// replacing registers a metric in the place of an earlier session's.
type replacing struct{ prometheus.Registerer }

func (r replacing) MustRegister(collectors ...prometheus.Collector) {
	for _, c := range collectors {
		r.Unregister(c)
		r.Registerer.MustRegister(c)
	}
}
