package inbound

import (
	"crypto/tls"
	"io"
	"net"
	"net/url"
	"sync"
	"time"
)

// A tunnel is a connection on which an agent believes that it reaches a service.
type tunnel struct {
	net.Conn
	authority *url.URL // what the CONNECT named
	token     string   // what admitted the CONNECT, unless a certificate did
}

func (t *tunnel) CloseWrite() error { return closeWrite(t.Conn) }

// interceptTunnel answers the CONNECT, and hands the connection to our own
// http.Server, so that the requests on it are served like any other.
func (s *Server) interceptTunnel(t *tunnel, outer *wire, certificate *tls.Certificate) {
	_ = t.SetDeadline(time.Now().Add(readTimeout))
	first := make([]byte, 1)
	_, err := io.WriteString(t, "HTTP/1.1 200 Connection established\r\n\r\n")
	if err == nil {
		_, err = io.ReadFull(t, first)
	}
	if err != nil {
		_ = t.Close()
		return
	}
	_ = t.SetDeadline(time.Time{})
	t.Conn = &replayed{Conn: t.Conn, ahead: first}

	// Some clients, Node's among them, use CONNECT for http:// URLs too.
	const tlsHandshake = 22
	var inside net.Conn = t
	if first[0] == tlsHandshake {
		inside = tls.Server(t, &tls.Config{
			Certificates: []tls.Certificate{*certificate}, NextProtos: []string{"http/1.1"},
			SessionTicketsDisabled: true, // No later connection shares this configuration.
		})
	}
	w := newWire(inside, outer.socket)
	w.tunnel, w.chain = t, outer.chain
	w.tlsLayers += outer.tlsLayers
	s.intercept.deliver(w)
}

// A handoff is a listener whose connections come from within the process.
type handoff struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newHandoff(addr net.Addr) *handoff {
	return &handoff{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (h *handoff) deliver(c net.Conn) {
	select {
	case h.conns <- c:
	case <-h.closed:
		_ = c.Close()
	}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case c := <-h.conns:
		return c, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.once.Do(func() { close(h.closed) })
	return nil
}

func (h *handoff) Addr() net.Addr { return h.addr }
