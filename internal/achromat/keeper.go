// Package achromat is the proxy's side of Achromat Machine Operational Memory:
// which routes are open, which are signed, and keeping the key registered.
//
// The steps of the chain that only its calls pass are in the packages below it.
package achromat

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/internal/keys/state"
	"sidesign/internal/net/upstream"
	"sidesign/signer"
)

// Options configure a [Keeper].
type Options struct {
	Client *upstream.Client
	Ref    string // attribution tag for registrations
	Log    *zap.Logger
	// Dir, if set, is shared with other processes that may have the same key. Only one of them registers at a time.
	Dir state.Dir
	// Lazy is for a process that makes one call. It saves a request, by asking nothing about the key until the service refuses it.
	Lazy bool
}

// A Keeper holds the identity given to [Keeper.Use], and keeps it registered.
type Keeper struct {
	opts  Options
	clock clock
	lease *state.Lease // on registering

	current atomic.Pointer[identity]
	running sync.WaitGroup

	mu   sync.Mutex // guards next, and stores to current
	next *identity  // a key that is to replace current once it is confirmed
}

// NewKeeper returns a Keeper with no identity yet. Call [Keeper.Use] before asking it anything.
func NewKeeper(opts Options) *Keeper {
	return &Keeper{opts: opts, clock: clock{raw: time.Now, after: time.After}, lease: opts.Dir.NewLease("registration")}
}

// Use makes key the identity, and keeps it registered until ctx ends. A key that
// may be working stays in use until the new one is confirmed.
func (k *Keeper) Use(ctx context.Context, key signer.Signer) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.next != nil {
		if k.next.key.PublicKey() == key.PublicKey() {
			return
		}
		k.next.stop()
		k.next = nil
	}
	current := k.current.Load()
	if current != nil && current.key.PublicKey() == key.PublicKey() {
		return
	}

	id := k.start(ctx, key)
	if current != nil && current.snapshot().mayWork() {
		k.next = id
	} else {
		k.replace(id)
	}
}

func (k *Keeper) start(ctx context.Context, key signer.Signer) *identity {
	ctx, stop := context.WithCancel(ctx)
	id := newIdentity(k, key, stop)
	k.running.Go(func() { id.maintain(ctx) })
	return id
}

// confirmed is told of each identity that the service has accepted.
func (k *Keeper) confirmed(id *identity) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.next == id {
		k.next = nil
		k.replace(id)
	}
}

func (k *Keeper) replace(id *identity) {
	if old := k.current.Swap(id); old != nil {
		old.stop()
		id.log.Info("switched to the new Achromat key", zap.String("old_public_key", old.key.PublicKey()))
	}
}

// Wait returns when the work begun by Use has stopped.
func (k *Keeper) Wait() { k.running.Wait() }

// Key returns the key in use.
func (k *Keeper) Key() signer.Signer { return k.current.Load().key }

// Now returns the time by the service's clock. No single reply can move it.
func (k *Keeper) Now() time.Time { return k.clock.now() }

// Status returns what is known of the identity. It is ready once its first
// check has ended without showing the key to be unregistered.
func (k *Keeper) Status() chain.KeyReport {
	k.mu.Lock()
	defer k.mu.Unlock()
	status := k.current.Load().status()
	if k.next != nil {
		status.Next = new(k.next.status())
	}
	return status
}
