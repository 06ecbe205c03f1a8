package inbound

import (
	"sync/atomic"
	"time"
)

// The limits bound what agents can make the process hold, and for how long.
const (
	maxBody        = 64 << 10 // the services' own limit
	maxHeaderBytes = 32 << 10
	maxConnections = 2048
	maxInFlight    = 1024
	maxBuffered    = 32 << 20 // all requests in flight together

	readTimeout  = 10 * time.Second // for a request's headers and body
	writeTimeout = time.Minute      // for an agent to take the next piece of a reply
	idleTimeout  = 2 * time.Minute
)

// A budget is an amount in use, of which takers may not exceed a limit.
type budget struct{ used atomic.Int64 }

func (b *budget) take(n, limit int64) bool {
	if b.used.Add(n) > limit {
		b.used.Add(-n)
		return false
	}
	return true
}

func (b *budget) give(n int64) { b.used.Add(-n) }
