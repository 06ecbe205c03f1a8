package quota

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/redis/go-redis/v9"

	"sidesign/internal/chain"
)

const (
	// maxHeadroom is as much headroom as a claim needs. It keeps a huge quota from overflowing a bound.
	maxHeadroom = 1 << 30
	// claimsAtOnce leaves connections for other work.
	claimsAtOnce = 4
	// maxClaims bounds one request's claims. Each that fails has lost to another replica's.
	maxClaims = 50
	// outageWait is the Retry-After of a refusal that the store's return may end.
	outageWait = 30 * time.Second
)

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
func (s *Step) charge(ctx context.Context, req *chain.Request, t *tally, c counter, now moment) error {
	if s.opts.Clients == nil {
		t.admit(c)
		return nil
	}
	d := s.division(t.route)
	if s.opts.Store == nil {
		return t.chargeAlone(d, c, now, 1)
	}
	// A burst waits here, and not for a connection, so that each claim is made on fresh counts.
	if s.claims.Acquire(ctx, 1) != nil {
		return chain.Overloaded("the request was given up while it waited for its share", "")
	}
	defer s.claims.Release(1)
	for n := 0; n < maxClaims && s.opts.Store.Up(); n++ {
		cl, news, err := t.claim(d, c, now, n > 0)
		if err != nil {
			return err
		}
		granted := false
		if s.opts.Store.Await(&req.SideWait, func(ctx context.Context, server redis.Cmdable) (err error) {
			granted, err = s.exchange(ctx, server, t, ask, news, cl)
			return err
		}) && granted {
			t.admit(c)
			return nil
		}
	}
	return t.chargeAlone(d, c, now, s.fleet.size())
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

// chargeAlone adds one to c without the store, or returns the refusal. It takes each of the other replicas
// to have spent as much as this one since they last agreed, so that together they keep every reserved part.
func (t *tally) chargeAlone(d *division, c counter, now moment, replicas int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, err := t.checkLocked(d, c.client, now); err != nil {
		return err
	}
	if replicas > 1 {
		assumed := t.usage
		assumed.spent = maps.Clone(t.usage.spent)
		for client, n := range t.alone {
			assumed.add(client, n*(replicas-1))
		}
		if assumed.remaining(c.client) < replicas {
			cause := fmt.Sprintf("Valkey is down, and client %s has had this replica's part of its %s requests", c.client, t.route)
			return chain.RateLimited(cause, min(outageWait, t.end().Sub(now.service)))
		}
		t.alone[c.client]++
	}
	t.admitLocked(c)
	return nil
}

func (t *tally) checkLocked(d *division, client string, now moment) (headroom, error) {
	if wait := t.pause.left(now); wait > 0 {
		return headroom{}, chain.RateLimited(fmt.Sprintf(
			"Achromat is taking no %s requests from this key for now", t.route), wait)
	}
	t.usage.use(d)
	h := t.usage.headroom(client)
	if !h.fits() {
		return h, chain.RateLimited(fmt.Sprintf(
			"client %s has no share left of this hour's %d %s requests, having made %d",
			client, d.limit, t.route, t.usage.spent[client]), t.end().Sub(now.service))
	}
	return h, nil
}
