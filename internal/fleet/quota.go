package fleet

import (
	"fmt"
	"maps"
	"net/http"
	"time"

	"sidesign/internal/service"
	"sidesign/internal/upstream"
)

// A route is one of the service's two metered calls.
type route string

const (
	recall    route = "recall"
	calibrate route = "calibrate"
)

// forward sends req at its client's expense. The charge comes first, so that
// requests in flight count, and is taken back if the service did not make it.
func (f *Fleet) forward(req *http.Request, identity string, r route, wait *patience) (*http.Response, error) {
	now, s, client := f.opts.Now(), f.shares(r), service.From(req.Context()).Client
	t := f.ledger.tally(windowAt(identity, r, now))
	c := claim{shares: s, counter: counter{charged, f.replica, client}, now: now}
	if err := f.charge(t, c, wait); err != nil {
		return nil, err
	}

	resp, err := f.opts.Next.RoundTrip(req)
	changed := false
	if wasFree(resp, err) {
		t.increment(counter{refunded, f.replica, client})
		changed = true
	}
	if err == nil && s.clients != nil && asksForPause(resp) {
		now = f.opts.Now() // The hour may have turned since the charge.
		t = f.ledger.tally(windowAt(identity, r, now))
		t.pause(now.Add(upstream.RetryAfter(resp)))
		changed = true
	}
	if changed {
		f.store.sync(t, wait)
	}
	return resp, err
}

// wasFree reports whether a request ended before the service counted it.
func wasFree(resp *http.Response, err error) bool {
	if err != nil {
		return !service.ErrorFrom(err, http.MethodPost).MayHaveRun()
	}
	switch resp.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests:
		return true
	}
	return false
}

func asksForPause(resp *http.Response) bool {
	return resp.StatusCode == http.StatusTooManyRequests ||
		resp.StatusCode == http.StatusServiceUnavailable && upstream.Code(resp) == "UPSTREAM_CAPACITY"
}

// A claim is one request's bid for a unit of quota.
type claim struct {
	shares
	counter counter
	now     time.Time
}

// charge counts c in t, or returns the refusal. The decision is always made
// here. The store only confirms that other replicas have not used up the room
// meanwhile; if they have, t learns of it and the claim is judged again.
func (f *Fleet) charge(t *tally, c claim, wait *patience) error {
	if c.clients == nil {
		t.increment(c.counter)
		return nil
	}
	for f.store.usable(wait) {
		known, room, err := t.propose(c)
		if err != nil || f.store.charge(t, known, c.counter, room, wait) {
			return err
		}
	}
	return t.charge(c)
}

// propose judges c without counting it, and returns the counts it was judged on.
func (t *tally) propose(c claim) (counts, room, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	room, err := t.judge(c)
	if err != nil {
		return nil, room, err
	}
	return maps.Clone(t.counts), room, nil
}

// charge judges c and counts it in one step.
func (t *tally) charge(c claim) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, err := t.judge(c)
	if err == nil {
		t.raise(c.counter, t.counts[c.counter]+1)
	}
	return err
}

// judge needs the lock held.
func (t *tally) judge(c claim) (room, error) {
	if wait := t.pausedUntil().Sub(c.now); wait > 0 {
		return room{}, service.RateLimited(fmt.Sprintf(
			"Achromat is taking no %s requests from this key for now; try again after Retry-After", t.route), wait)
	}
	client := c.counter.client
	r := c.room(t.spent, client)
	if !r.fits() {
		return r, service.RateLimited(fmt.Sprintf(
			"client %s has no share left of this hour's %d %s requests, having made %d; try again after Retry-After",
			client, c.limit, t.route, t.spent[client]), t.end().Sub(c.now))
	}
	return r, nil
}
