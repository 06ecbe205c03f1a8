// Package limit shares a limited amount among clients, so that none can shut the others out.
package limit

import (
	"context"
	"sync"
)

// A Limiter counts what each client holds of an amount. It is safe for concurrent use.
//
// Below the limit anyone may take from it, so a lone client can use it all. Above
// the limit is a reserve of a quarter as much, open only to a client that holds
// less than is left of it. Whoever reached the limit therefore cannot shut others
// out, and nothing that is running has to be cut to let them in.
type Limiter struct {
	limit int

	mu    sync.Mutex
	used  int
	held  map[string]int
	freed chan struct{} // closed by the next Give; nil while nobody waits
}

// New returns a Limiter of which nothing is taken.
func New(limit int) *Limiter { return &Limiter{limit: limit, held: map[string]int{}} }

// Take gives n to a client, and reports whether there was room for that.
func (l *Limiter) Take(client string, n int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.take(client, n)
}

func (l *Limiter) take(client string, n int) bool {
	used, own := l.used+n, l.held[client]+n
	if reserveLeft := l.limit + l.limit/4 - used; used > l.limit && own > reserveLeft {
		return false
	}
	l.used, l.held[client] = used, own
	return true
}

// Wait is [Limiter.Take] that waits for room until ctx ends.
func (l *Limiter) Wait(ctx context.Context, client string, n int) error {
	for {
		l.mu.Lock()
		if l.take(client, n) {
			l.mu.Unlock()
			return nil
		}
		if l.freed == nil {
			l.freed = make(chan struct{})
		}
		freed := l.freed
		l.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Give returns n that the client has taken.
func (l *Limiter) Give(client string, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.used -= n
	l.held[client] -= n
	if l.freed != nil {
		close(l.freed)
		l.freed = nil
	}
}
