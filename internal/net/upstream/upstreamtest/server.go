// Package upstreamtest is a service that misbehaves on demand, below what
// net/http's server permits. Only tests import it.
package upstreamtest

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"sidesign/internal/keys/ca"
	"sidesign/internal/keys/state"
)

// A Protocol is what a [Server] speaks.
type Protocol string

// HTTP1 is served in plain text, and HTTP2 over TLS.
const (
	HTTP1 Protocol = "HTTP1"
	HTTP2 Protocol = "HTTP2"
)

// A Reply is the service's side of one exchange. Nothing is sent unless it is asked for.
type Reply interface {
	// Accept reports whether the request may run, which it may not if a GOAWAY
	// has left it out. After a yes, no GOAWAY will.
	Accept() bool

	// Head sends the status and the headers, which are given as name, value, name, value.
	Head(status int, headers ...string)
	Write(p []byte) (int, error)
	End()

	// Reset resets the stream, or on HTTP/1 the connection.
	Reset(code http2.ErrCode)

	// GoAway leaves out all streams above the highest accepted one. On HTTP/1 it does nothing.
	GoAway()

	// Hangup closes the connection.
	Hangup()
}

// A Handler gets a request whose body has been read. Its context ends when the
// client resets the stream or the connection closes.
type Handler func(Reply, *http.Request)

// A Server listens on loopback until the test ends.
type Server struct {
	URL       *url.URL
	RootsFile string // what a client must trust, if URL is https

	handler        Handler
	accepted, busy atomic.Int64
	mu             sync.Mutex
	conns          map[net.Conn]bool
}

// NewServer starts a server.
func NewServer(t testing.TB, protocol Protocol, handler Handler) *Server {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{URL: &url.URL{Scheme: "http", Host: l.Addr().String()}, handler: handler, conns: map[net.Conn]bool{}}
	serve := s.serveHTTP1
	if protocol == HTTP2 {
		var config *tls.Config
		config, s.RootsFile = TLS(t, "127.0.0.1")
		s.URL.Scheme, config.NextProtos = "https", []string{"h2"}
		serve = func(ctx context.Context, c net.Conn) { s.serveHTTP2(ctx, tls.Server(c, config)) }
	}
	t.Cleanup(func() {
		_ = l.Close()
		s.HangupAll()
	})
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			s.mu.Lock()
			s.conns[c] = true
			s.mu.Unlock()
			s.accepted.Add(1)
			go s.keep(c, serve)
		}
	}()
	return s
}

func (s *Server) keep(c net.Conn, serve func(context.Context, net.Conn)) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	serve(ctx, c)
	_ = c.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
}

func (s *Server) dispatch(w Reply, r *http.Request) {
	s.busy.Add(1)
	go func() {
		defer s.busy.Add(-1)
		s.handler(w, r)
	}()
}

// Accepted counts the connections so far.
func (s *Server) Accepted() int { return int(s.accepted.Load()) }

// Busy counts the handlers that are running.
func (s *Server) Busy() int { return int(s.busy.Load()) }

// Open returns the connections that neither side has closed.
func (s *Server) Open() []net.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

// HangupAll closes every connection.
func (s *Server) HangupAll() {
	for _, c := range s.Open() {
		_ = c.Close()
	}
}

// TLS returns a server's configuration for host, and the file of the root that vouches for it.
func TLS(t testing.TB, host string) (config *tls.Config, rootsFile string) {
	t.Helper()
	dir := state.Dir(t.TempDir())
	authority, err := ca.Open(dir, []string{host}, time.Now)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := authority.Certificate(host)
	if err != nil {
		t.Fatal(err)
	}
	// The default, post-quantum key exchange would be most of the cost of a broken connection.
	return &tls.Config{Certificates: []tls.Certificate{*leaf}, CurvePreferences: []tls.CurveID{tls.X25519}}, dir.Path(ca.CertFile)
}
