package proxy

import (
	"cmp"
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
// a newcomer, and a newcomer is closed when there is no room for another socket.
type listener struct {
	net.Listener
	tls                *tls.Config
	log                *zap.Logger
	connections, slots *limit.Limiter
	heads              heads
	refused, evicted   prometheus.Counter

	mu      sync.Mutex
	sockets map[*socket]struct{}

	// Each newcomer is in one of these lists of *socket, the oldest first.
	turnedAway list.List // has had a request refused
	within     list.List // came while there was room for another connection
	beyond     list.List // came while there was none
}

// A socket is an accepted connection, below any TLS or tunnel.
type socket struct {
	net.Conn
	listener *listener
	ctx      context.Context // ends with Close
	cancel   context.CancelFunc

	isOwnUsers bool // the user at its other end has been checked
	client     string
	accepted   time.Time
	queue      *list.List    // of the listener's newcomers; nil once it is a client's
	place      *list.Element // in queue

	idleSince  atomic.Int64 // Unix nanoseconds; zero from a request's first byte to its reply's last
	halfClosed atomic.Bool  // it carries a tunnel of which one direction has ended
}

func (l *listener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: raw, listener: l, accepted: time.Now()}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.markIdle()

	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.sockets) >= maxSockets {
		l.makeRoom()
	}
	if l.sockets[s] = struct{}{}; len(l.sockets) <= maxConnections {
		s.moveTo(&l.within)
	} else {
		s.moveTo(&l.beyond)
	}
	if l.tls != nil {
		return newMeteredConn(tls.Server(s, l.tls), s), nil
	}
	return newMeteredConn(s, s), nil
}

// makeRoom closes the newcomer with the least claim. One that came within the limit has a little time to send its
// first request. Otherwise a flood of connections would close each other before any had spoken.
func (l *listener) makeRoom() {
	first := cmp.Or(l.turnedAway.Front(), l.beyond.Front(), l.within.Front())
	if oldest := l.within.Front(); l.turnedAway.Len() == 0 && oldest != nil && oldest.Value.(*socket).hasHadItsTime() {
		first = oldest
	}
	if first == nil {
		return
	}
	s := first.Value.(*socket)
	if s.queue == &l.beyond && l.tls == nil { // It can no longer be admitted, so it is true that nothing was sent.
		_ = s.SetWriteDeadline(time.Now().Add(time.Millisecond))
		writeRefusal(s.Conn, tooManyConnections())
	}
	_ = s.closeLocked()
	l.evicted.Inc()
}

func (s *socket) hasHadItsTime() bool { return time.Since(s.accepted) > firstRequestGrace }

// moveTo puts a newcomer at the end of a queue, or in none. The listener's lock must be held.
func (s *socket) moveTo(queue *list.List) {
	if s.queue != nil {
		s.queue.Remove(s.place)
	}
	if s.queue = queue; queue != nil {
		s.place = queue.PushBack(s)
	}
}

// markTurnedAway makes a newcomer whose request was refused the first to give way.
func (s *socket) markTurnedAway() {
	l := s.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.queue != nil && s.queue != &l.turnedAway {
		s.moveTo(&l.turnedAway)
	}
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
	if s.ctx.Err() != nil || s.queue != nil && !l.connections.Take(client, 1) {
		return false
	}
	if s.queue != nil {
		s.moveTo(nil)
		s.client = client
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
	case s.queue != nil:
		s.moveTo(nil)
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

// markHalfClosed notes that one direction of a tunnel has ended. The other end may never close
// its own, so from now on the tunnel counts as idle whenever it carries nothing.
func (s *socket) markHalfClosed() {
	if s.halfClosed.Swap(true) {
		return
	}
	s.markIdle()
	go func() {
		defer s.Close()
		for s.idleFor() < idleTimeout {
			select {
			case <-s.ctx.Done():
				return
			case <-time.After(idleTimeout - s.idleFor()):
			}
		}
	}()
}

// markCarried notes that n bytes have passed.
func (s *socket) markCarried(n int) {
	if n > 0 && s.halfClosed.Load() {
		s.markIdle()
	}
}
