package quota

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/redis/go-redis/v9"

	"sidesign/internal/service"
)

// charge counts req in t, or returns the refusal. The decision is always made in
// this process. The store only confirms that other replicas have not used up the
// headroom meanwhile. If they have, t learns of it and req is checked again.
func (s *Step) charge(req *service.Request, t *tally, now time.Time) error {
	c := s.counter(charged, req.Principal)
	if s.opts.Clients == nil {
		t.increment(c)
		return nil
	}
	shares := s.shares(t.route)
	for s.opts.Store.Usable(req) {
		known, headroom, err := t.check(shares, c.client, now)
		if err != nil {
			return err
		}
		confirmed := false
		s.opts.Store.Try(req, func(ctx context.Context, server redis.Cmdable) (err error) {
			confirmed, err = t.exchange(ctx, server, known, c, headroom)
			return err
		})
		if confirmed {
			return nil
		}
	}
	return t.checkAndCharge(shares, c, now)
}

// check returns client's headroom and the counts that it comes from, or the
// refusal. It charges nothing.
func (t *tally) check(s shares, client string, now time.Time) (counts, headroom, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h, err := t.checkLocked(s, client, now)
	if err != nil {
		return nil, h, err
	}
	return maps.Clone(t.counts), h, nil
}

// checkAndCharge adds one to c, or returns the refusal, in one atomic step.
func (t *tally) checkAndCharge(s shares, c counter, now time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, err := t.checkLocked(s, c.client, now)
	if err == nil {
		t.raiseLocked(c, t.counts[c]+1)
	}
	return err
}

func (t *tally) checkLocked(s shares, client string, now time.Time) (headroom, error) {
	if wait := t.pausedUntilLocked().Sub(now); wait > 0 {
		return headroom{}, service.RateLimited(fmt.Sprintf(
			"Achromat is taking no %s requests from this key for now; try again after Retry-After", t.route), wait)
	}
	h := s.headroom(t.spent, client)
	if !h.fits() {
		return h, service.RateLimited(fmt.Sprintf(
			"client %s has no share left of this hour's %d %s requests, having made %d; try again after Retry-After",
			client, s.limit, t.route, t.spent[client]), t.end().Sub(now))
	}
	return h, nil
}
