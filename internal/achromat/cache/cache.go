// Package cache reuses the lessons that Achromat finds for a recall, and lets
// identical recalls in flight share one call.
//
// Every replica keeps its entries in memory. Valkey, where there is one, is how
// a replica finds the entries of the others.
package cache

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sidesign/internal/service"
	"sidesign/internal/valkey"
	"sidesign/signer"
)

// An Identity is the key whose recalls are cached. It must be safe for concurrent use.
type Identity interface {
	// Key returns the key in use. It can change at any time, and is never nil.
	Key() signer.Signer

	// Now returns the time by the service's clock.
	Now() time.Time
}

// Options configures a [Step].
type Options struct {
	Identity Identity
	TTL      time.Duration // how long a lesson is reused; it must be positive
	Timeout  time.Duration // bounds a recall that others may share, body included
	Store    *valkey.Store // nil keeps the entries to this process
	Metrics  prometheus.Registerer
}

// A Step answers recalls from the cache. It stands before the quota, so that
// what it answers costs the client nothing.
type Step struct {
	opts   Options
	memory *memory

	hits, misses atomic.Uint64
}

// New returns a Step with an empty cache.
func New(opts Options) *Step {
	s := &Step{opts: opts}
	s.memory = newMemory(s.fresh)
	for result, count := range map[string]*atomic.Uint64{"hit": &s.hits, "miss": &s.misses} {
		opts.Metrics.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name:        "sidesign_recall_cache_lookups_total",
			Help:        "Recalls that could be cached, by hit or miss.",
			ConstLabels: prometheus.Labels{"result": result},
		}, func() float64 { return float64(count.Load()) }))
	}
	return s
}

// Status counts this process's recalls that could be cached. A hit is one that
// was answered with no call of its own to the service.
type Status struct {
	Hits   uint64 `json:"hits"`
	Misses uint64 `json:"misses"`
}

// Status returns the counts so far.
func (s *Step) Status() Status { return Status{Hits: s.hits.Load(), Misses: s.misses.Load()} }

// A lookup is a recall that can be cached.
type lookup struct {
	req    *service.Request
	signer signer.Signer // the identity's key when the recall arrived
	key    digest
}

// Handle implements [service.Step]. It answers a recall from the cache, from an
// identical recall in flight, or else from next.
func (s *Step) Handle(ctx context.Context, req *service.Request, next service.Handler) (*service.Reply, error) {
	if req.Route.Kind != service.Recall {
		return next.Handle(ctx, req)
	}
	identity := s.opts.Identity.Key()
	key, ok := keyOf(identity.PublicKey(), req)
	if !ok {
		return next.Handle(ctx, req)
	}
	l := lookup{req: req, signer: identity, key: key}
	for {
		e, call, isLeader := s.memory.getOrJoin(key)
		if e != nil {
			return s.reuse(e), nil
		}
		if isLeader {
			return s.lead(ctx, l, call, next)
		}
		select {
		case <-call.done:
		case <-ctx.Done():
			return nil, service.Unreachable("the request was given up while it waited for an identical recall")
		}
		req.StoreWait += call.storeWait
		if call.entry != nil {
			return s.reuse(call.entry), nil
		}
		// If the leader's share was spent, the loop makes a follower the next leader.
		// After any other failure each follower calls for itself. Otherwise they would
		// wait out a slow failure one after another.
		if !call.refused {
			reply, _, err := s.fetch(ctx, l, next)
			return reply, err
		}
	}
}

// lead answers a recall from the store or from next, and gives the outcome to call's followers.
func (s *Step) lead(ctx context.Context, l lookup, call *sharedCall, next service.Handler) (reply *service.Reply, err error) {
	before := l.req.StoreWait
	defer func() {
		call.storeWait = l.req.StoreWait - before
		s.memory.finish(l.key, call)
	}()
	if e := s.load(l); e != nil && s.fresh(e) {
		s.memory.put(e)
		call.entry = e
		return s.reuse(e), nil
	}
	reply, call.entry, err = s.fetch(ctx, l, next)
	call.refused = err != nil && service.ErrorFrom(err, l.req.Method).Status == http.StatusTooManyRequests
	return reply, err
}

// fetch gets a recall's reply from next, and caches it if it has a lesson. The
// entry is nil unless the reply is a 200 that others can be given.
//
// It goes on when the caller hangs up: others may be waiting, and the quota is
// spent either way. It does so on the caller's goroutine, so that the request
// still counts as in flight and its log line tells what became of it.
func (s *Step) fetch(ctx context.Context, l lookup, next service.Handler) (*service.Reply, *entry, error) {
	s.misses.Add(1)
	detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.opts.Timeout)
	// The caller may still be reading a long reply after this has returned.
	defer func() { context.AfterFunc(ctx, cancel) }()

	reply, err := next.Handle(detached, l.req)
	if err != nil || reply.StatusCode != http.StatusOK {
		return reply, nil, err
	}
	var recall struct {
		Match bool `json:"match"`
	}
	// The key may have changed since the lookup began. Achromat shows a pending
	// lesson only to the key that wrote it, so one key's reply is not for another.
	if reply.SignedBy != l.signer.PublicKey() || json.Unmarshal(reply.Content, &recall) != nil {
		return reply, nil, nil
	}
	now := s.opts.Identity.Now()
	e := &entry{key: l.key, stored: now, expires: now.Add(s.opts.TTL), content: reply.Content}
	if recall.Match && len(e.content) <= maxEntryBytes {
		s.memory.put(e)
		s.save(l, e)
	}
	return reply, e, nil
}

// fresh reports whether e may be reused. It also applies this replica's TTL,
// which may be shorter than that of the replica that stored e.
func (s *Step) fresh(e *entry) bool {
	now := s.opts.Identity.Now()
	return now.Before(e.expires) && now.Sub(e.stored) < s.opts.TTL
}

func (s *Step) reuse(e *entry) *service.Reply {
	s.hits.Add(1)
	reply := service.OwnReply(service.FromCache, e.content)
	reply.Header.Set("Age", strconv.Itoa(int(max(s.opts.Identity.Now().Sub(e.stored), 0)/time.Second)))
	return reply
}

// Reset forgets the entries. It is for a sandbox that has been reset.
func (s *Step) Reset() {
	s.memory.mu.Lock()
	defer s.memory.mu.Unlock()
	for s.memory.order.Len() > 0 {
		s.memory.evictLocked(s.memory.order.Back())
	}
}
