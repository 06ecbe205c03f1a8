package quota

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"sidesign/internal/achromat"
	"sidesign/internal/chain"
)

// refreshInterval is how far a replica's counts can lag behind the others', and
// how often it tries a store that is down.
const refreshInterval = time.Second

//go:embed exchange.lua
var exchangeSource string

var exchangeScript = redis.NewScript(exchangeSource)

// keepFresh refreshes the counts until ctx ends.
func (s *Step) keepFresh(ctx context.Context) {
	ticker := time.NewTicker(refreshInterval)
	defer ticker.Stop()
	for {
		s.refresh(ctx)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// refresh syncs with the store, and is also what brings a failed one back into
// use, for the cache as well.
func (s *Step) refresh(ctx context.Context) {
	t := s.current()[0]
	t.mu.Lock()
	t.raiseLocked(counter{kind: alive, replica: s.replica}, s.fleet.nextBeat())
	t.mu.Unlock()
	if s.opts.Store.Probe(ctx, s.sync) {
		s.fleet.update(t.snapshot())
		for _, t := range s.current() {
			t.mu.Lock()
			clear(t.alone)
			t.mu.Unlock()
		}
	}
}

// sync merges this hour's tallies and the server's copies of them into each other.
func (s *Step) sync(ctx context.Context, server redis.Cmdable) error {
	tallies := s.current()
	failures := make([]error, len(tallies))
	var running sync.WaitGroup // A distant server is waited for once.
	for i, t := range tallies {
		running.Go(func() { _, failures[i] = s.exchange(ctx, server, t, ask, t.snapshot(), claim{}) })
	}
	running.Wait()
	return cmp.Or(failures...)
}

// current returns this hour's tallies for the key in use.
func (s *Step) current() []*tally {
	publicKey, now := s.opts.Identity.Key().PublicKey(), s.now()
	return []*tally{s.ledger.tally(publicKey, achromat.Recall, now), s.ledger.tally(publicKey, achromat.Calibrate, now)}
}

func (t *tally) snapshot() counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.counts)
}

// publish tells the other replicas at once of a change that req made in t.
func (s *Step) publish(req *chain.Request, t *tally) {
	s.opts.Store.Try(&req.SideWait, func(ctx context.Context, server redis.Cmdable) error {
		t.mu.Lock()
		news := maps.Clone(t.unsent)
		t.mu.Unlock()
		_, err := s.exchange(ctx, server, t, tell, news, claim{})
		return err
	})
}

// A verb is what the script is asked for, once it has taken in the news.
type verb string

const (
	tell verb = "tell" // nothing more
	ask  verb = "ask"  // the charge that is claimed, or else all that the server knows
)

// exchange sends news to the server, and merges the answer into t. The zero claim is never granted.
func (s *Step) exchange(
	ctx context.Context, server redis.Cmdable, t *tally, v verb, news counts, cl claim,
) (granted bool, err error) {
	args := []any{
		string(v), cl.counter.field(), cl.counter.client, cl.ownBound, cl.allBound, pauseCounter.field(), cl.pausedUntil,
	}
	for c, n := range news {
		args = append(args, c.field(), n)
	}
	name := t.name()
	reply, err := exchangeScript.Run(ctx, server, []string{name, name + ":charges"}, args...).StringSlice()
	if err != nil {
		return false, err
	}
	shared := counts{}
	for i := 1; i+1 < len(reply); i += 2 {
		c, named := parseCounter(reply[i])
		if n, err := strconv.ParseInt(reply[i+1], 10, 64); named && err == nil {
			shared[c] = n
		}
	}
	t.merge(news, shared, s.now())
	return len(reply) > 0 && reply[0] == "charged", nil
}

// name is the window's key in the store. It has a digest in place of the public key.
// Replicas of different releases run side by side, so names and fields must not change.
func (w window) name() string {
	fingerprint := sha256.Sum256([]byte(w.publicKey))
	return fmt.Sprintf("sidesign:quota:%x:%s:%d", fingerprint[:12], w.route, w.hour)
}

func (c counter) field() string { return string(c.kind) + ":" + c.replica + ":" + c.client }

func parseCounter(field string) (counter, bool) {
	parts := strings.SplitN(field, ":", 3)
	if len(parts) != 3 {
		return counter{}, false
	}
	return counter{kind: counterKind(parts[0]), replica: parts[1], client: parts[2]}, true
}
