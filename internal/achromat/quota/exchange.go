package quota

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"sidesign/internal/service"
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

// refresh exchanges this hour's counts with the store, and reports success. It
// is also what brings a failed store back into use, for the cache as well.
func (s *Step) refresh(ctx context.Context) bool {
	return s.opts.Store.Probe(ctx, func(ctx context.Context, server redis.Cmdable) error {
		for _, t := range s.current() {
			if err := t.sync(ctx, server); err != nil {
				return err
			}
		}
		return nil
	})
}

// current returns this hour's tallies for the key in use.
func (s *Step) current() []*tally {
	publicKey, now := s.opts.Identity.Key().PublicKey(), s.opts.Identity.Now()
	return []*tally{
		s.ledger.tally(windowAt(publicKey, service.Recall, now)),
		s.ledger.tally(windowAt(publicKey, service.Calibrate, now)),
	}
}

// publish tells the other replicas at once of a change that req made in t.
func (s *Step) publish(req *service.Request, t *tally) { s.opts.Store.Try(req, t.sync) }

// sync merges t and the server's copy of it into each other.
func (t *tally) sync(ctx context.Context, server redis.Cmdable) error {
	_, err := t.exchange(ctx, server, t.snapshot(), counter{}, headroom{})
	return err
}

// exchange sends known to the server, and merges what is new there into t. The
// server also adds one to c, and confirms that, unless h has been used up since known.
func (t *tally) exchange(ctx context.Context, server redis.Cmdable, known counts, c counter, h headroom) (confirmed bool, err error) {
	args := []any{c.field(), c.client, h.own, h.all}
	for c, n := range known {
		args = append(args, c.field(), n)
	}
	reply, err := exchangeScript.Run(ctx, server, []string{t.name()}, args...).StringSlice()
	if err != nil {
		return false, err
	}
	grown := counts{}
	for i := 1; i+1 < len(reply); i += 2 {
		c, named := parseCounter(reply[i])
		if n, err := strconv.ParseInt(reply[i+1], 10, 64); named && err == nil {
			grown[c] = n
		}
	}
	t.merge(grown)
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
