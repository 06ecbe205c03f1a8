package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/proxy/forward"
)

// A meteredConn is the plain text that net/http reads requests from: a socket or an intercepted tunnel, above
// its TLS if it has any. It counts the bytes of each head, since net/http holds a head before any handler sees it.
type meteredConn struct {
	net.Conn
	socket       *socket
	tunnel       *tunnel             // nil unless it is inside one
	certificates []*x509.Certificate // the client's, from leaf to root, if the listener's TLS verified one

	begun, ended bool // net/http may read again after an EOF, and must not wait then

	isTunnel atomic.Bool // net/http has let go of it
	share    headShare

	mu        sync.Mutex // net/http reads ahead while a handler runs
	inHead    bool
	headBytes int
}

func newMeteredConn(c net.Conn, s *socket) *meteredConn {
	return &meteredConn{Conn: c, socket: s, inHead: true}
}

func (m *meteredConn) Read(p []byte) (int, error) {
	if secured, ok := m.Conn.(*tls.Conn); ok && !m.begun {
		m.begun, m.ended = true, !m.shakeHands(secured)
	}
	if m.ended || !m.chargeHead() {
		return 0, io.EOF
	}
	n, err := m.Conn.Read(p)
	if err != nil && !m.chargeHead() { // The read was ended to make it give way.
		return 0, io.EOF
	}
	if m.socket.markCarried(n); errors.Is(err, io.EOF) && m.isTunnel.Load() {
		m.socket.markHalfClosed()
	}
	if isPartial := m.countHead(p[:n]); isPartial && !m.chargeHead() { // Parsed, it would take many times its size.
		return 0, io.EOF
	}
	return n, err
}

// countHead counts what has been read if it belongs to a head, and reports whether it is only a part of that head.
func (m *meteredConn) countHead(read []byte) (isPartial bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	isFirst := m.headBytes == 0
	isSpareLineEnd := isFirst && len(read) <= len("\r\n") && len(bytes.TrimSpace(read)) == 0 // Some clients end a body so.
	if !m.inHead || isSpareLineEnd {
		return false
	}
	m.headBytes += len(read)
	m.socket.markBusy()
	return m.headBytes >= headBytesPerSlot && (!isFirst || !bytes.Contains(read, []byte("\r\n\r\n")))
}

func (m *meteredConn) Write(p []byte) (int, error) {
	n, err := m.Conn.Write(p)
	m.socket.markCarried(n)
	return n, err
}

// chargeHead takes the slots for as much of a head as has come.
// If the head has had to give way, it refuses the request and reports false.
func (m *meteredConn) chargeHead() bool {
	m.mu.Lock()
	slots, inHead := m.headBytes/headBytesPerSlot, m.inHead
	m.mu.Unlock()
	if !inHead || slots == 0 || m.socket.listener.heads.hold(m, slots) {
		return true
	}
	m.ended = true
	_ = m.SetWriteDeadline(time.Now().Add(time.Second))
	writeRefusal(m, tooManyRequests())
	_ = m.CloseWrite()
	m.socket.listener.refused.Inc()
	return false
}

// endHead returns the size of the head that has come. Its slots stay taken until [meteredConn.releaseHead].
func (m *meteredConn) endHead() (size int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inHead = false
	return m.headBytes
}

// releaseHead gives a head's slots back. It reports false if the head has had to give way.
func (m *meteredConn) releaseHead() bool {
	m.mu.Lock()
	isLong := m.headBytes >= headBytesPerSlot
	m.inHead, m.headBytes = false, 0
	m.mu.Unlock()
	return !isLong || m.socket.listener.heads.release(m)
}

// awaitHead notes that what is read next is another request's head.
func (m *meteredConn) awaitHead() {
	m.releaseHead()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inHead = true
}

func (m *meteredConn) shakeHands(c *tls.Conn) bool {
	_ = c.SetWriteDeadline(time.Now().Add(readTimeout)) // net/http has set the other.
	if err := c.Handshake(); err != nil {
		if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
			err = errors.New("the client spoke no TLS")
			writeRefusal(plain.Conn, chain.BadRequest("this listener speaks TLS", "use https:// in its URL"))
		}
		if m.socket.ctx.Err() == nil { // Whoever set up the agent needs to see why.
			m.socket.listener.log.Warn("TLS handshake error", zap.Stringer("from", c.RemoteAddr()), zap.Error(err))
		}
		return false
	}
	_ = c.SetWriteDeadline(time.Time{})
	if chains := c.ConnectionState().VerifiedChains; len(chains) > 0 {
		m.certificates = chains[0]
	}
	m.socket.markIdle()
	return true
}

func (m *meteredConn) Close() error {
	m.releaseHead()
	return m.Conn.Close()
}

func (m *meteredConn) CloseWrite() error {
	if m.isTunnel.Load() {
		m.socket.markHalfClosed()
	}
	return forward.CloseWrite(m.Conn)
}

// trackState marks a connection as idle. The handler's return would be too early, since a reply's last piece leaves after it.
func trackState(c net.Conn, state http.ConnState) {
	switch m := c.(*meteredConn); state {
	case http.StateIdle:
		m.socket.markIdle()
		m.awaitHead()
	case http.StateHijacked:
		m.isTunnel.Store(true)
	}
}

type connKey struct{}

func withConn(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, c)
}

func connOf(r *http.Request) *meteredConn { return r.Context().Value(connKey{}).(*meteredConn) }

// writeRefusal answers where net/http has no request to answer.
func writeRefusal(w io.Writer, e *chain.Error) {
	body := e.JSON()
	var whole bytes.Buffer // In one write, or the close that follows could reset its end away.
	_ = (&http.Response{
		StatusCode: e.Status, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header: e.Header(), Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}).Write(&whole)
	_, _ = whole.WriteTo(w)
}
