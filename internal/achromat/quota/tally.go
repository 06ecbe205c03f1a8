package quota

import (
	"sync"
	"sync/atomic"
	"time"

	"sidesign/internal/chain"
)

// A window is one key's hour on one route.
type window struct {
	publicKey string
	route     chain.Kind
	hour      int64 // since the Unix epoch, so it starts on the UTC hour
}

func windowAt(publicKey string, route chain.Kind, now time.Time) window {
	return window{publicKey: publicKey, route: route, hour: now.Unix() / 3600}
}

func (w window) end() time.Time { return time.Unix((w.hour+1)*3600, 0) }

// A counter names a number that only grows. Each replica has its own, so copies
// of a tally merge by taking the larger number, in any order and any number of
// times. That is what carries the counts over an outage, and back into a store
// that has lost them.
type counter struct {
	kind            counterKind
	replica, client string
}

type counterKind string

const (
	charged  counterKind = "charged"
	refunded counterKind = "refunded"

	alive counterKind = "alive" // rises with each of a replica's refreshes

	// A pause is until when the route is paused, in Unix milliseconds by the service's
	// clock. It has no replica or client.
	paused counterKind = "paused"
)

var pauseCounter = counter{kind: paused}

// longestPause is the most that a reply can ask for, with a margin for clocks.
const longestPause = 24*time.Hour + time.Minute

type counts map[counter]int64

// A moment is one time on two clocks. The service's names the hour, and is how
// replicas tell each other a time. Waits are measured on the monotonic one.
type moment struct{ service, monotonic time.Time }

// A pause is when one key's route opens again, on the monotonic clock. The tallies
// of all hours share it.
type pause struct{ until atomic.Pointer[time.Time] }

func (p *pause) left(now moment) time.Duration {
	if until := p.until.Load(); until != nil {
		return max(until.Sub(now.monotonic), 0)
	}
	return 0
}

func (p *pause) extend(now moment, wait time.Duration) {
	until := now.monotonic.Add(wait)
	for {
		old := p.until.Load()
		if old != nil && !until.After(*old) || p.until.CompareAndSwap(old, &until) {
			return
		}
	}
}

// A tally is all that this replica knows of one window.
// Methods whose names end in Locked need mu held.
type tally struct {
	window
	pause     *pause
	wasShared atomic.Bool // the store has answered about it

	mu     sync.Mutex
	counts counts
	unsent counts // what this replica has raised, and the store has yet to hear of

	admitted counts // the requests that this replica has let through

	alone map[string]int // by client, those let through since the store last answered

	// These are kept in step with counts.
	usage      usage          // charges less refunds
	charges    map[string]int // by client
	allCharges int
}

// raiseLocked lifts c to n, and reports whether it was lower.
func (t *tally) raiseLocked(c counter, n int64) bool {
	growth := int(n - t.counts[c])
	if n <= t.counts[c] {
		return false
	}
	t.counts[c] = n
	switch c.kind {
	case charged:
		t.usage.add(c.client, growth)
		t.charges[c.client] += growth
		t.allCharges += growth
	case refunded:
		t.usage.add(c.client, -growth)
	}
	return true
}

// writeLocked is raiseLocked for a change that starts in this replica.
func (t *tally) writeLocked(c counter, n int64) {
	if t.raiseLocked(c, n) {
		t.unsent[c] = n
	}
}

func (t *tally) admit(c counter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.admitLocked(c)
}

// admitLocked sees to it that c covers one more request. Adding one to c would not:
// a charge that is made here and one that the store makes meanwhile would merge into one.
func (t *tally) admitLocked(c counter) {
	t.admitted[c]++
	t.writeLocked(c, t.admitted[c])
}

// refund takes back one of the charges in c.
func (t *tally) refund(c counter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writeLocked(c.refunds(), t.counts[c.refunds()]+1)
	if t.alone[c.client] > 0 {
		t.alone[c.client]--
	}
}

func (c counter) refunds() counter {
	return counter{kind: refunded, replica: c.replica, client: c.client}
}

// merge takes in what the store has answered to a message that held sent.
func (t *tally) merge(sent, shared counts, now moment) {
	t.wasShared.Store(true)
	t.mu.Lock()
	defer t.mu.Unlock()
	for c, n := range sent {
		if t.unsent[c] <= n {
			delete(t.unsent, c)
		}
	}
	for c, n := range shared {
		if t.raiseLocked(c, n) && c == pauseCounter {
			if wait := time.UnixMilli(n).Sub(now.service); wait <= longestPause { // A longer one comes from a wrong clock.
				t.pause.extend(now, wait)
			}
		}
	}
}

// pauseFor holds the route back, here and on the other replicas.
func (t *tally) pauseFor(wait time.Duration, now moment) {
	if wait <= 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pause.extend(now, wait)
	t.writeLocked(pauseCounter, now.service.Add(wait).UnixMilli())
}

// A ledger holds the tallies of recent windows.
type ledger struct {
	mu      sync.Mutex
	tallies map[window]*tally
}

// tally returns the tally of a key's route at a moment. It starts one if there is none.
func (l *ledger) tally(publicKey string, route chain.Kind, now moment) *tally {
	w := windowAt(publicKey, route, now.service)
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.tallies[w]; t != nil {
		return t
	}
	t := &tally{
		window: w, pause: new(pause), counts: counts{}, unsent: counts{}, admitted: counts{}, usage: newUsage(),
		charges: map[string]int{}, alone: map[string]int{},
	}
	for _, old := range l.tallies {
		if old.publicKey == w.publicKey && old.route == w.route {
			t.pause = old.pause
		}
		// The last hour stays, since a corrected clock can step back into it.
		if old.route == w.route && old.hour < w.hour-1 {
			delete(l.tallies, old.window)
		}
	}
	t.pauseFor(t.pause.left(now), now) // A pause can outlast its hour.
	l.tallies[w] = t
	return t
}
