package traffic

import (
	"context"
	"sync"
	"time"

	"sidesign/internal/chain"
)

// Overdue is the calls that have waited long for one service, and still do.
type Overdue struct {
	Calls int
	// Route and Waited are those of the call that has waited longest.
	Route  string
	Waited time.Duration
}

// waiting holds the calls whose reply has not begun.
type waiting struct {
	mu    sync.Mutex
	calls map[*chain.Request]wait
}

type wait struct {
	routeKey
	since time.Time
}

// Await has next handle the request, which counts as waiting for its service until then.
func (r *Recorder) Await(ctx context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	w, call := &r.waiting, wait{routeKey{req.Service.Name, req.Route.Name}, time.Now()}
	w.mu.Lock()
	w.calls[req] = call
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.calls, req)
	}()
	return next.Handle(ctx, req)
}

// Overdue returns the calls for which a service has been silent too long.
func (r *Recorder) Overdue(serviceName string) (overdue Overdue) {
	w := &r.waiting
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	for _, call := range w.calls {
		if waited := now.Sub(call.since); call.service == serviceName && waited >= silenceThreshold {
			overdue.Calls++
			if waited > overdue.Waited {
				overdue.Route, overdue.Waited = routeTitle(call.route), waited
			}
		}
	}
	return overdue
}
