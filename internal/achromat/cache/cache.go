// Package cache reuses what Achromat answers to a recall, be it a lesson or a miss,
// and lets identical recalls in flight share one call.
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
	"golang.org/x/sync/singleflight"

	"sidesign/internal/achromat"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/valkey"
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
	TTL      time.Duration // how long a lesson is reused; zero for not at all
	MissTTL  time.Duration // likewise for a miss
	Timeout  time.Duration // bounds a recall that others may share, with its wait for another and its body
	Store    *valkey.Store // nil keeps the entries to this process
	Metrics  prometheus.Registerer

	// Monotonic is the clock that lifetimes run on. It is [time.Now] if nil.
	Monotonic func() time.Time
}

// A Step answers recalls from the cache. It stands before the quota, so that
// what it answers costs the client nothing.
type Step struct {
	opts     Options
	memory   *memory
	calls    singleflight.Group // of [sharedCall], by key
	pairings pairings

	hits, misses atomic.Uint64
}

// New returns a Step with an empty cache.
func New(opts Options) *Step {
	if opts.Monotonic == nil {
		opts.Monotonic = time.Now
	}
	s := &Step{opts: opts, memory: newMemory()}
	for result, count := range map[string]*atomic.Uint64{"hit": &s.hits, "miss": &s.misses} {
		opts.Metrics.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name:        "sidesign_recall_cache_lookups_total",
			Help:        "Recalls that could be cached, by hit or miss.",
			ConstLabels: prometheus.Labels{"result": result},
		}, func() float64 { return float64(count.Load()) }))
	}
	return s
}

// Lookups counts this process's recalls that could be cached. A hit is one that
// was answered with no call of its own to the service.
type Lookups struct {
	Hits   uint64 `json:"hits"`
	Misses uint64 `json:"misses"`
}

// Status returns the counts so far.
func (s *Step) Status() Lookups { return Lookups{Hits: s.hits.Load(), Misses: s.misses.Load()} }

// A lookup is a recall that can be cached.
type lookup struct {
	req      *chain.Request
	deadline time.Time
	key      digest

	signer signer.Signer // as it was when the recall arrived

	// These are set only if misses are reused.
	task    digest
	pairing pairing // the task's latest that was known before the service was asked
}

// Handle implements [chain.Step]. It answers a recall from the cache, from an
// identical recall in flight, or else from next.
func (s *Step) Handle(ctx context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	if req.Route.Kind == achromat.Calibrate && s.opts.MissTTL > 0 {
		return s.watchCalibration(ctx, req, next)
	}
	if req.Route.Kind != achromat.Recall {
		return next.Handle(ctx, req)
	}
	l := lookup{req: req, deadline: time.Now().Add(s.opts.Timeout), signer: s.opts.Identity.Key()}
	var ok bool
	if l.key, ok = keyOf(l.signer.PublicKey(), req); !ok {
		return next.Handle(ctx, req)
	}
	if s.opts.MissTTL > 0 {
		l.task = taskOf(l.signer.PublicKey(), achromat.CallIn(req))
	}
	for {
		l.pairing = s.pairings.latest(l.task, s.opts.Monotonic())
		if e := s.inMemory(l.key); e != nil {
			return s.reuse(e), nil
		}
		call, failure := s.share(ctx, l, next), 0
		switch {
		case call == nil:
			return nil, errGivenUp()
		case call.leader == req:
			return call.reply, call.err
		case call.err != nil:
			failure = chain.ErrorFrom(call.err, req.Method).Status
		}
		req.SideWait += call.sideWait
		switch {
		case call.entry != nil && (!call.entry.miss || call.pairedAt >= l.pairing.at):
			return s.reuse(call.entry), nil
		case call.entry != nil, failure == http.StatusTooManyRequests:
			// The leader's miss is from before a pairing, or its share was spent.
			// The loop makes a follower the next leader.
		case failure == http.StatusGatewayTimeout:
			timeout := chain.Timeout(req.Method, "Achromat did not answer an identical recall in time")
			timeout.Message = timeout.Reason + "; this one was not sent, so it is safe to try again"
			timeout.Retryable = true
			return nil, timeout
		default:
			// Each follower calls for itself, in the time that it has left. Otherwise
			// they would wait out a slow failure one after another.
			reply, _, err := s.fetch(ctx, l, next)
			return reply, err
		}
	}
}

