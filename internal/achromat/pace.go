package achromat

import (
	"math/rand/v2"
	"time"
)

const (
	// A wait of more than longWait is not worth holding a request for.
	longWait = 2 * time.Minute

	// How often to ask, while waiting, whether another process has registered the key.
	shortPoll = 2 * time.Second
	longPoll  = time.Minute
)

// A remedy is what a failed registration calls for.
type remedy int

const (
	tryAgain         remedy = iota // with a new challenge, soon
	askAfterLoss                   // the reply was lost, so the key may be registered after all
	askAfterRace                   // another process may just have registered the key
	waitForMinute                  // the network's ten calls a minute are spent
	waitForAllowance               // the network's ten keys a day are spent
	retryThenWait                  // the service refused work that we believe is right, so its protocol may have changed
	waitForChange                  // nothing helps until the service or sidesign changes
)

// A pace spaces attempts to register, keeping one process well under the
// service's limit of ten a minute.
type pace struct {
	attempts  int
	notBefore time.Time
}

func (p *pace) due(now time.Time) bool { return !now.Before(p.notBefore) }

// attempted records an attempt, which failed if f is not nil, and returns when
// the next may start. Successes count too, in case the service keeps forgetting.
func (p *pace) attempted(now time.Time, f *failure) time.Time {
	if now.Sub(p.notBefore) > 15*time.Minute { // Longer than any attempt: the earlier failures no longer count.
		p.attempts = 0
	}
	wait := backoff(p.attempts)
	p.attempts++
	if f != nil {
		switch {
		case f.remedy == waitForMinute:
			wait = jitter(time.Minute, 15*time.Second)
		case f.remedy == waitForAllowance:
			wait = jitter(time.Hour, 10*time.Minute)
		case f.remedy == waitForChange, f.remedy == retryThenWait && p.attempts > 2:
			wait = jitter(10*time.Minute, time.Minute)
		}
		wait = max(wait, f.retryAfter)
	}
	p.notBefore = now.Add(wait)
	return p.notBefore
}

// poll returns how long to wait before asking about the key again.
func (p *pace) poll(now time.Time, stalled bool) time.Duration {
	wait := jitter(shortPoll, time.Second)
	if stalled {
		wait = longPoll
	}
	if p.due(now) {
		return wait
	}
	return min(wait, p.notBefore.Sub(now))
}

// backoff starts under a second, since a mesh may only just be starting, and
// doubles up to 20 s, which with checkTimeout makes one try in every 30 s.
func backoff(failures int) time.Duration {
	ceiling := min(time.Second<<min(failures, 5), 20*time.Second)
	return jitter(ceiling*3/4, ceiling/4)
}

func jitter(least, spread time.Duration) time.Duration { return least + rand.N(spread) }
