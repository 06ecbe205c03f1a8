package aigent

import (
	"context"
	"sync"
	"sync/atomic"

	"sidesign/internal/chain"
	"sidesign/internal/net/target"
	"sidesign/internal/net/upstream"
)

// A Session sends requests to AIgent Sphere through a [Transport]. A process has one Transport for its whole
// life, unless a sandbox is reset. Then it is built again, so it needs no way to forget. Close the Session after use.
type Session struct {
	ctx     context.Context
	client  *upstream.Client
	fetcher *KeyFetcher

	mu      sync.Mutex // held to replace the transport, or to give it a key
	stop    context.CancelFunc
	current atomic.Pointer[Transport]
}

// NewSession returns a Session that asks fetcher for a key at first need. Once ctx ends it starts no new attempt.
func NewSession(ctx context.Context, client *upstream.Client, fetcher *KeyFetcher) *Session {
	s := &Session{ctx: ctx, client: client, fetcher: fetcher}
	s.current.Store(s.newTransport(fetcher))
	return s
}

func (s *Session) newTransport(fetcher *KeyFetcher) *Transport {
	var ctx context.Context
	ctx, s.stop = context.WithCancel(s.ctx)
	return NewTransport(ctx, s.client, fetcher)
}

// Handle implements [chain.Handler].
func (s *Session) Handle(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
	return s.current.Load().Handle(ctx, req)
}

// Use makes key the one that requests carry.
func (s *Session) Use(key *Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current.Load().Use(key)
}

// Secret is [Transport.Secret].
func (s *Session) Secret() string { return s.current.Load().Secret() }

// KeyStatus is [Transport.Status].
func (s *Session) KeyStatus() chain.KeyReport { return s.current.Load().Status() }

// Restart builds the transport again around the same key, for a sandbox that has been reset.
func (s *Session) Restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, fetcher := s.current.Load(), s.fetcher
	s.stop()
	if target.IsLoopback(s.client.Origin().Hostname()) { // A real service's wait holds, whatever a sandbox does.
		fetcher = fetcher.afterReset()
	}
	next := s.newTransport(fetcher)
	if key := old.Key(); key != nil {
		next.Use(key)
	}
	s.current.Store(next)
	old.Wait()
}

// Close returns when no key is on its way, and so none would be lost by exiting.
func (s *Session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
	s.current.Load().Wait()
}
