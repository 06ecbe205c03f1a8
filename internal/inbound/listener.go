package inbound

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sidesign/internal/service"
)

// A listener knows every connection that it has accepted, tunnels too, until
// that is closed, and refuses those beyond maxConnections.
type listener struct {
	net.Listener
	tls      *tls.Config
	refused  prometheus.Counter
	refusing budget

	mu    sync.Mutex
	conns map[*conn]struct{}
}

func newListener(l net.Listener, config *tls.Config) *listener {
	return &listener{Listener: l, tls: config, conns: map[*conn]struct{}{}}
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		raw, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if c := l.add(raw); c != nil {
			return l.secure(c), nil
		}
		l.refused.Inc()
		if l.refusing.take(1, maxConnections/4) {
			go l.refuse(l.secure(raw))
		} else {
			_ = raw.Close()
		}
	}
}

func (l *listener) secure(c net.Conn) net.Conn {
	if l.tls == nil {
		return c
	}
	return tls.Server(c, l.tls)
}

func (l *listener) add(raw net.Conn) *conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.conns) >= maxConnections {
		return nil
	}
	c := &conn{Conn: raw, listener: l}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.idleSince.Store(time.Now().UnixNano())
	l.conns[c] = struct{}{}
	return c
}

func (l *listener) open() []*conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.conns))
}

// refuse tells a client that there are too many connections, in under a second.
func (l *listener) refuse(c net.Conn) {
	defer l.refusing.give(1)
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(time.Second))
	// Clients discard a reply that comes before their request has left.
	_, _ = c.Read(make([]byte, 1))
	e := service.Overloaded(fmt.Sprintf("sidesign has %d connections open, which is its limit; close some, or try again shortly", maxConnections))
	body := e.JSON()
	_ = (&http.Response{
		StatusCode: e.Status, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header: e.Header(), Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}).Write(c)
	_, _ = io.Copy(io.Discard, c) // Closing with unread bytes would reset the reply away.
}

// A conn is an accepted connection.
type conn struct {
	net.Conn
	listener  *listener
	ctx       context.Context // ends with Close
	cancel    context.CancelFunc
	idleSince atomic.Int64 // Unix nanoseconds; zero from a request's first byte to its reply's last
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.idleSince.Store(0)
	}
	return n, err
}

func (c *conn) idleFor() time.Duration {
	if since := c.idleSince.Load(); since != 0 {
		return time.Since(time.Unix(0, since))
	}
	return 0
}

func (c *conn) Close() error {
	c.cancel()
	c.listener.mu.Lock()
	delete(c.listener.conns, c)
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

// unwrap returns the layer of type T in a stack of connections.
func unwrap[T net.Conn](c net.Conn) (T, bool) {
	for {
		if layer, ok := c.(T); ok {
			return layer, true
		}
		outer, ok := c.(interface{ NetConn() net.Conn })
		if !ok {
			var none T
			return none, false
		}
		c = outer.NetConn()
	}
}

func trackState(nc net.Conn, state http.ConnState) {
	c, ok := unwrap[*conn](nc)
	switch {
	case ok && state == http.StateActive:
		c.idleSince.Store(0)
	case ok && state == http.StateIdle:
		c.idleSince.Store(time.Now().UnixNano())
	}
}
