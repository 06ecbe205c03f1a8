// Package session is Achromat's end of the chain: its own steps in order, and then the signature.
package session

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/cache"
	"sidesign/internal/achromat/quota"
	"sidesign/internal/chain"
	"sidesign/signer"
)

// Options configure a [Session]. It sets the Identity and the Metrics of Quota and Cache itself.
type Options struct {
	NewKeeper func() *achromat.Keeper
	Quota     quota.Options
	Cache     cache.Options
	Metrics   prometheus.Registerer

	// Audit records a calibration before it is sent, and may be nil. Receipts checks the verdict.
	Audit, Receipts chain.Step
}

// A Session sends requests to Achromat. Call [Session.Use] before any other method, and close it after use.
type Session struct {
	ctx  context.Context
	opts Options

	mu      sync.Mutex // held to replace the memory, or to give it a key
	current atomic.Pointer[memory]
}

// A memory is all that remembers what Achromat has said. A process has one for its whole life, unless
// a sandbox is reset. Then it is built again, so none of its parts needs a way to forget.
type memory struct {
	ctx    context.Context
	cancel context.CancelFunc

	keeper *achromat.Keeper
	quota  *quota.Step
	cache  *cache.Step // nil while it is off
	steps  chain.Handler
}

// New returns a Session that has no key yet. Its work stops when ctx ends.
func New(ctx context.Context, opts Options) *Session {
	opts.Quota.Metrics, opts.Cache.Metrics = replacing{opts.Metrics}, replacing{opts.Metrics}
	return &Session{ctx: ctx, opts: opts}
}

// Use makes key the identity. See [achromat.Keeper.Use].
func (s *Session) Use(key signer.Signer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.current.Load(); m != nil {
		m.keeper.Use(m.ctx, key)
	} else {
		s.current.Store(s.newMemory(key))
	}
}

func (s *Session) newMemory(key signer.Signer) *memory {
	m := memory{keeper: s.opts.NewKeeper()}
	m.ctx, m.cancel = context.WithCancel(s.ctx)
	m.keeper.Use(m.ctx, key)
	s.opts.Quota.Identity, s.opts.Cache.Identity = m.keeper, m.keeper
	m.quota = quota.New(s.opts.Quota)
	return s.withNewCache(m)
}

// withNewCache returns a copy of m that has an empty cache.
func (s *Session) withNewCache(m memory) *memory {
	var reuse chain.Step
	if s.opts.Cache.TTL > 0 || s.opts.Cache.MissTTL > 0 {
		m.cache = cache.New(s.opts.Cache)
		reuse = m.cache
	}
	m.steps = chain.Before(achromat.NewTransport(m.keeper),
		achromat.NoteResult{},
		reuse,
		m.quota,
		s.opts.Audit,
		s.opts.Receipts,
	)
	return &m
}

// Handle implements [chain.Handler].
func (s *Session) Handle(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
	return s.current.Load().steps.Handle(ctx, req)
}

// Restart builds everything again around the same key, for a sandbox that has been reset.
// What is built leaves Valkey alone, since Valkey still has what the sandbox has forgotten.
func (s *Session) Restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opts.Quota.Store, s.opts.Cache.Store = nil, nil
	old := s.current.Load()
	m := s.newMemory(old.keeper.Key())
	for deadline := time.Now().Add(time.Second); !m.keeper.Status().Ready && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond) // So that no probe sees the process as starting again.
	}
	s.current.Store(m)
	old.close()
}

// RestartCache is [Session.Restart] for the cache alone.
func (s *Session) RestartCache() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opts.Cache.Store = nil
	s.current.Store(s.withNewCache(*s.current.Load()))
}

// Key returns the key in use.
func (s *Session) Key() signer.Signer { return s.current.Load().keeper.Key() }

// KeyStatus returns what is known of the identity.
func (s *Session) KeyStatus() chain.KeyReport { return s.current.Load().keeper.Status() }

// QuotaStatus returns what is used of the hour's quotas. It may wait for Valkey.
func (s *Session) QuotaStatus(ctx context.Context) quota.Usage {
	return s.current.Load().quota.Status(ctx)
}

// CacheStatus returns the cache's counts, or nil while it is off.
func (s *Session) CacheStatus() *cache.Lookups {
	if step := s.current.Load().cache; step != nil {
		return new(step.Status())
	}
	return nil
}

// Close returns when no registration is under way.
func (s *Session) Close() {
	if m := s.current.Load(); m != nil {
		m.close()
	}
}

func (m *memory) close() {
	m.cancel()
	m.quota.Close()
	m.keeper.Wait()
}

// replacing registers a metric in the place of an earlier memory's.
type replacing struct{ prometheus.Registerer }

func (r replacing) MustRegister(collectors ...prometheus.Collector) {
	for _, c := range collectors {
		r.Unregister(c)
		r.Registerer.MustRegister(c)
	}
}
