package inbound

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/service"
)

// shortHead is the weight of a request head that any connection may hold.
const shortHead = 8 << 10

// A wire is the plain text that net/http reads requests from: a socket or an
// intercepted tunnel, above its TLS if it has any. It watches each request's head
// arrive, which happens before any handler could.
type wire struct {
	net.Conn
	socket *conn
	tunnel *tunnel // nil unless it is inside one

	chain     []*x509.Certificate // the client's, from leaf to root, if the listener's TLS verified one
	tlsLayers int                 // its own and its tunnel's
	handshake func() error        // nil once it is done, and without TLS
	ended     bool                // net/http may read again after an EOF, and must not wait then

	mu              sync.Mutex // net/http reads ahead while a handler runs
	inHead          bool
	weight, charged int64 // of the head so far
}

func newWire(c net.Conn, socket *conn) *wire {
	w := &wire{Conn: c, socket: socket, inHead: true}
	if secured, ok := c.(*tls.Conn); ok {
		w.tlsLayers, w.handshake = 1, func() error { return w.shakeHands(secured) }
	}
	return w
}

func (w *wire) shakeHands(c *tls.Conn) error {
	_ = c.SetWriteDeadline(time.Now().Add(readTimeout)) // net/http has set the other.
	if err := c.Handshake(); err != nil {
		if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
			err = errors.New("the client spoke no TLS")
			writeRefusal(plain.Conn, service.BadRequest("this listener speaks TLS; use https:// in its URL"))
		}
		if w.socket.ctx.Err() == nil { // Whoever set up the agent needs to see why.
			w.socket.listener.log.Warn("TLS handshake error", zap.Stringer("from", c.RemoteAddr()), zap.Error(err))
		}
		return io.EOF
	}
	_ = c.SetWriteDeadline(time.Time{})
	if chains := c.ConnectionState().VerifiedChains; len(chains) > 0 {
		w.chain = chains[0]
	}
	w.socket.markIdle()
	return nil
}

func (w *wire) Read(p []byte) (int, error) {
	if w.handshake != nil {
		w.ended, w.handshake = w.handshake() != nil, nil
	}
	if w.ended {
		return 0, io.EOF
	}
	n, err := w.Conn.Read(p)
	if !w.chargeHead(p[:n]) {
		w.ended = true
		if w.socket.dismiss() {
			_ = w.SetWriteDeadline(time.Now().Add(time.Second))
			writeRefusal(w, service.Overloaded(fmt.Sprintf("sidesign holds %d MiB of long headers that are still arriving, which is its limit; try again shortly", maxLongHeads>>20)))
			_ = w.CloseWrite()
			w.socket.listener.refused.Inc()
		}
		return 0, io.EOF
	}
	return n, err
}

// chargeHead pays for the next piece of a long head. It must come before net/http
// parses the piece, since any number of connections can be doing that at once.
func (w *wire) chargeHead(piece []byte) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.weight == 0 {
		piece = bytes.TrimLeft(piece, "\r\n") // Some clients send a spare CRLF after a body. That begins no request.
	}
	if !w.inHead || len(piece) == 0 {
		return true
	}
	w.socket.markBusy()
	piece, _, _ = bytes.Cut(piece, []byte("\n\r\n")) // The rest is body.
	w.weight += int64(len(piece) + itemWeight*bytes.Count(piece, []byte("\n")))
	if due := w.weight - shortHead - w.charged; due > 0 {
		if !w.socket.listener.longHeads.take(due, maxLongHeads) {
			return false
		}
		w.charged += due
	}
	return true
}

// expectHead says whether what is read next is the head of a request.
func (w *wire) expectHead(expected bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inHead, w.weight = expected, 0
}

// releaseHead ends the charge for a head that is no longer held, or that another budget now covers.
func (w *wire) releaseHead() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.charged > 0 {
		w.socket.listener.longHeads.give(w.charged)
	}
	w.charged = 0
}

func (w *wire) Close() error {
	w.expectHead(false)
	w.releaseHead()
	return w.Conn.Close()
}

func (w *wire) CloseWrite() error { return closeWrite(w.Conn) }

// trackState ends a socket's serving phase. The handler's return would be the wrong
// moment: a reply's last piece leaves after it, and a tunnel's first request can come before it.
func trackState(c net.Conn, state http.ConnState) {
	w := c.(*wire)
	if state == http.StateIdle || state == http.StateHijacked {
		w.socket.endServing()
	}
	if state == http.StateIdle {
		w.socket.markIdle()
		w.expectHead(true)
	}
}

type wireKey struct{}

func withWire(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, wireKey{}, c)
}

func wireOf(r *http.Request) *wire { return r.Context().Value(wireKey{}).(*wire) }

// writeRefusal answers where net/http has no request to answer.
func writeRefusal(w io.Writer, e *service.Error) {
	body := e.JSON()
	var whole bytes.Buffer // In one write, or the close that follows could reset its end away.
	_ = (&http.Response{
		StatusCode: e.Status, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header: e.Header(), Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}).Write(&whole)
	_, _ = whole.WriteTo(w)
}
