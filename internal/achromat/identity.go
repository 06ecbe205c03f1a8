package achromat

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/service"
	"sidesign/signer"
)

const (
	causeUnderWay = "registration is under way"
	causeRace     = "another process may have registered this key"
	causeRevoked  = "Achromat has revoked this key; get a new one with `sidesign rotate achromat`, " +
		"or replace the file that ACHROMAT_AGENT_KEY_FILE names"
)

// An identity is a key and what is known about it. Nothing of that is stored:
// the service is asked, so no second fact can go stale.
type identity struct {
	service *Service
	key     *signer.Key
	log     *zap.Logger
	stop    context.CancelFunc
	wake    chan struct{} // tells maintain to ask the service again

	mu     sync.Mutex // serialises updates of latest
	latest atomic.Pointer[view]
}

// A view is an unchanging snapshot of what is known about an identity.
type view struct {
	service.KeyStatus
	checked       bool // the first check has ended
	stalled       bool // the next attempt to register is minutes or hours away
	failures      int  // since the last confirmation
	confirmations int
	outdated      chan struct{} // closed when a newer view exists
}

func (v *view) unregistered() bool {
	return v.State == service.Registering || v.State == service.Limited
}

func (v *view) mayWork() bool { return !v.unregistered() && v.State != service.Revoked }

func newIdentity(s *Service, key *signer.Key, stop context.CancelFunc) *identity {
	id := &identity{
		service: s, key: key, stop: stop,
		log:  s.opts.Log.With(zap.Stringer("public_key", key)),
		wake: make(chan struct{}, 1),
	}
	id.latest.Store(&view{KeyStatus: service.KeyStatus{State: service.Unconfirmed}, outdated: make(chan struct{})})
	return id
}

func (id *identity) view() *view { return id.latest.Load() }

func (id *identity) status() Status {
	v := id.view()
	return Status{
		KeyStatus: v.KeyStatus, PublicKey: id.key.PublicKey(), Ready: v.checked && !v.unregistered(),
		ClockOffsetSeconds: id.service.clock.skew().Seconds(),
	}
}

// update publishes a changed copy of the view, and returns the one before it.
func (id *identity) update(change func(*view)) *view {
	id.mu.Lock()
	defer id.mu.Unlock()
	old := id.view()
	v := *old
	change(&v)
	v.outdated = make(chan struct{})
	id.latest.Store(&v)
	close(old.outdated)
	return old
}

func (id *identity) recheck() {
	select {
	case id.wake <- struct{}{}:
	default:
	}
}

func (id *identity) confirm(message string) {
	old := id.update(func(v *view) {
		*v = view{KeyStatus: service.KeyStatus{State: service.Confirmed}, checked: true, confirmations: v.confirmations + 1}
	})
	if old.State != service.Confirmed {
		id.log.Info(message)
	}
	id.service.confirmed(id)
}

func (id *identity) revoked() {
	old := id.update(func(v *view) {
		v.KeyStatus, v.checked, v.stalled = service.KeyStatus{State: service.Revoked, Cause: causeRevoked}, true, false
	})
	if old.State != service.Revoked {
		id.log.Error(causeRevoked)
	}
}

// unknown records that the service does not know the key, unless that word
// predates a confirmation that has come since seen. It reports whether that is news.
func (id *identity) unknown(seen *view) (news bool) {
	id.update(func(v *view) {
		if news = v.confirmations == seen.confirmations && !v.unregistered(); news {
			v.KeyStatus, v.checked = service.KeyStatus{State: service.Registering, Cause: causeUnderWay}, true
		}
	})
	if news {
		id.log.Info("Achromat does not know this key; registering it")
	}
	return news
}

// forgotten is unknown for callers outside maintain, which it sets to work.
func (id *identity) forgotten(seen *view) {
	if id.unknown(seen) {
		id.recheck()
	}
}

// unanswered records a check that told nothing about the key.
func (id *identity) unanswered(err error) {
	old := id.update(func(v *view) {
		v.checked = true
		v.failures++
		if !v.stalled && v.State != service.Revoked {
			v.Cause = err.Error()
		}
	})
	if old.Cause != err.Error() {
		id.log.Warn("cannot check the Achromat identity; will keep trying", zap.Error(err))
	}
}

// postponed records a failed registration.
func (id *identity) postponed(f *failure, until time.Time) {
	id.update(func(v *view) {
		v.KeyStatus = service.KeyStatus{State: service.Registering, Cause: f.cause, RetryAt: until}
		if f.remedy == waitForAllowance {
			v.State = service.Limited
		}
		v.stalled = until.Sub(id.service.clock.raw()) > longWait
		v.failures++
	})
	level := zap.WarnLevel
	if strings.HasPrefix(f.cause, causeRace) {
		level = zap.InfoLevel // Usual among processes that start together.
	}
	id.log.Log(level, "cannot register the Achromat key yet", zap.String("cause", f.cause), zap.Time("retry_at", until))
}
