// Package issuer verifies the tokens of one OpenID Connect issuer.
//
// An [Issuer] fetches its keys in the background, and keeps them for as long as
// it cannot get newer ones. So only a token with an unknown key ever waits for
// the network, and then briefly.
package issuer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/chain"
)

const (
	refreshInterval = time.Minute     // bounds the life of a withdrawn key
	retryInterval   = 5 * time.Second // after a failure, and between fetches that callers cause
	fetchTimeout    = 10 * time.Second
	callerWait      = 2 * time.Second // from the start of a fetch
)

var errNoKeys = errors.New("the issuer publishes no RSA, ECDSA or Ed25519 signing key")

// An Issuer tells whose a token is, while [Issuer.Run] runs. It is safe for concurrent use.
type Issuer struct {
	source   Source
	audience string
	log      *zap.Logger

	keys atomic.Pointer[keySet] // empty until a fetch has succeeded
	wake chan struct{}

	mu       sync.Mutex
	pending  *fetch    // running or about to, if not nil
	demanded time.Time // when a caller last caused a fetch
	fetched  time.Time // when one last succeeded
	fault    error     // of the latest
}

// A fetch is one attempt to get the keys, which callers may wait for.
type fetch struct {
	start time.Time
	done  chan struct{}
}

func newFetch() *fetch { return &fetch{time.Now(), make(chan struct{})} }

// New returns an Issuer that accepts the tokens for audience which source's keys have signed.
func New(source Source, audience string, log *zap.Logger) *Issuer {
	i := &Issuer{source: source, audience: audience, log: log, wake: make(chan struct{}, 1), pending: newFetch()}
	i.keys.Store(new(keySet))
	return i
}

// Verify returns whose a valid token is. The error is [ErrNotJWT] or a
// [*chain.Error], which has status 503 if the token may yet prove good.
func (i *Issuer) Verify(ctx context.Context, text string) (chain.Workload, error) {
	hash, keys := sha256.Sum256([]byte(text)), i.keys.Load()
	if id, ok := keys.recall(hash); ok {
		return id.Workload, nil
	}
	t, err := parseToken(text)
	if err != nil {
		return chain.Workload{}, err
	}
	current := true
	// A bad signature calls for a fetch too, since a new key may have an old one's id, or none.
	if err = i.judge(ctx, keys, t); err != nil && !errors.As(err, new(*chain.Error)) {
		current = i.refresh(ctx)
		if newer := i.keys.Load(); newer != keys {
			keys, err = newer, i.judge(ctx, newer, t)
		}
	}
	switch {
	case err == nil:
		workload := chain.Workload{Subject: t.Subject, Pod: t.Kubernetes.Pod.Name}
		keys.verified.Add(hash, identity{workload, t.Expiry.Time()})
		return workload, nil
	case errors.As(err, new(*chain.Error)):
		return chain.Workload{}, err
	case !errors.Is(err, errUnknownKey) && (current || t.keyID != ""):
		return chain.Workload{}, chain.Unauthenticated("the token's signature is not the issuer's", "get a new token")
	case current:
		return chain.Workload{}, chain.Unauthenticated("the token is signed with a key that the issuer does not publish", "get a new token")
	default:
		return chain.Workload{}, chain.NotReady("the token's key is not among those that the signer last got from its issuer", ""+
			"try again, and if it lasts, see the signer's status", retryInterval)
	}
}

// judge returns a [*chain.Error] for a fault that no other keys would mend.
func (i *Issuer) judge(ctx context.Context, keys *keySet, t *token) error {
	if objection := t.objection(keys.issuer, i.audience); objection != nil {
		return objection
	}
	return keys.verify(ctx, t, i.audience)
}

// Recognises reports whether text claims to be a token for us, valid or not. It waits for nothing.
func (i *Issuer) Recognises(text string) bool {
	t, err := parseToken(text)
	name := i.keys.Load().issuer
	return err == nil && t.Audience.Contains(i.audience) && (name == "" || name == t.Issuer)
}