// A sharedCall is what became of a recall that identical ones have waited for.
// The request that made it is its leader, and those that waited are its followers.
type sharedCall struct {
	entry    *entry        // nil unless there is a 200 to share
	pairedAt int64         // the task's latest pairing that the leader knew of
	sideWait time.Duration // how long the leader waited for Valkey

	// These are the leader's own.
	leader *chain.Request
	reply  *chain.Reply
	err    error
}

// share leads the recall, or follows an identical one that is in flight. It returns nil if a follower gives up.
func (s *Step) share(ctx context.Context, l lookup, next chain.Handler) *sharedCall {
	var taken atomic.Bool // by the leader's work, or by a caller that has gone before that began
	result := s.calls.DoChan(string(l.key[:]), func() (any, error) {
		if taken.Swap(true) {
			return &sharedCall{err: errGivenUp()}, nil
		}
		return s.lead(ctx, l, next), nil
	})
	select {
	case r := <-result:
		return r.Val.(*sharedCall)
	case <-ctx.Done():
	}
	if !taken.Swap(true) {
		return nil
	}
	// A leader stays, so that it counts as in flight and its log line tells what became of it.
	return (<-result).Val.(*sharedCall)
}

func errGivenUp() error {
	return chain.Unreachable("the request was given up while it waited for an identical recall")
}

// lead answers a recall from memory, from the store or from next.
func (s *Step) lead(ctx context.Context, l lookup, next chain.Handler) *sharedCall {
	call, before := &sharedCall{leader: l.req, entry: s.inMemory(l.key)}, l.req.SideWait // A call may have ended just now.
	if call.entry == nil {
		// The store comes first even for a miss in memory: it tells of other replicas' pairings.
		if call.entry = s.load(&l); call.entry != nil {
			s.memory.put(call.entry)
		} else if s.opts.MissTTL > 0 {
			call.entry = s.inMemory(l.missKey())
		}
	}
	if call.entry != nil {
		call.reply = s.reuse(call.entry)
	} else {
		call.reply, call.entry, call.err = s.fetch(ctx, l, next)
	}
	call.sideWait, call.pairedAt = l.req.SideWait-before, l.pairing.at
	return call
}

func (s *Step) inMemory(key digest) *entry {
	if e := s.memory.get(key); e != nil && s.fresh(e) {
		return e
	}
	return nil
}

// fetch gets a recall's reply from next, and caches it if it may be reused. The
// entry is nil unless the reply is a 200 that others can be given.
//
// It goes on when the caller hangs up: others may be waiting, and the quota is
// spent either way.
func (s *Step) fetch(ctx context.Context, l lookup, next chain.Handler) (*chain.Reply, *entry, error) {
	s.misses.Add(1)
	detached, cancel := context.WithDeadline(context.WithoutCancel(ctx), l.deadline)
	// The caller may still be reading a long reply after this has returned.
	defer func() { context.AfterFunc(ctx, cancel) }()

	settled := !s.opts.Monotonic().Before(l.pairing.settles)
	reply, err := next.Handle(detached, l.req)
	if err != nil || reply.StatusCode != http.StatusOK {
		return reply, nil, err
	}
	var recall struct {
		Match           *bool `json:"match"`
		BudgetExhausted bool  `json:"budget_exhausted"`
	}
	// The key may have changed since the lookup began. Achromat shows a pending
	// lesson only to the key that wrote it, so one key's reply is not for another.
	if reply.SignedBy != l.signer.PublicKey() || json.Unmarshal(reply.Content, &recall) != nil {
		return reply, nil, nil
	}
	e := &entry{key: l.key, born: s.opts.Monotonic(), content: reply.Content}
	switch {
	case recall.Match == nil:
	case *recall.Match:
		e.lifetime = s.opts.TTL
	default:
		e.key, e.miss = l.missKey(), true
		if settled && !recall.BudgetExhausted {
			e.lifetime = s.opts.MissTTL
		}
	}
	if e.lifetime > 0 && len(e.content) <= maxEntryBytes {
		s.memory.put(e)
		s.save(l, e)
	}
	return reply, e, nil
}

func (s *Step) age(e *entry) time.Duration { return s.opts.Monotonic().Sub(e.born) }

func (s *Step) fresh(e *entry) bool { return s.age(e) < e.lifetime }

func (s *Step) reuse(e *entry) *chain.Reply {
	s.hits.Add(1)
	reply := chain.OwnReply(chain.FromCache, e.content)
	reply.Header.Set("Age", strconv.Itoa(int(s.age(e)/time.Second)))
	return reply
}
