package achromat

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/signer"
)

var (
	registering = chain.KeyStatus{State: chain.Registering}.Because(errors.New("registration is under way"))
	revoked     = chain.KeyStatus{State: chain.Revoked}.Because(chain.Fault{
		Cause:  "Achromat has revoked this key",
		Advice: "get a new one with `sidesign rotate achromat`, or replace the file that ACHROMAT_AGENT_KEY_FILE names",
	})
)

// An identity is a key and what is known about it. Nothing of that is stored:
// the service is asked, so no second fact can go stale.
type identity struct {
	keeper *Keeper
	key    signer.Signer
	log    *zap.Logger
	stop   context.CancelFunc
	wake   chan struct{} // tells maintain to ask the service again

	signerFault atomic.Pointer[chain.Fault] // why the latest attempt to sign failed, or nil

	mu     sync.Mutex // serialises updates of latest
	latest atomic.Pointer[snapshot]
}

// A snapshot is what is known about an identity at one moment. It never changes.
type snapshot struct {
	chain.KeyStatus
	checked       bool // the first check has ended
	stalled       bool // the next attempt to register is minutes or hours away
	intercepted   bool // the latest check was answered for another key
	failures      int  // since the last confirmation
	confirmations int
	outdated      chan struct{} // closed when a newer snapshot exists
}

func (v *snapshot) unregistered() bool {
	return v.State == chain.Registering || v.State == chain.Limited
}

func (v *snapshot) mayWork() bool { return !v.unregistered() && v.State != chain.Revoked }

func newIdentity(k *Keeper, key signer.Signer, stop context.CancelFunc) *identity {
	id := &identity{
		keeper: k, key: key, stop: stop,
		log:  k.opts.Log.With(zap.String("public_key", key.PublicKey())),
		wake: make(chan struct{}, 1),
	}
	id.latest.Store(&snapshot{KeyStatus: chain.KeyStatus{State: chain.Unconfirmed}, outdated: make(chan struct{})})
	return id
}

func (id *identity) snapshot() *snapshot { return id.latest.Load() }

func (id *identity) status() chain.KeyReport {
	v := id.snapshot()
	key := v.KeyStatus
	if fault := id.signerFault.Load(); fault != nil && key.State != chain.Revoked {
		key = key.Because(*fault)
	}
	return chain.KeyReport{
		KeyStatus: key, PublicKey: id.key.PublicKey(), Ready: v.checked && !v.unregistered(),
		ClockOffsetSeconds: new(id.keeper.clock.skew().Seconds()),
	}
}

// update publishes a changed copy of the snapshot, and returns the one before it.
func (id *identity) update(change func(*snapshot)) *snapshot {
	id.mu.Lock()
	defer id.mu.Unlock()
	old := id.snapshot()
	v := *old
	change(&v)
	v.outdated = make(chan struct{})
	id.latest.Store(&v)
	close(old.outdated)
	return old
}

// recheck makes maintain ask the service about the key again.
func (id *identity) recheck() {
	select {
	case id.wake <- struct{}{}:
	default:
	}
}

// markSignerFailed has maintain keep trying, so that the status recovers even
// if no request comes.
func (id *identity) markSignerFailed(fault chain.Fault) {
	if id.signerFault.Swap(&fault) == nil {
		id.recheck()
	}
}

func (id *identity) markSignerWorks() {
	if id.signerFault.Load() == nil {
		return
	}
	if fault := id.signerFault.Swap(nil); fault != nil {
		id.update(func(v *snapshot) {
			if v.Fault == *fault {
				v.KeyStatus = v.Because(nil)
			}
		})
		id.log.Info("the Achromat key signs again")
	}
}

func (id *identity) markConfirmed(message string) {
	old := id.update(func(v *snapshot) {
		*v = snapshot{KeyStatus: chain.KeyStatus{State: chain.Confirmed}, checked: true, confirmations: v.confirmations + 1}
	})
	if old.State != chain.Confirmed {
		id.log.Info(message)
	}
	id.keeper.confirmed(id)
}

func (id *identity) markRevoked() {
	old := id.update(func(v *snapshot) {
		v.KeyStatus, v.checked, v.stalled = revoked, true, false
	})
	if old.State != chain.Revoked {
		id.log.Error(revoked.Cause)
	}
}

// markUnknown records that the service does not know the key, and reports whether
// that is news. Seen is the snapshot from before the service was asked: an answer
// that a later confirmation has overtaken is ignored.
func (id *identity) markUnknown(seen *snapshot) (news bool) {
	id.update(func(v *snapshot) {
		if news = v.confirmations == seen.confirmations && !v.unregistered(); news {
			v.KeyStatus, v.checked = registering, true
		}
	})
	if news {
		id.log.Info("Achromat does not know this key; registering it")
	}
	return news
}

// markUnanswered records a check that told nothing about the key.
func (id *identity) markUnanswered(err error) {
	old := id.update(func(v *snapshot) {
		v.checked, v.intercepted = true, errors.Is(err, errIntercepted)
		v.failures++
		if !v.stalled && v.State != chain.Revoked {
			v.KeyStatus = v.Because(err)
		}
	})
	if old.Cause != err.Error() {
		id.log.Warn("cannot check the Achromat identity; will keep trying", zap.Error(err))
	}
}

// markPostponed records a failed registration.
func (id *identity) markPostponed(f *failure, until time.Time) {
	id.update(func(v *snapshot) {
		v.KeyStatus = chain.KeyStatus{State: chain.Registering, RetryAt: until}.Because(f.cause)
		if f.remedy == waitForAllowance {
			v.State = chain.Limited
		}
		v.stalled = until.Sub(id.keeper.clock.raw()) > longWait
		v.failures++
	})
	level := zap.WarnLevel
	if f.remedy == askAfterRace {
		level = zap.InfoLevel // Usual among processes that start together.
	}
	id.log.Log(level, "cannot register the Achromat key yet", zap.NamedError("cause", f.cause), zap.Time("retry_at", until))
}
