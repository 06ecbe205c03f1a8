// Package quota divides the hourly quotas of one Achromat key among the clients
// that share it.
//
// Every replica keeps all the counts in memory and decides from them. Valkey,
// where there is one, is how replicas learn of each other's counts, and while it
// is down each hands out only its own part of what was left.
package quota

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"sidesign/internal/achromat"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/clients"
	"sidesign/internal/fleet/valkey"
	"sidesign/signer"
)

// An Identity is the key whose quotas are divided. Its methods may be called from
// any goroutine, from the moment that [New] is.
type Identity interface {
	// Key returns the key in use. It can change at any time, and is never nil.
	Key() signer.Signer

	// Now returns the time by the service's clock.
	Now() time.Time
}

// Options configures a [Step].
type Options struct {
	Identity Identity
	Clients  *clients.Registry // nil if there is no clients file

	RecallLimit, CalibrateLimit int

	// Monotonic is the clock that pauses run on. It is [time.Now] if nil.
	Monotonic func() time.Time

	Store   *valkey.Store // nil keeps the counts to this process
	Metrics prometheus.Registerer
}

// A Step charges recalls and calibrations to their client, and refuses those of a
// client whose share is spent. Without clients it refuses nothing, and only counts.
type Step struct {
	opts        Options
	replica     string // tells this process's counters from those of other replicas
	ledger      ledger
	fleet       fleet
	claims      *semaphore.Weighted
	exhausted   atomic.Uint64
	exhaustedAt atomic.Pointer[time.Time]
	started     time.Time // on the monotonic clock

	recalls, calibrations atomic.Pointer[division]

	stopRefreshing context.CancelFunc
	refreshing     sync.WaitGroup
}

// New returns a Step without waiting for the network. Close it after use.
func New(opts Options) *Step {
	if opts.Monotonic == nil {
		opts.Monotonic = time.Now
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Step{
		opts: opts, replica: rand.Text()[:10], ledger: ledger{tallies: map[window]*tally{}},
		fleet: fleet{peers: map[string]peer{}}, claims: semaphore.NewWeighted(claimsAtOnce),
		started: opts.Monotonic(), stopRefreshing: cancel,
	}
	opts.Metrics.MustRegister(newCollector(s))
	if opts.Store != nil {
		s.refreshing.Go(func() { s.keepFresh(ctx) })
	}
	return s
}

// Close hands the last counts to the other replicas. Close the store after it.
func (s *Step) Close() {
	s.stopRefreshing()
	s.refreshing.Wait()
	s.opts.Store.Try(new(time.Duration), s.sync)
}

func (s *Step) now() moment {
	return moment{service: s.opts.Identity.Now(), monotonic: s.opts.Monotonic()}
}

// Handle implements [chain.Step]. It charges first, so that requests in flight
// count, and refunds the charge if the service did not make one.
func (s *Step) Handle(ctx context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	route := req.Route.Kind
	if route != achromat.Recall && route != achromat.Calibrate {
		return next.Handle(ctx, req)
	}
	now := s.now()
	t := s.ledger.tally(s.opts.Identity.Key().PublicKey(), route, now)
	c := counter{kind: charged, replica: s.replica, client: req.Principal.Name} // Agents that are not clients share one.
	if err := s.charge(ctx, req, t, c, now); err != nil {
		return nil, err
	}

	reply, err := next.Handle(ctx, req)
	if wasFree(reply, err) {
		t.refund(c)
		s.publish(req, t)
	}
	if err != nil {
		return nil, err
	}
	if asksForPause(reply) {
		s.pause(req, reply)
	} else if s.opts.Clients == nil && reply.StatusCode == http.StatusOK {
		t.pause.until.Store(nil) // Without clients a pause holds nobody back, and is only for the status.
	}
	if route == achromat.Recall && isBudgetExhausted(reply) {
		s.exhausted.Add(1)
		s.exhaustedAt.Store(new(now.service))
	}
	return reply, nil
}

// pause holds back every client for as long as reply asks. The hour and the key
// may both have changed since req was charged.
func (s *Step) pause(req *chain.Request, reply *chain.Reply) {
	now := s.now()
	t := s.ledger.tally(reply.SignedBy, req.Route.Kind, now)
	t.pauseFor(reply.RetryAfter(), now)
	s.publish(req, t)
}

// wasFree reports whether a request ended before the service counted it.
func wasFree(reply *chain.Reply, err error) bool {
	if err != nil {
		return !chain.ErrorFrom(err, http.MethodPost).MayHaveRun()
	}
	switch reply.StatusCode {
	case http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests:
		return true
	case http.StatusUnauthorized:
		return reply.Code != "AGENT_NONCE_REPLAYED" // That code means that an earlier copy was accepted.
	case http.StatusServiceUnavailable:
		return reply.Code == "SERVICE_MISCONFIGURED"
	}
	return false
}

func asksForPause(reply *chain.Reply) bool {
	return reply.StatusCode == http.StatusTooManyRequests ||
		reply.StatusCode == http.StatusServiceUnavailable && reply.Code == "UPSTREAM_CAPACITY"
}

// isBudgetExhausted reports whether a recall was turned down because the key has
// had its lessons for the day.
func isBudgetExhausted(reply *chain.Reply) bool {
	// The search spares nearly every reply the parser.
	if reply.StatusCode != http.StatusOK || !bytes.Contains(reply.Content, []byte(`"budget_exhausted"`)) {
		return false
	}
	var recall struct {
		BudgetExhausted bool `json:"budget_exhausted"`
	}
	return json.Unmarshal(reply.Content, &recall) == nil && recall.BudgetExhausted
}