// refresh has the keys fetched, unless a caller did so a moment ago. It waits a
// little for that, and reports whether they are as the issuer has published them since this call began.
func (i *Issuer) refresh(ctx context.Context) bool {
	began := time.Now()
	i.mu.Lock()
	if i.pending == nil && time.Since(i.demanded) >= retryInterval {
		i.pending, i.demanded = newFetch(), time.Now()
		select {
		case i.wake <- struct{}{}:
		default:
		}
	}
	pending := i.pending
	i.mu.Unlock()

	if pending == nil {
		return false
	}
	ctx, cancel := context.WithDeadline(ctx, pending.start.Add(callerWait))
	defer cancel()
	select {
	case <-pending.done:
	case <-ctx.Done():
		return false
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return !pending.start.Before(began) && (i.fault == nil || errors.Is(i.fault, errNoKeys))
}

// Run keeps the keys fresh until ctx ends.
func (i *Issuer) Run(ctx context.Context) {
	for {
		wait := refreshInterval
		if i.update(ctx) != nil {
			wait = retryInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-i.wake:
		case <-time.After(wait):
		}
	}
}

func (i *Issuer) update(ctx context.Context) error {
	i.mu.Lock()
	if i.pending == nil {
		i.pending = newFetch()
	}
	i.mu.Unlock()

	keys, err := fetchKeys(ctx, i.source)
	old := i.keys.Load()
	if keys != nil && !keys.equal(old) {
		i.keys.Store(keys)
		i.log.Info("got the issuer's keys", zap.String("issuer", keys.issuer), zap.Int("keys", len(keys.keys)))
	}

	i.mu.Lock()
	defer i.mu.Unlock()
	switch {
	case err != nil && i.fault == nil && ctx.Err() == nil:
		i.log.Warn("cannot get the issuer's keys; only tokens whose key is known work",
			zap.Stringer("issuer", i.source), zap.Error(err))
	case err == nil && i.fault != nil:
		i.log.Info("the issuer answers again", zap.Stringer("issuer", i.source))
	}
	if i.fault = err; err == nil {
		i.fetched = time.Now()
	}
	close(i.pending.done)
	i.pending = nil
	return err
}

// fetchKeys returns an empty set beside errNoKeys, as that is the issuer's word too.
func fetchKeys(ctx context.Context, source Source) (*keySet, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	found, err := source.fetch(ctx)
	if err != nil {
		return nil, err
	}
	keys := newKeySet(found)
	if len(keys.keys) == 0 {
		return keys, errNoKeys
	}
	return keys, nil
}

// A KeySetState is what is known of an issuer.
type KeySetState struct {
	// Issuer is the name that tokens must give. Until that is known, it is the setting.
	Issuer   string `json:"issuer"`
	Audience string `json:"audience"`

	// Keys counts the signing keys in use, which were last confirmed at FetchedAt.
	Keys      int       `json:"keys"`
	FetchedAt time.Time `json:"fetched_at,omitzero"`

	// Error says why the latest fetch failed.
	Error string `json:"error,omitempty"`
}

// Status waits for nothing.
func (i *Issuer) Status() KeySetState {
	keys := i.keys.Load()
	i.mu.Lock()
	defer i.mu.Unlock()
	status := KeySetState{
		Issuer: cmp.Or(keys.issuer, i.source.String()), Audience: i.audience, Keys: len(keys.keys), FetchedAt: i.fetched.UTC(),
	}
	if i.fault != nil {
		status.Error = i.fault.Error()
	}
	return status
}

// Check fetches source's keys once, and returns the issuer's name and their number.
func Check(ctx context.Context, source Source) (name string, keys int, err error) {
	set, err := fetchKeys(ctx, source)
	if err != nil {
		return "", 0, err
	}
	return set.issuer, len(set.keys), nil
}
