package proxy

import (
	"container/list"
	"context"
	"crypto/tls"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"sidesign/proxy/forward"
	"sidesign/proxy/limit"
)

// A listener knows every socket that it has accepted, tunnels too, until that is closed.
//
// A socket counts as a client's from its first request that is admitted. Until then it is
// a newcomer, and the oldest newcomer is closed when there is no room for another.
type listener struct {
	net.Listener
	tls                *tls.Config
	log                *zap.Logger
	connections, slots *limit.Limiter
	refused, evicted   prometheus.Counter

	mu        sync.Mutex
	sockets   map[*socket]struct{}
	newcomers list.List // of *socket, the oldest first
}

// A socket is an accepted connection, below any TLS or tunnel.
type socket struct {
	net.Conn
	listener *listener
	ctx      context.Context // ends with Close
	cancel   context.CancelFunc

	isOwnUsers bool          // the user at its other end has been checked
	newcomer   *list.Element // nil once it is a client's
	client     string
	idleSince  atomic.Int64 // Unix nanoseconds; zero from a request's first byte to its reply's last
}

func (l *listener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: raw, listener: l}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.markIdle()

	l.mu.Lock()
	defer l.mu.Unlock()
	if oldest := l.newcomers.Front(); len(l.sockets) >= maxSockets && oldest != nil {
		_ = oldest.Value.(*socket).closeLocked()
		l.evicted.Inc()
	}
	l.sockets[s], s.newcomer = struct{}{}, l.newcomers.PushBack(s)
	if l.tls != nil {
		return newMeteredConn(tls.Server(s, l.tls), s), nil
	}
	return newMeteredConn(s, s), nil
}

func (l *listener) open() []*socket {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.sockets))
}

// claim counts a newcomer as a client's connection. It reports false if there is no room, or if the socket has been closed.
func (s *socket) claim(client string) bool {
	l := s.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.ctx.Err() != nil || s.newcomer != nil && !l.connections.Take(client, 1) {
		return false
	}
	if s.newcomer != nil {
		l.newcomers.Remove(s.newcomer)
		s.newcomer, s.client = nil, client
	}
	return true
}

func (s *socket) Close() error {
	s.listener.mu.Lock()
	defer s.listener.mu.Unlock()
	return s.closeLocked()
}

func (s *socket) closeLocked() error {
	switch l := s.listener; {
	case s.ctx.Err() != nil:
	case s.newcomer != nil:
		l.newcomers.Remove(s.newcomer)
	default:
		l.connections.Give(s.client, 1)
	}
	delete(s.listener.sockets, s)
	s.cancel()
	return s.Conn.Close()
}

// CloseWrite lets net/http end a reply gently, and a tunnel close one direction.
func (s *socket) CloseWrite() error { return forward.CloseWrite(s.Conn) }

func (s *socket) markIdle() { s.idleSince.Store(time.Now().UnixNano()) }
func (s *socket) markBusy() { s.idleSince.Store(0) }

func (s *socket) idleFor() time.Duration {
	if since := s.idleSince.Load(); since != 0 {
		return time.Since(time.Unix(0, since))
	}
	return 0
}
