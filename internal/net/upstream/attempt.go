package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http/httptrace"
	"strings"
	"time"
)

var errResend = errors.New("the connection failed after the request was sent")

// An attempt follows one call of RoundTrip, to tell whether the request can
// have left, and to stop net/http from sending it a second time.
type attempt struct {
	cancel context.CancelCauseFunc

	// unprotected marks a request that must not be repeated but has no body.
	// A body is what normally stops net/http from resending, and an empty one
	// would cost the request its Content-Length.
	unprotected bool

	// now is when the attempt began, by which a connection's silence is measured.
	now time.Time

	unsigned   bool // the credential failed, so nothing was sent
	discarded  bool // its connection may have been dead, so nothing was written to it
	bypassPool bool // the pool would offer that connection again
	connected  bool
	resent     bool // net/http set out to send an unprotected request again
}

func (a *attempt) watch(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: a.gotConn})
}

func (a *attempt) expire() { a.cancel(context.DeadlineExceeded) }

// gotConn runs on the goroutine that called RoundTrip, before each write of the request.
func (a *attempt) gotConn(info httptrace.GotConnInfo) {
	if !a.connected && a.distrusts(info) {
		// A request written to a dead connection could never be shown not to have run.
		a.discarded = true
		switch {
		case isClosed(info.Conn): // One that closed unused leaves the pool only once it has failed a request.
		case !info.WasIdle && isHTTP2(info.Conn): // Its calls may yet be answered, so it stays until its ping fails.
			a.bypassPool = true
			a.cancel(errResend)
		default:
			a.cancel(errResend)
			_ = info.Conn.Close()
		}
	}
	if a.connected && (a.unprotected || a.discarded) {
		// HTTP/2 looks at the context before it writes. HTTP/1 does not, but
		// then the connection is this request's alone.
		a.resent = true
		a.cancel(errResend)
		if !isHTTP2(info.Conn) {
			_ = info.Conn.Close()
		}
	}
	a.connected = true
}

// distrusts reports whether a connection from the pool is closed, or may be dead.
func (a *attempt) distrusts(info httptrace.GotConnInfo) bool {
	return info.Reused && isClosed(info.Conn) || (info.Reused || info.WasIdle) && mayBeDead(info.Conn, isHTTP2(info.Conn), a.now)
}

func isHTTP2(conn net.Conn) bool {
	secure, ok := conn.(*tls.Conn)
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}

// turnedAway reports whether err proves that the service did not process the
// request although there was a connection: it had closed that connection before
// the write, refused the stream, or left the stream out of its GOAWAY.
//
// net/http offers these only as text. Should the text change, such requests are
// reported as interrupted, which is safe, and the tests fail.
func turnedAway(err error) bool {
	text := err.Error()
	if cause, ok := strings.CutPrefix(text, "http2: Transport: cannot retry err ["); ok {
		return strings.Contains(cause, "REFUSED_STREAM") || strings.Contains(cause, "graceful shutdown GOAWAY")
	}
	return text == "http: server closed idle connection" || text == "http2: client conn could not be established"
}
