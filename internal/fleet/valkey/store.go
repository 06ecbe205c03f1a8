// Package valkey connects replicas to the Valkey or Redis server that they share.
//
// The server may fail or hang at any time, and no request may fail with it. So a
// [Store] bounds how long a request waits, and returns no errors: after any
// failure, the caller goes on with what it holds in memory.
package valkey

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
)

const (
	// Allowance is the longest that one request waits for a store that is silent, or for what it can do without.
	Allowance = 200 * time.Millisecond

	// operationTimeout is how long an operation goes on, whether or not its request
	// still waits. A new connection to a distant server takes several round trips.
	operationTimeout = 2 * time.Second

	// No request could wait for a new connection to a distant server, so a few are
	// kept ready. One is pinged at each interval, in turn: servers close idle
	// connections, and under TLS go-redis does not notice that before it writes.
	connections  = 8
	pingInterval = 100 * time.Millisecond
)

// A Store is the connection to the server. After one failure it is down, and
// requests leave it alone until a [Store.Probe] has succeeded. It is also down
// while it has kept a request waiting for a whole [Allowance] and answered nothing since.
//
// A nil Store is always down.
type Store struct {
	client *redis.Client
	log    *zap.Logger
	turns  *semaphore.Weighted // one for each connection
	failed atomic.Bool
	warmed atomic.Bool // a probe has opened the connections

	// unanswered is when the oldest wait began that was given up with no answer since, or nil.
	unanswered atomic.Pointer[time.Time]
	answers    atomic.Uint64

	life context.Context // ends with Close
	end  context.CancelFunc
}

// An Operation sends commands to the server. Any error marks the store as down.
// It runs on a goroutine of its own, and may outlast the call that started it.
type Operation func(ctx context.Context, server redis.Cmdable) error

// Open returns the store at an address, without waiting for the network. Close it after use.
func Open(address *Address, log *zap.Logger) *Store {
	opts := address.clientOptions()
	opts.PoolSize, opts.MinIdleConns, opts.PoolFIFO = connections, connections, true
	s := &Store{client: redis.NewClient(opts), log: log, turns: semaphore.NewWeighted(connections)}
	s.life, s.end = context.WithCancel(context.Background())
	go s.keepAlive()
	return s
}

// Close ends the connection.
func (s *Store) Close() error {
	if s == nil {
		return nil
	}
	s.end()
	return s.client.Close()
}

// Up reports whether the server is worth waiting for.
func (s *Store) Up() bool {
	if s == nil || s.failed.Load() {
		return false
	}
	since := s.unanswered.Load()
	return since == nil || time.Since(*since) < Allowance
}

// Usable reports whether the store is up and a request that has waited so long has some allowance left.
func (s *Store) Usable(waited *time.Duration) bool { return s.Up() && *waited < Allowance }

// Try starts op if the store is up, and waits for it within the request's allowance. It
// reports whether op has succeeded: only then may the caller read what op writes.
// Neither the end of the allowance nor an agent that hangs up stops op, because a
// write that was cut short would leave its outcome unknown.
func (s *Store) Try(waited *time.Duration, op Operation) bool {
	if !s.Up() {
		return false
	}
	start, answers := time.Now(), s.answers.Load()
	succeeded, ended := within(waited, func() bool { return s.runInTurn(op) })
	if !ended && s.answers.Load() == answers {
		s.unanswered.CompareAndSwap(nil, &start)
	}
	return succeeded
}

// Await is [Store.Try] for an answer that is worth more than the allowance: it waits for as long as the store is up.
// The caller bounds how many wait at once.
func (s *Store) Await(waited *time.Duration, op Operation) bool {
	defer func(start time.Time) { *waited += time.Since(start) }(time.Now())
	result := make(chan bool, 1)
	go func() { result <- s.run(op) }()
	for s.Up() {
		start, answers := time.Now(), s.answers.Load()
		select {
		case succeeded := <-result:
			return succeeded
		case <-time.After(Allowance):
			if s.answers.Load() == answers {
				s.unanswered.CompareAndSwap(nil, &start)
			}
		}
	}
	return false
}

// runInTurn is run for work of which there can be any amount. A burst's own queue is no fault of the server's.
func (s *Store) runInTurn(op Operation) bool {
	ctx, cancel := context.WithTimeout(s.life, operationTimeout)
	defer cancel()
	if s.turns.Acquire(ctx, 1) != nil {
		return false
	}
	defer s.turns.Release(1)
	return s.run(op)
}

// Prepare is [Store.Try] for an operation that takes work to make. That work counts
// against the allowance. If it fails nothing is sent, and the store is not blamed.
func (s *Store) Prepare(waited *time.Duration, prepare func(context.Context) (Operation, error)) {
	if !s.Up() {
		return
	}
	within(waited, func() bool {
		ctx, cancel := context.WithTimeout(s.life, operationTimeout)
		defer cancel()
		op, err := prepare(ctx)
		return err == nil && s.runInTurn(op)
	})
}

// within starts work, waits for it while the request has allowance left, and adds that wait to waited.
func within(waited *time.Duration, work func() bool) (succeeded, ended bool) {
	start, result := time.Now(), make(chan bool, 1)
	go func() { result <- work() }()
	select {
	case succeeded = <-result:
		ended = true
	case <-time.After(Allowance - *waited):
	}
	*waited += time.Since(start)
	return succeeded, ended
}

// Probe runs op even if the store is down, and reports success, which brings the
// store back up. It returns early if ctx ends. The caller supplies op because a
// server that answers PING may still refuse real work, as a full or read-only one does.
func (s *Store) Probe(ctx context.Context, op Operation) bool {
	if s == nil || ctx.Err() != nil {
		return false
	}
	result := make(chan bool, 1)
	go func() {
		if !s.warmed.Swap(true) {
			s.warm()
		}
		result <- s.run(op)
	}()
	select {
	case succeeded := <-result:
		if succeeded && s.failed.Swap(false) {
			s.log.Info("the shared store is back; replicas share quota and cache again")
		}
		return succeeded
	case <-ctx.Done():
		return false
	}
}

// run reports whether op succeeded.
func (s *Store) run(op Operation) bool {
	ctx, cancel := context.WithTimeout(s.life, operationTimeout)
	defer cancel()
	err := op(ctx, s.client)
	if err == nil {
		s.answered()
		return true
	}
	if _, refused := errors.AsType[redis.Error](err); !refused {
		s.warmed.Store(false) // The other connections may be dead too.
	}
	if s.life.Err() == nil && !s.failed.Swap(true) {
		s.log.Warn("the shared store failed; going on with this replica's own quota counts and cache",
			zap.String("error", reason(err)), zap.String("advice", remedy(err)))
	}
	return false
}

func (s *Store) answered() {
	s.answers.Add(1)
	s.unanswered.Store(nil)
}

// warm uses every connection at once, which sets up the new ones and drops the dead.
func (s *Store) warm() {
	var pings sync.WaitGroup
	for range connections {
		pings.Go(s.ping)
	}
	pings.Wait()
}

func (s *Store) keepAlive() {
	for ticks := time.Tick(pingInterval); s.life.Err() == nil; <-ticks {
		if !s.failed.Load() {
			s.ping()
		}
	}
}

// ping leaves it to real work to find that the server has failed.
func (s *Store) ping() {
	ctx, cancel := context.WithTimeout(s.life, operationTimeout)
	defer cancel()
	if s.client.Ping(ctx).Err() == nil {
		s.answered()
	}
}
