package upstream

import (
	"net"
	"sync/atomic"
	"time"
)

const (
	// idleTimeout keeps a connection warm between calls, which the quotas space
	// out. A new one costs two more round trips.
	idleTimeout = 15 * time.Minute

	// An HTTP/2 connection that has been silent for pingAfter is pinged, and closed
	// if the answer takes pingTimeout. That also keeps a NAT from forgetting it.
	pingAfter   = 15 * time.Second
	pingTimeout = 10 * time.Second

	// maxHTTP1Silence is under the 60 s after which many servers close first.
	// HTTP/1 has no ping by which to know better.
	maxHTTP1Silence = 50 * time.Second
)

// A timedConn knows when its peer was last heard from, and whether it has been closed.
type timedConn struct {
	*net.TCPConn

	// heard is in Unix nanoseconds. Unlike the monotonic clock, that runs on while a laptop sleeps.
	heard  atomic.Int64
	closed atomic.Bool
}

func timed(c net.Conn) net.Conn {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return c
	}
	t := &timedConn{TCPConn: tcp}
	t.heard.Store(time.Now().UnixNano())
	return t
}

func (c *timedConn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	if n > 0 {
		c.heard.Store(time.Now().UnixNano())
	}
	return n, err
}

func (c *timedConn) Close() error {
	defer c.closed.Store(true)
	return c.TCPConn.Close()
}

// isClosed reports whether a connection of a [NewTransport] has been closed at this
// end. The pool goes on offering one until its reader has noticed.
func isClosed(c net.Conn) bool {
	timed := timedBelow(c)
	return timed != nil && timed.closed.Load()
}

// mayBeDead reports whether a connection of a [NewTransport] has been silent
// for too long to be trusted with a request: with HTTP/2, whether a ping is overdue.
func mayBeDead(c net.Conn, http2 bool, now time.Time) bool {
	limit := maxHTTP1Silence
	if http2 {
		limit = pingAfter + 2*time.Second
	}
	timed := timedBelow(c)
	return timed != nil && now.Sub(time.Unix(0, timed.heard.Load())) > limit
}

// timedBelow returns the timedConn below c's layers of TLS, or nil.
func timedBelow(c net.Conn) *timedConn {
	for {
		switch layer := c.(type) {
		case *timedConn:
			return layer
		case interface{ NetConn() net.Conn }:
			c = layer.NetConn()
		default:
			return nil
		}
	}
}
