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
	within     list.List // came while the clients' sockets and this list were under maxConnections
	beyond     list.List // came while they were not
}

// A socket is an accepted connection, below any TLS or tunnel.
type socket struct {
	net.Conn
	listener *listener
	ctx      context.Context // ends with Close
	cancel   context.CancelFunc

	isOwnUsers bool // the user at its other end has been checked
	client     string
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
	s := &socket{Conn: raw, listener: l}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.markIdle()
	if evicted, from := l.add(s); evicted != nil {
		if from == &l.beyond && l.tls == nil { // It can no longer be admitted, so it is true that nothing was sent.
			_ = evicted.SetWriteDeadline(time.Now().Add(evictionTimeout))
			writeRefusal(evicted.Conn, tooManyConnections())
		}
		_ = evicted.Conn.Close()
		l.evicted.Inc()
	}
	if l.tls != nil {
		return newMeteredConn(tls.Server(s, l.tls), s), nil
	}
	return newMeteredConn(s, s), nil
}

// add counts a socket as a newcomer. If there is no room, it takes the newcomer with the least claim from its queue, for
// the caller to close. Those within the limit go last, or a flood of connections would close each other before any had spoken.
func (l *listener) add(s *socket) (evicted *socket, from *list.List) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if first := cmp.Or(l.turnedAway.Front(), l.beyond.Front(), l.within.Front()); len(l.sockets) >= maxSockets && first != nil {
		evicted = first.Value.(*socket)
		from = evicted.queue
		evicted.remove()
	}
	if l.sockets[s] = struct{}{}; len(l.sockets)-l.turnedAway.Len()-l.beyond.Len() <= maxConnections {
		s.moveTo(&l.within)
	} else {
		s.moveTo(&l.beyond)
	}
	return evicted, from
}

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
	s.remove()
	s.listener.mu.Unlock()
	return s.Conn.Close() // It waits for those who are reading or writing, so no lock is held.
}

// remove gives up the socket's place, after which no request on it is admitted. The listener's lock must be held.
func (s *socket) remove() {
	switch l := s.listener; {
	case s.ctx.Err() != nil:
	case s.queue != nil:
		s.moveTo(nil)
	default:
		l.connections.Give(s.client, 1)
	}
	delete(s.listener.sockets, s)
	s.cancel()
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
