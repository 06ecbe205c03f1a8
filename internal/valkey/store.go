// Package valkey connects replicas to the Valkey or Redis server that they share.
//
// The server may fail or hang at any time, and no request may fail with it. So a
// [Store] bounds how long a request waits, and returns no errors: after any
// failure, the caller goes on with what it holds in memory.
package valkey

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/zap"

	"sidesign/internal/service"
)

// Allowance is the longest that one request waits for the store, over all its operations.
const Allowance = 200 * time.Millisecond

// A Store is the connection to the server. After one failure it is down, and
// requests leave it alone until a [Store.Probe] has succeeded.
//
// A nil Store is always down.
type Store struct {
	client *redis.Client
	log    *zap.Logger
	failed atomic.Bool
}

// An Operation sends commands to the server. Any error marks the store as down.
type Operation func(ctx context.Context, server redis.Cmdable) error

// Open returns the store at url, without waiting for the network. Close it after use.
func Open(url string, log *zap.Logger) (*Store, error) {
	if rest, ok := strings.CutPrefix(url, "valkey"); ok {
		url = "redis" + rest
	}
	opts, err := redis.ParseURL(url)
	if err != nil { // Its text can quote the password.
		return nil, errors.New("SIDESIGN_REDIS_URL: must look like redis://:PASSWORD@HOST:PORT/DATABASE, with a number for the database and only options that go-redis knows")
	}
	opts.MaxRetries = -1 // A command whose reply was lost would run twice.
	opts.DialerRetries = 1
	opts.DialTimeout = time.Second
	opts.ContextTimeoutEnabled = true
	opts.DisableIdentity = true
	opts.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	logging.Disable() // It writes plain lines to standard error, about failures that the Store logs itself.
	return &Store{client: redis.NewClient(opts), log: log}, nil
}

// Close ends the connection.
func (s *Store) Close() error {
	if s == nil {
		return nil
	}
	return s.client.Close()
}

// Up reports whether nothing has failed since the last successful probe.
func (s *Store) Up() bool { return s != nil && !s.failed.Load() }

// Usable reports whether the store is up and req has some of its allowance left.
func (s *Store) Usable(req *service.Request) bool { return s.Up() && req.StoreWait < Allowance }

// Try runs op if the store is usable, and adds the time taken to req.StoreWait.
// It goes on if the agent hangs up, because a write that was cut short would
// leave its outcome unknown.
func (s *Store) Try(req *service.Request, op Operation) {
	if !s.Usable(req) {
		return
	}
	start := time.Now()
	s.run(context.Background(), Allowance-req.StoreWait, op)
	req.StoreWait += time.Since(start)
}

// Probe runs op even if the store is down, and reports success, which brings the
// store back up. The caller supplies op because a server that answers PING may
// still refuse real work, as a full or read-only one does.
func (s *Store) Probe(ctx context.Context, op Operation) bool {
	if s == nil || !s.run(ctx, Allowance, op) {
		return false
	}
	if s.failed.Swap(false) {
		s.log.Info("the shared store is back; replicas share quota and cache again")
	}
	return true
}

// run reports whether op succeeded in time. The end of parent is not the store's failure.
func (s *Store) run(parent context.Context, timeout time.Duration, op Operation) bool {
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	err := op(ctx, s.client)
	if err != nil && parent.Err() == nil && !s.failed.Swap(true) {
		// Redis quotes the arguments of a command that it does not know, and AUTH's is the password.
		reason, _, _ := strings.Cut(err.Error(), ", with args")
		s.log.Warn("the shared store failed; going on with this replica's own quota counts and cache", zap.String("error", reason))
	}
	return err == nil
}
