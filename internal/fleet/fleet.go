// Package fleet lets many agents share one Achromat key: it knows the clients,
// divides the key's hourly quotas among them, and reuses recall hits.
//
// Every replica keeps its whole state in memory and decides from it. Valkey,
// where there is one, is how replicas learn of each other's counts and hits, so
// losing it changes what they know and not what they do.
package fleet

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"sidesign/internal/upstream"
	"sidesign/signer"
)

// Options configures a [Fleet]. Its functions may be called from any goroutine,
// from the moment that [New] is.
type Options struct {
	Next     http.RoundTripper  // the Achromat service: signs and sends
	Identity func() *signer.Key // the key in use now; it can change at any time
	Now      func() time.Time   // the service's clock
	Clients  func() *Clients    // the clients now; nil if there is no clients file

	RecallLimit, CalibrateLimit int

	CacheTTL time.Duration // zero turns the cache off
	Timeout  time.Duration // bounds a recall that others may share, body included
	RedisURL string        // empty keeps all state to this process

	Log     *zap.Logger
	Metrics prometheus.Registerer
}

// A Fleet is an [http.RoundTripper] that stands before the Achromat service.
// Without clients it refuses nothing, and only counts.
type Fleet struct {
	opts    Options
	replica string // tells this process's counters from the others'
	ledger  ledger
	cache   *cache // nil if off
	store   *store // nil without replicas

	exhausted atomic.Uint64
	onRecall  func(content []byte) // countExhausted, bound once and not for each request
}

// New returns a Fleet without waiting for the network. Close it after use.
func New(opts Options) (*Fleet, error) {
	f := &Fleet{opts: opts, replica: rand.Text()[:10], ledger: ledger{tallies: map[window]*tally{}}}
	f.onRecall = f.countExhausted
	if opts.RedisURL != "" {
		var err error
		if f.store, err = openStore(opts.RedisURL, opts.Log, f.current); err != nil {
			return nil, err
		}
	}
	if opts.CacheTTL > 0 {
		f.cache = newCache(opts.CacheTTL, opts.Now, f.store)
	}
	if err := opts.Metrics.Register(newCollector(f)); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Close hands the last counts to the other replicas, and leaves the store.
func (f *Fleet) Close() error { return f.store.close() }

// RoundTrip answers a recall from the cache if it can, and charges recalls and
// calibrations to their client. Its own refusals are [*problem.Error] values.
func (f *Fleet) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodPost {
		wait := fullPatience
		switch req.URL.Path {
		case "/api/v1/recall":
			return f.recall(req, &wait)
		case "/api/v1/calibrate":
			return f.forward(req, f.opts.Identity().PublicKey(), calibrate, &wait)
		}
	}
	return f.opts.Next.RoundTrip(req)
}

func (f *Fleet) recall(req *http.Request, wait *patience) (*http.Response, error) {
	identity := f.opts.Identity()
	if f.cache != nil {
		if key, ok := cacheKeyOf(identity.PublicKey(), req); ok {
			return f.recallShared(req, identity, key, wait)
		}
	}
	resp, err := f.forward(req, identity.PublicKey(), recall, wait)
	if err == nil && resp.StatusCode == http.StatusOK {
		upstream.Watch(resp, f.onRecall)
	}
	return resp, err
}

// A recallReply is what the fleet reads of a recall's 200.
type recallReply struct {
	Match           bool `json:"match"`
	BudgetExhausted bool `json:"budget_exhausted"`
}

func parseRecallReply(content []byte) (reply recallReply, ok bool) {
	err := json.Unmarshal(content, &reply)
	return reply, err == nil
}

func (f *Fleet) countExhausted(content []byte) {
	if !bytes.Contains(content, []byte(`"budget_exhausted"`)) { // Spares nearly every reply the parser.
		return
	}
	if reply, ok := parseRecallReply(content); ok && reply.BudgetExhausted {
		f.exhausted.Add(1)
	}
}

// shares returns how r's quota is divided now. Its clients are nil without a file.
func (f *Fleet) shares(r route) shares {
	s := shares{limit: f.opts.RecallLimit}
	if r == calibrate {
		s.limit = f.opts.CalibrateLimit
	}
	if f.opts.Clients != nil {
		s.clients = f.opts.Clients()
	}
	return s
}

// current returns this hour's tallies for the key in use.
func (f *Fleet) current() []*tally {
	identity, now := f.opts.Identity().PublicKey(), f.opts.Now()
	return []*tally{
		f.ledger.tally(windowAt(identity, recall, now)),
		f.ledger.tally(windowAt(identity, calibrate, now)),
	}
}
