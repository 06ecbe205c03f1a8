package fleet

import (
	"context"
	"encoding/hex"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/zap"
)

// patience is how much longer a request will wait for the store, over all its calls.
type patience time.Duration

const (
	fullPatience = patience(200 * time.Millisecond)

	// refreshInterval is how far a replica's idea of the counts can lag, and how
	// often it tries a store that has failed.
	refreshInterval = time.Second
)

// A store is the Valkey or Redis server that replicas share. Its methods return
// no errors, since a request's way on is the same after any: local state. After
// one failure requests leave the store alone until a refresh has succeeded.
//
// A nil store is one that is never usable.
type store struct {
	client  *redis.Client
	script  *redis.Script
	log     *zap.Logger
	current func() []*tally
	failed  atomic.Bool

	stop    context.CancelFunc
	stopped chan struct{}
}

func openStore(url string, log *zap.Logger, current func() []*tally) (*store, error) {
	opts, err := redis.ParseURL(url)
	if err != nil { // Its text can quote the password.
		return nil, errors.New("SIDESIGN_REDIS_URL: must look like redis://:PASSWORD@HOST:PORT/DATABASE, with a number for the database and only options that go-redis knows")
	}
	opts.MaxRetries = -1 // A charge whose reply was lost would count twice.
	opts.DialerRetries = 1
	opts.DialTimeout = refreshInterval
	opts.ContextTimeoutEnabled = true
	opts.DisableIdentity = true
	opts.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	logging.Disable() // It writes plain lines to standard error, about failures that call reports.

	ctx, stop := context.WithCancel(context.Background())
	s := &store{
		client:  redis.NewClient(opts),
		script:  redis.NewScript(exchangeScript),
		log:     log,
		current: current,
		stop:    stop,
		stopped: make(chan struct{}),
	}
	go s.keepFresh(ctx)
	return s, nil
}

func (s *store) keepFresh(ctx context.Context) {
	defer close(s.stopped)
	ticker := time.NewTicker(refreshInterval)
	defer ticker.Stop()
	for {
		if s.refresh(ctx) && s.failed.Swap(false) {
			s.log.Info("the shared store is back; replicas share quota and cache again")
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// refresh exchanges this hour's counts with the store, and reports success.
func (s *store) refresh(ctx context.Context) bool {
	wait := fullPatience
	return s.call(ctx, &wait, func(ctx context.Context) error {
		for _, t := range s.current() {
			if _, err := s.exchange(ctx, t, t.snapshot(), counter{}, room{}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *store) close() error {
	if s == nil {
		return nil
	}
	s.stop()
	<-s.stopped
	if s.up() {
		s.refresh(context.Background())
	}
	return s.client.Close()
}

func (s *store) up() bool { return s != nil && !s.failed.Load() }

func (s *store) usable(wait *patience) bool { return s.up() && *wait > 0 }

// call runs do within what is left of wait, and reports success.
func (s *store) call(parent context.Context, wait *patience, do func(context.Context) error) bool {
	start := time.Now()
	ctx, cancel := context.WithTimeout(parent, time.Duration(*wait))
	defer cancel()
	err := do(ctx)
	*wait -= patience(time.Since(start))
	if err != nil && parent.Err() == nil && !s.failed.Swap(true) {
		// Redis quotes the arguments of a command that it does not know, and AUTH's is the password.
		reason, _, _ := strings.Cut(err.Error(), ", with args")
		s.log.Warn("the shared store failed; going on with this replica's own quota counts and cache", zap.String("error", reason))
	}
	return err == nil
}

// try is call for a request's sake. It does not end with the request: a charge
// that was cut short would leave its outcome unknown.
func (s *store) try(wait *patience, do func(context.Context) error) {
	if s.usable(wait) {
		s.call(context.Background(), wait, do)
	}
}

// charge adds one to c, provided that the store has not seen room used up since
// known. Either way t learns what the store knows.
func (s *store) charge(t *tally, known counts, c counter, r room, wait *patience) (done bool) {
	s.try(wait, func(ctx context.Context) (err error) {
		done, err = s.exchange(ctx, t, known, c, r)
		return err
	})
	return done
}

// sync tells the other replicas at once of a change in t.
func (s *store) sync(t *tally, wait *patience) {
	if s.usable(wait) {
		s.charge(t, t.snapshot(), counter{}, room{}, wait)
	}
}

func entryName(key digest) string { return "sidesign:recall:" + hex.EncodeToString(key[:]) }

// get returns the sealed entry for key, or nil.
func (s *store) get(key digest, wait *patience) (sealed []byte) {
	s.try(wait, func(ctx context.Context) (err error) {
		// Unlike GET, this bounds what a planted value can make us read.
		sealed, err = s.client.GetRange(ctx, entryName(key), 0, maxSealedBytes-1).Bytes()
		if redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil
		}
		return err
	})
	return sealed
}

func (s *store) set(key digest, sealed []byte, ttl time.Duration, wait *patience) {
	s.try(wait, func(ctx context.Context) error {
		return s.client.Set(ctx, entryName(key), sealed, ttl).Err()
	})
}
