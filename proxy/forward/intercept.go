package forward

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"
)

// Intercept returns the far end of an accepted CONNECT, as the service would have it. That is TLS with the
// certificate, or plain text, since some clients use CONNECT for http:// URLs too. On error c is closed.
func Intercept(c net.Conn, certificate *tls.Certificate, timeout time.Duration) (net.Conn, error) {
	const tlsHandshake = 22
	_ = c.SetReadDeadline(time.Now().Add(timeout))
	first := make([]byte, 1)
	if _, err := io.ReadFull(c, first); err != nil {
		_ = c.Close()
		return nil, err
	}
	if c = (&replayed{c, first}); first[0] != tlsHandshake {
		return c, nil
	}
	return tls.Server(c, &tls.Config{
		Certificates: []tls.Certificate{*certificate}, NextProtos: []string{"http/1.1"},
		SessionTicketsDisabled: true, // No later connection shares this configuration.
	}), nil
}

// A Listener hands intercepted connections to an [net/http.Server].
type Listener struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

// NewListener returns a Listener that gives addr as its own.
func NewListener(addr net.Addr) *Listener {
	return &Listener{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
}

// Deliver waits for c to be accepted. If the Listener is closed first, so is c.
func (l *Listener) Deliver(c net.Conn) {
	select {
	case l.conns <- c:
	case <-l.closed:
		_ = c.Close()
	}
}

// Accept implements [net.Listener].
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close implements [net.Listener].
func (l *Listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// Addr implements [net.Listener].
func (l *Listener) Addr() net.Addr { return l.addr }
