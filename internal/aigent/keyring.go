package aigent

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/redact"
	"sidesign/internal/service"
)

const causeRevoked = "AIgent Sphere refuses this key; get a new one with `sidesign rotate aigent`, " +
	"or replace the file that SIDESIGN_AIGENT_KEY_FILE names"

// A keyring holds the key in use, and gets one at first need.
type keyring struct {
	obtain  func() (*Key, error)
	maxWait time.Duration // how long a request waits for obtain
	now     func() time.Time
	log     *zap.Logger
	running sync.WaitGroup
	secrets redact.Secrets // the key in use, and the last few before it

	mu      sync.Mutex
	key     *Key
	status  service.KeyStatus
	pending chan struct{} // closed when the running obtain has ended; nil if there is none
}

// get returns the key. Requests that race share one attempt, which outlives them.
func (r *keyring) get(ctx context.Context) (*Key, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.key != nil {
		return r.key, nil
	}
	if r.pending == nil {
		r.pending = make(chan struct{})
		r.running.Go(r.fetch)
	}

	pending := r.pending
	r.mu.Unlock()
	cause := "it is being fetched"
	select {
	case <-pending:
		cause = ""
	case <-time.After(r.maxWait):
	case <-ctx.Done():
	}
	r.mu.Lock()

	if r.key != nil {
		return r.key, nil
	}
	if cause == "" {
		cause = r.status.Cause
	}
	return nil, service.NotReady("there is no AIgent key yet: "+cause, max(r.status.RetryAt.Sub(r.now()), 2*time.Second))
}

func (r *keyring) fetch() {
	key, err := r.obtain()
	if errors.Is(err, errAnotherSidesign) {
		r.log.Warn("another sidesign answers in AIgent Sphere's place, so lessons are taken with its key and none is kept here")
		key, err = parseKey([]byte(redact.Placeholder))
	}
	if err == nil {
		r.use(key)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.pending)
	r.pending = nil
	if r.key != nil {
		return
	}
	if r.status.Cause != err.Error() {
		r.log.Warn("cannot get an AIgent key", zap.Error(err))
	}
	r.status = service.KeyStatus{State: service.Absent, Cause: err.Error()}
	if w, ok := errors.AsType[*wait](err); ok {
		r.status.RetryAt = w.Until
		if w.Limited {
			r.status.State = service.Limited
		}
	}
}

// held returns the key, or nil, and gets none.
func (r *keyring) held() *Key {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.key
}

func (r *keyring) use(key *Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if key.equal(r.key) {
		return
	}
	if r.key != nil {
		r.log.Info("switched to the new AIgent key")
	}
	r.secrets.Add(key.secret())
	r.key, r.status = key, service.KeyStatus{State: service.Unconfirmed}
}

func (r *keyring) reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = service.KeyStatus{State: service.Unconfirmed}
	if r.key == nil {
		r.status.State = service.Absent
	}
}

// recordAnswer records whether the service accepted key. A refusal never leads to
// another key: that is for an operator to decide.
func (r *keyring) recordAnswer(key *Key, accepted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case key != r.key:
	case accepted:
		r.status = service.KeyStatus{State: service.Confirmed}
	case r.status.State != service.Revoked:
		r.status = service.KeyStatus{State: service.Revoked, Cause: causeRevoked}
		r.log.Error(causeRevoked)
	}
}
