package upstream

import (
	"context"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/internal/net/upstream/upstreamtest"
)

var protocols = []upstreamtest.Protocol{upstreamtest.HTTP1, upstreamtest.HTTP2}

// A rig is a client with the program's own transport, and a service that
// follows a script for requests to /script and answers all others.
type rig struct {
	*upstreamtest.Server
	t         *testing.T
	transport *http.Transport
	client    *Client
	latest    atomic.Pointer[spiedConn]

	mu       sync.Mutex
	arrivals []*http.Request
}

func newRig(t *testing.T, protocol upstreamtest.Protocol, script ...upstreamtest.Handler) *rig {
	t.Helper()
	r := &rig{t: t, transport: NewTransport(t.Context(), nil, nil, zap.NewNop())}
	r.Server = upstreamtest.NewServer(t, protocol, func(w upstreamtest.Reply, req *http.Request) {
		step := answer
		if req.URL.Path == "/script" {
			r.mu.Lock()
			if n := len(r.arrivals); n < len(script) {
				step = script[n]
			}
			r.arrivals = append(r.arrivals, req)
			r.mu.Unlock()
		}
		step(w, req)
	})
	if pem, err := os.ReadFile(r.RootsFile); err == nil {
		r.transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		r.transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem)
	}
	dial := r.transport.DialContext
	r.transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		spied := &spiedConn{Conn: conn}
		r.latest.Store(spied)
		return spied, nil
	}
	r.client = NewClient(r.URL, Options{Transport: r.transport, Timeout: time.Minute})
	return r
}

func answer(w upstreamtest.Reply, _ *http.Request) {
	w.Accept()
	w.Head(http.StatusOK)
	_, _ = io.WriteString(w, "{}")
	w.End()
}

func hangUp(w upstreamtest.Reply, _ *http.Request) { w.Hangup() }

// warm leaves a used connection in the pool. Only on such a one does HTTP/1 resend.
func (r *rig) warm() *rig {
	r.t.Helper()
	fetch(r.t, r.client)
	return r
}

func fetch(t *testing.T, client *Client) {
	t.Helper()
	if _, err := client.Fetch(t.Context(), Message{Method: http.MethodGet, URL: &url.URL{Path: "/"}}); err != nil {
		t.Fatal(err)
	}
}

// send sends a request to the script.
func (r *rig) send(ctx context.Context, method string, header http.Header, msg Message) (*chain.Reply, error) {
	msg.Method, msg.URL, msg.Header, msg.Buffer = method, &url.URL{Path: "/script"}, header, true
	return r.client.Send(ctx, msg)
}

// wantArrivals returns the requests that reached the script, which must be n.
func (r *rig) wantArrivals(n int) []*http.Request {
	r.t.Helper()
	await(r.t, "the service to finish", func() bool { return r.Busy() == 0 })
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.arrivals) != n {
		r.t.Fatalf("the request arrived %d times, want %d", len(r.arrivals), n)
	}
	return r.arrivals
}

// closingConn returns a context in which the service closes the nth connection
// that a request is given, between its choice and the first write.
func (r *rig) closingConn(n int) context.Context {
	return httptrace.WithClientTrace(r.t.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		if n--; n == 0 {
			await(r.t, "the client to see the close", func() bool {
				r.HangupAll()
				return r.latest.Load().closed.Load()
			})
		}
	}})
}

type spiedConn struct {
	net.Conn
	closed atomic.Bool
	dead   atomic.Bool // what is written vanishes, as behind a NAT that has forgotten the connection

	slowToFail atomic.Bool // its reader learns late that it has been closed
}

func (c *spiedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil && c.slowToFail.Load() {
		time.Sleep(10 * time.Millisecond)
	}
	return n, err
}

func (c *spiedConn) Write(p []byte) (int, error) {
	if c.dead.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *spiedConn) NetConn() net.Conn { return c.Conn }

func (c *spiedConn) Close() error {
	defer c.closed.Store(true)
	return c.Conn.Close()
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
