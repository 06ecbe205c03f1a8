package quota

import (
	"maps"
	"sync"
	"time"

	"sidesign/internal/service"
)

// A window is one key's hour on one route.
type window struct {
	publicKey string
	route     service.Kind
	hour      int64 // since the Unix epoch, so it starts on the UTC hour
}

func windowAt(publicKey string, route service.Kind, now time.Time) window {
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
	paused   counterKind = "paused" // until when, in Unix milliseconds; it has no replica or client
)

type counts map[counter]int64

// A tally is all that this replica knows of one window.
// Methods whose names end in Locked need mu held.
type tally struct {
	window

	mu     sync.Mutex
	counts counts
	spent  usage // charges less refunds, kept in step with counts
}

// raiseLocked lifts c to n.
func (t *tally) raiseLocked(c counter, n int64) {
	growth := n - t.counts[c]
	if growth <= 0 {
		return
	}
	t.counts[c] = n
	switch c.kind {
	case charged:
		t.spent[c.client] += int(growth)
	case refunded:
		t.spent[c.client] -= int(growth)
	}
}

func (t *tally) increment(c counter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.raiseLocked(c, t.counts[c]+1)
}

func (t *tally) merge(other counts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for c, n := range other {
		t.raiseLocked(c, n)
	}
}

func (t *tally) pause(until time.Time) { t.merge(counts{{kind: paused}: until.UnixMilli()}) }

func (t *tally) pausedUntilLocked() time.Time { return time.UnixMilli(t.counts[counter{kind: paused}]) }

func (t *tally) snapshot() counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.counts)
}

func (t *tally) read() (spent usage, pausedUntil time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.spent), t.pausedUntilLocked()
}

// A ledger holds the tallies of recent windows.
type ledger struct {
	mu      sync.Mutex
	tallies map[window]*tally
}

// tally returns the tally of w, which it starts if there is none.
func (l *ledger) tally(w window) *tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.tallies[w]; t != nil {
		return t
	}
	t := &tally{window: w, counts: counts{}, spent: usage{}}
	for _, old := range l.tallies {
		if old.publicKey == w.publicKey && old.route == w.route {
			_, until := old.read()
			t.pause(until) // A pause can outlast its hour.
		}
		// The last hour stays, since a corrected clock can step back into it.
		if old.route == w.route && old.hour < w.hour-1 {
			delete(l.tallies, old.window)
		}
	}
	l.tallies[w] = t
	return t
}
