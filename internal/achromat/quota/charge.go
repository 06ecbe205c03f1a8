package quota

import (
	"context"
	"fmt"
	"maps"

	"github.com/redis/go-redis/v9"

	"sidesign/internal/service"
)

// maxHeadroom is as much headroom as a claim needs. It keeps a huge quota from overflowing a bound.
const maxHeadroom = 1 << 30

// A claim asks the store for one charge. It holds while the charges of its client
// and of all clients are under their bounds, and the pause is the one that was seen.
type claim struct {
	counter            counter
	ownBound, allBound int
	pausedUntil        int64
}

// charge adds one to c in t, or returns the refusal. The decision is always made in
// this process. The store only confirms that other replicas have not used up the
// headroom meanwhile. If they have, t learns of it and req is checked again.
func (s *Step) charge(req *service.Request, t *tally, c counter, now moment) error {
	if s.opts.Clients == nil {
		t.admit(c)
		return nil
	}
	d := s.division(t.route)
	for again := false; s.opts.Store.Usable(&req.StoreWait); again = true {
		cl, news, err := t.claim(d, c, now, again)
		if err != nil {
			return err
		}
		granted := false
		if s.opts.Store.Try(&req.StoreWait, func(ctx context.Context, server redis.Cmdable) (err error) {
			granted, err = s.exchange(ctx, server, t, ask, news, cl)
			return err
		}) && granted {
			t.admit(c)
			return nil
		}
	}
	return t.checkAndCharge(d, c, now)
}

// claim returns the claim for one more charge in c, or the refusal. It charges
// nothing. The counts are those that the store must have before it judges the
// claim: few at first, and all of them after a claim has failed.
func (t *tally) claim(d *division, c counter, now moment, again bool) (claim, counts, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h, err := t.checkLocked(d, c.client, now)
	if err != nil {
		return claim{}, nil, err
	}
	news := counts{c: t.counts[c]} // A store that has lost it would count from nought.
	maps.Copy(news, t.unsent)
	if again {
		maps.Copy(news, t.counts)
	}
	return claim{
		counter: c, ownBound: t.charges[c.client] + min(h.own, maxHeadroom), allBound: t.allCharges + min(h.all, maxHeadroom),
		pausedUntil: t.counts[pauseCounter],
	}, news, nil
}

// checkAndCharge adds one to c, or returns the refusal, in one atomic step.
func (t *tally) checkAndCharge(d *division, c counter, now moment) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, err := t.checkLocked(d, c.client, now)
	if err == nil {
		t.admitLocked(c)
	}
	return err
}

func (t *tally) checkLocked(d *division, client string, now moment) (headroom, error) {
	if wait := t.pause.left(now); wait > 0 {
		return headroom{}, service.RateLimited(fmt.Sprintf(
			"Achromat is taking no %s requests from this key for now; try again after Retry-After", t.route), wait)
	}
	t.usage.use(d)
	h := t.usage.headroom(client)
	if !h.fits() {
		return h, service.RateLimited(fmt.Sprintf(
			"client %s has no share left of this hour's %d %s requests, having made %d; try again after Retry-After",
			client, d.limit, t.route, t.usage.spent[client]), t.end().Sub(now.service))
	}
	return h, nil
}
