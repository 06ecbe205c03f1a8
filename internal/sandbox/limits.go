package sandbox

import (
	"maps"
	"strconv"
	"time"
)

const day = 24 * time.Hour

// A limit allows count events in each period. The zero limit allows any number.
type limit struct {
	count  int
	period time.Duration
}

type limits struct {
	onboarding     limit // challenges, and registration attempts, from one network
	registrations  limit // from one network, rolling
	recalls        limit // by one key
	lessons        limit // others' lessons first served to one key, rolling
	keyLessons     limit // made by one key before the rest are quarantined, rolling
	networkLessons limit // likewise from one network
	unsigned       limit // unsigned recalls from one network
	allUnsigned    limit // unsigned recalls from all networks together
	feeds          limit // from one network
	previews       limit // calls of Achromat's /mcp from one network
	searches       limit // from one network
	calibrations   limit // by one key
	capacity       limit // calibrations by all keys together
	aigentKeys     limit // issued to one address
	aigentCalls    limit // by one key
}

func realLimits() limits {
	return limits{
		onboarding:     limit{10, time.Minute},
		registrations:  limit{10, day},
		recalls:        limit{240, time.Hour},
		lessons:        limit{50, day},
		keyLessons:     limit{5, time.Hour},
		networkLessons: limit{20, time.Hour},
		unsigned:       limit{30, time.Minute},
		allUnsigned:    limit{3000, time.Hour},
		feeds:          limit{60, time.Minute},
		previews:       limit{60, time.Minute},
		searches:       limit{30, time.Minute},
		calibrations:   limit{120, time.Hour},
		capacity:       limit{1000, time.Hour},
		aigentKeys:     limit{3, day},
		aigentCalls:    limit{dailyBudget, day},
	}
}

// retryAfter is the time until the next window opens, in seconds, rounded up.
func (l limit) retryAfter(now time.Time) string {
	wait := now.Truncate(l.period).Add(l.period).Sub(now)
	return strconv.Itoa(int((wait + time.Second - 1) / time.Second))
}

// A window counts events since the UTC minute, hour or day began.
type window struct {
	start time.Time
	used  int
}

// spend counts one event if l allows it. A refusal costs nothing.
func (w *window) spend(l limit, now time.Time) bool {
	if l.count == 0 {
		return true
	}
	if start := now.Truncate(l.period); start.After(w.start) {
		*w = window{start: start}
	}
	if w.used == l.count {
		return false
	}
	w.used++
	return true
}

// A rolling set counts distinct names over the period that ends now.
type rolling map[string]time.Time

// admit adds name if l allows it. A name that is there already is free.
func (r rolling) admit(name string, l limit, now time.Time) bool {
	if l.count == 0 {
		return true
	}
	r.expire(l, now)
	if _, present := r[name]; present {
		return true
	}
	if len(r) == l.count {
		return false
	}
	r[name] = now
	return true
}

// add counts name whatever l allows, and reports whether it is within l.
func (r rolling) add(name string, l limit, now time.Time) bool {
	if l.count == 0 {
		return true
	}
	r.expire(l, now)
	r[name] = now
	return len(r) <= l.count
}

func (r rolling) expire(l limit, now time.Time) {
	maps.DeleteFunc(r, func(_ string, added time.Time) bool { return now.Sub(added) >= l.period })
}
