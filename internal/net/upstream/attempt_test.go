package upstream

import (
	"context"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/http2"

	"sidesign/internal/chain"
	"sidesign/internal/net/upstream/upstreamtest"
)

var idempotent = http.Header{"Idempotency-Key": {"1"}}

func reset(code http2.ErrCode) upstreamtest.Handler {
	return func(w upstreamtest.Reply, _ *http.Request) { w.Reset(code) }
}

func wantProblem(t *testing.T, err error, code string, retryable bool) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want %s", code)
	}
	if p := chain.ErrorFrom(err, http.MethodPost); p.Code != code || p.Retryable != retryable {
		t.Fatalf("got %s, retryable %t (%v), want %s, retryable %t", p.Code, p.Retryable, p, code, retryable)
	}
}

// numbered stamps each attempt, as a signature's nonce does.
type numbered int

func (n *numbered) AddTo(r *http.Request) error {
	*n++
	r.Header.Set("Nonce", strconv.Itoa(int(*n)))
	return nil
}

func TestWhatNetHTTPWouldResendIsSentOnce(t *testing.T) {
	for _, c := range []struct {
		name, method, body string
		header             http.Header
		protocol           upstreamtest.Protocol
		fault              upstreamtest.Handler
	}{
		{"Idempotency-Key and a body", http.MethodPost, "{}", idempotent, upstreamtest.HTTP1, hangUp},
		{"Idempotency-Key and no body", http.MethodPost, "", idempotent, upstreamtest.HTTP1, hangUp},
		{"X-Idempotency-Key on a DELETE", http.MethodDelete, "", http.Header{"X-Idempotency-Key": {"1"}}, upstreamtest.HTTP1, hangUp},
		{"OPTIONS", http.MethodOptions, "", http.Header{}, upstreamtest.HTTP1, hangUp},
		{"PROTOCOL_ERROR and a body", http.MethodPost, "{}", http.Header{}, upstreamtest.HTTP2, reset(http2.ErrCodeProtocol)},
		{"PROTOCOL_ERROR and no body", http.MethodPost, "", http.Header{}, upstreamtest.HTTP2, reset(http2.ErrCodeProtocol)},
	} {
		t.Run(c.name, func(t *testing.T) {
			bare := newRig(t, c.protocol, c.fault).warm()
			req, _ := http.NewRequestWithContext(t.Context(), c.method, bare.URL.String()+"/script", strings.NewReader(c.body))
			req.Header = c.header
			if _, err := bare.transport.RoundTrip(req); err != nil {
				t.Fatalf("net/http no longer resends this: %v", err)
			}
			bare.wantArrivals(2)

			r := newRig(t, c.protocol, c.fault).warm()
			_, err := r.send(t.Context(), c.method, c.header, Message{Body: []byte(c.body)})
			wantProblem(t, err, "SIDESIGN_UPSTREAM_INTERRUPTED", false)
			r.warm().wantArrivals(1) // The round trip gives a second copy time to arrive.
		})
	}
}

func TestAGetOnADeadConnectionIsResentWithTheSameNonce(t *testing.T) {
	r := newRig(t, upstreamtest.HTTP1, hangUp).warm()
	if _, err := r.send(t.Context(), http.MethodGet, nil, Message{Credential: new(numbered)}); err != nil {
		t.Fatal(err)
	}
	if nonce := r.wantArrivals(2)[1].Header.Get("Nonce"); nonce != "1" {
		t.Errorf("the second copy has nonce %s, want 1", nonce)
	}
}

func TestABodilessPostKeepsItsContentLength(t *testing.T) {
	for _, protocol := range protocols {
		r := newRig(t, protocol)
		if _, err := r.send(t.Context(), http.MethodPost, nil, Message{}); err != nil {
			t.Fatal(err)
		}
		if length := r.wantArrivals(1)[0].Header.Get("Content-Length"); length != "0" {
			t.Errorf("%s: Content-Length is %q, want 0", protocol, length)
		}
	}
}

// Each case is one of the error texts that turnedAway knows.
func TestAPostThatWasTurnedAwayIsSignedAndSentAgain(t *testing.T) {
	goAway := func(w upstreamtest.Reply, _ *http.Request) { w.GoAway() }
	for _, c := range []struct {
		name     string
		protocol upstreamtest.Protocol
		script   []upstreamtest.Handler // nil closes the connection before the write
	}{
		{"REFUSED_STREAM", upstreamtest.HTTP2, []upstreamtest.Handler{reset(http2.ErrCodeRefusedStream)}},
		{"graceful shutdown GOAWAY", upstreamtest.HTTP2, []upstreamtest.Handler{goAway}},
		{"server closed idle connection", upstreamtest.HTTP1, nil},
		{"client conn could not be established", upstreamtest.HTTP2, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, ctx := newRig(t, c.protocol, c.script...), t.Context()
			if c.script == nil {
				ctx = r.closingConn(1)
			}
			if _, err := r.send(ctx, http.MethodPost, nil, Message{Body: []byte("{}"), Credential: new(numbered)}); err != nil {
				t.Fatal(err)
			}
			if nonce := r.wantArrivals(len(c.script) + 1)[len(c.script)].Header.Get("Nonce"); nonce != "2" {
				t.Errorf("the copy that ran has nonce %s, want 2", nonce)
			}
		})
	}
}

func TestAPostThatIsAlwaysRefusedIsReportedAsSafeToRepeat(t *testing.T) {
	r := newRig(t, upstreamtest.HTTP2, slices.Repeat([]upstreamtest.Handler{reset(http2.ErrCodeRefusedStream)}, 100)...)
	_, err := r.send(t.Context(), http.MethodPost, nil, Message{Body: []byte("{}")})
	wantProblem(t, err, "SIDESIGN_UPSTREAM_UNREACHABLE", true)
	r.wantArrivals(maxAttempts)
}

func TestAPostThatAGoAwayIncludesIsNotSentAgain(t *testing.T) {
	r := newRig(t, upstreamtest.HTTP2, func(w upstreamtest.Reply, _ *http.Request) {
		w.Accept()
		w.GoAway()
		w.Hangup()
	})
	_, err := r.send(t.Context(), http.MethodPost, nil, Message{Body: []byte("{}")})
	wantProblem(t, err, "SIDESIGN_UPSTREAM_INTERRUPTED", false)
	r.wantArrivals(1)
}

// The error that net/http returns is then about a second copy, and says nothing of the first.
func TestAPostThatRanIsNotRetryableWhenItsResendIsTurnedAway(t *testing.T) {
	for range 30 { // A select in net/http picks between two errors at random.
		r := newRig(t, upstreamtest.HTTP1, hangUp).warm()
		dial := r.transport.DialContext
		r.transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dial(ctx, network, addr)
			return &endedConn{Conn: conn, seen: make(chan struct{})}, err
		}
		_, err := r.send(t.Context(), http.MethodPost, idempotent, Message{})
		wantProblem(t, err, "SIDESIGN_UPSTREAM_INTERRUPTED", false)
		r.wantArrivals(1)
	}
}

// An endedConn is one that the service closed at once. Its Close waits until the client has seen that.
type endedConn struct {
	net.Conn
	once sync.Once
	seen chan struct{}
}

func (c *endedConn) Read([]byte) (int, error) {
	c.once.Do(func() { close(c.seen) })
	return 0, io.EOF
}

func (c *endedConn) Close() error {
	<-c.seen
	runtime.Gosched()
	return c.Conn.Close()
}
