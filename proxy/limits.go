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
	maxNewcomers   = 512 // connections beyond those, until they have authenticated or been refused

	maxInFlight     = 1024
	maxBuffered     = 32 << 20 // all requests in flight together
	maxLongHeads    = 8 << 20  // all the long request heads that are arriving, or have yet to be admitted
	maxLargeReplies = 16       // held in memory, each of up to [service.MaxContent]

	// maxBatchErrors bounds the refusal of an MCP batch, since each error is many
	// times as long as the shortest request.
	maxBatchErrors = 100

	readTimeout  = 10 * time.Second // for a request's headers and body
	writeTimeout = time.Minute      // for an agent to take the next piece of a reply
	idleTimeout  = 2 * time.Minute
)

// An account is what one client holds of each limit. The agents of a sidesign
// that has no clients share one.
type account struct {
	name string

	connections                      int // guarded by the listener's lock
	inFlight, buffered, largeReplies atomic.Int64
}

// A budget is an amount that clients share.
//
// Below the limit anyone may take from it, so a lone client can use it all. Above
// the limit is a reserve of a quarter as much, open only to a client that holds
// less than is left of it. Whoever filled the budget therefore cannot shut others
// out, and nothing that is running has to be cut to let them in.
type budget struct {
	limit int64
	used  atomic.Int64
}

// take adds n to what is in use, and to held, which is the taker's part of that.
func (b *budget) take(held *atomic.Int64, n int64) bool {
	used, own := b.used.Add(n), held.Add(n)
	if left := b.limit + b.limit/4 - used; used > b.limit && own > left {
		b.give(held, n)
		return false
	}
	return true
}

func (b *budget) give(held *atomic.Int64, n int64) {
	held.Add(-n)
	b.used.Add(-n)
}

// A counter is an amount in use that has no owners.
type counter struct{ used atomic.Int64 }

func (c *counter) take(n, limit int64) bool {
	if c.used.Add(n) > limit {
		c.give(n)
		return false
	}
	return true
}

func (c *counter) give(n int64) { c.used.Add(-n) }
