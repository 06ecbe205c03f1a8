package inbound

import (
	"context"
	"net"
	"sync/atomic"
	"time"
)

// A conn is an accepted socket, below any TLS or tunnel.
type conn struct {
	net.Conn
	listener *listener
	accepted time.Time
	ctx      context.Context // ends with Close
	cancel   context.CancelFunc

	isOwnUsers bool // the user at its other end has been checked

	owner     *account // nil until a request on it has been admitted
	phase     atomic.Int32
	idleSince atomic.Int64 // Unix nanoseconds; zero from a request's first byte to its reply's last
}

// The phases of a conn. Only a waiting one can be dismissed or begin to serve, so
// a request never runs on a connection that has been closed to make room.
const (
	waiting int32 = iota
	serving
	dismissed
)

func (c *conn) beginServing() bool { return c.phase.CompareAndSwap(waiting, serving) }
func (c *conn) endServing()        { c.phase.CompareAndSwap(serving, waiting) }
func (c *conn) dismiss() bool      { return c.phase.CompareAndSwap(waiting, dismissed) }

func (c *conn) markIdle() { c.idleSince.Store(time.Now().UnixNano()) }
func (c *conn) markBusy() { c.idleSince.Store(0) }

func (c *conn) idleFor() time.Duration {
	if since := c.idleSince.Load(); since != 0 {
		return time.Since(time.Unix(0, since))
	}
	return 0
}

func (c *conn) Close() error {
	c.listener.mu.Lock()
	c.listener.forget(c)
	c.listener.mu.Unlock()
	return c.Conn.Close()
}

// CloseWrite lets net/http end a reply gently, and a tunnel close one direction.
func (c *conn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}
