package aigent

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"

	"sidesign/internal/chain"
	"sidesign/internal/screen/redact"
)

var revoked = chain.KeyStatus{State: chain.Revoked}.Because(chain.Fault{
	Cause:  "AIgent Sphere refuses this key",
	Advice: "get a new one with `sidesign rotate aigent`, or replace the file that SIDESIGN_AIGENT_KEY_FILE names",
})

// A keyring holds the key in use, and gets one at first need.
type keyring struct {
	obtain  func() (*Key, error)
	maxWait time.Duration // how long a request waits for obtain
	now     func() time.Time
	log     *zap.Logger
	fetches singleflight.Group
	running sync.WaitGroup // those who wait for a fetch, even after their requests have gone
	secrets redact.Secrets // the key in use, and the last few before it

	mu     sync.Mutex
	key    *Key
	status chain.KeyStatus
}

// get returns the key. Requests that race share one attempt, which outlives them.
func (r *keyring) get(ctx context.Context) (*Key, error) {
	if key := r.held(); key != nil {
		return key, nil
	}
	fetched := make(chan struct{})
	r.running.Go(func() {
		_, _, _ = r.fetches.Do("", func() (any, error) { return nil, r.fetch() }) // The status has its error.
		close(fetched)
	})
	cause := "it is being fetched"
	select {
	case <-fetched:
		cause = ""
	case <-time.After(r.maxWait):
	case <-ctx.Done():
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.key != nil {
		return r.key, nil
	}
	wait := max(r.status.RetryAt.Sub(r.now()), 2*time.Second)
	why := cmp.Or(chain.Fault{Cause: cause}, r.status.Fault)
	return nil, chain.NotReady("there is no AIgent key yet: "+why.Cause, why.Advice, wait)
}

func (r *keyring) fetch() error {
	if r.held() != nil { // An attempt has just ended.
		return nil
	}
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
	if r.key != nil {
		return nil
	}
	if r.status.Cause != err.Error() {
		r.log.Warn("cannot get an AIgent key", zap.Error(err))
	}
	r.status = chain.KeyStatus{State: chain.Absent}.Because(err)
	if w, ok := errors.AsType[*wait](err); ok {
		if r.status.RetryAt = w.Until; w.Limited {
			r.status.State = chain.Limited
		}
	}
	return err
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
	r.key, r.status = key, chain.KeyStatus{State: chain.Unconfirmed}
}

// recordAnswer records whether the service accepted key. A refusal never leads to
// another key: that is for an operator to decide.
func (r *keyring) recordAnswer(key *Key, accepted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case key != r.key:
	case accepted:
		r.status = chain.KeyStatus{State: chain.Confirmed}
	case r.status.State != chain.Revoked:
		r.status = revoked
		r.log.Error(revoked.Cause)
	}
}
