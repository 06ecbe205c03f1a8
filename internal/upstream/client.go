// Package upstream sends requests to one service, each at most once, and reads
// the few things that sidesign needs to know from the replies.
package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"sidesign/internal/service"
)

// maxAttempts bounds how often a request that provably did not run is offered again.
const maxAttempts = 4

// A Client talks to one origin. The destination never comes from a request.
type Client struct {
	origin    *url.URL
	transport *http.Transport
	timeout   time.Duration
}

// NewClient returns a client that waits up to timeout for a reply's headers.
func NewClient(origin *url.URL, transport *http.Transport, timeout time.Duration) *Client {
	return &Client{origin: origin, transport: transport, timeout: timeout}
}

// A Message is what to send besides a request's method, target and headers.
type Message struct {
	Body []byte

	// Credential, if set, is the last thing to touch each attempt.
	Credential func(*http.Request)

	// Inspect asks for the reply to be read as by [Buffer], within the timeout.
	// Error replies always are, and event streams never.
	Inspect bool
}

// Send sends req's method, target and headers with msg to the service. The
// error is always a [*service.Error]. The request's context must end some time,
// since that is what releases the attempt's own.
func (c *Client) Send(req *http.Request, msg Message) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	timer := time.AfterFunc(c.timeout, func() { cancel(context.DeadlineExceeded) })
	defer timer.Stop()

	for n := 1; ; n++ {
		a := attempt{cancel: cancel, unprotected: len(msg.Body) == 0 && !service.Repeatable(req.Method)}
		resp, err := c.roundTrip(c.prepare(a.watch(ctx), req, msg), msg.Inspect)
		if err == nil {
			return resp, nil
		}
		if turnedAway(err) && n < maxAttempts && ctx.Err() == nil {
			continue
		}
		// After a resend, err is about the second copy and says nothing of the first.
		mayHaveRun := a.resent || a.connected && !turnedAway(err)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		cancel(nil)
		return nil, c.explain(req.Method, err, mayHaveRun)
	}
}

func (c *Client) prepare(ctx context.Context, req *http.Request, msg Message) *http.Request {
	u := *req.URL
	u.Scheme, u.Host = c.origin.Scheme, c.origin.Host
	out := (&http.Request{Method: req.Method, URL: &u, Header: make(http.Header, len(req.Header)+4)}).WithContext(ctx)
	maps.Copy(out.Header, req.Header)
	if len(msg.Body) > 0 {
		// Without GetBody, net/http cannot send this again behind our back.
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(msg.Body)), int64(len(msg.Body))
	}
	if msg.Credential != nil {
		msg.Credential(out)
	}
	return out
}

func (c *Client) roundTrip(out *http.Request, inspect bool) (*http.Response, error) {
	resp, err := c.transport.RoundTrip(out)
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode < http.StatusOK:
		_ = resp.Body.Close()
		return nil, fmt.Errorf("it answered with status %d", resp.StatusCode)
	case (inspect || resp.StatusCode >= http.StatusBadRequest) && !IsEventStream(resp):
		if err := Buffer(resp); err != nil {
			return nil, err
		}
	}
	return resp, nil
}

func (c *Client) explain(method string, err error, mayHaveRun bool) *service.Error {
	switch {
	case !mayHaveRun:
		return service.Unreachable(fmt.Sprintf("cannot reach %s: %v", c.origin.Host, err))
	case errors.Is(err, context.DeadlineExceeded):
		return service.Timeout(method, c.origin.Host+" did not answer in time")
	default:
		// net/http quotes the malformed part of a reply, which can hold a secret.
		cause, _, _ := strings.Cut(err.Error(), `"`)
		return service.Interrupted(method, fmt.Sprintf("the exchange with %s broke off: %s", c.origin.Host, strings.TrimRight(cause, ":= ")))
	}
}

// Fetch makes a request of sidesign's own and returns the reply with its body
// read and closed, ready for [Content] and [Code].
func (c *Client) Fetch(ctx context.Context, method string, target *url.URL, msg Message) (*http.Response, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	header := http.Header{"Accept": {"application/json"}, "User-Agent": {"sidesign"}}
	if len(msg.Body) > 0 {
		header.Set("Content-Type", "application/json")
	}
	msg.Inspect = true
	resp, err := c.Send((&http.Request{Method: method, URL: target, Header: header}).WithContext(ctx), msg)
	if err != nil {
		return nil, err
	}
	_ = resp.Body.Close()
	return resp, nil
}

// Dedicated returns a client whose requests share one connection of their own,
// so that the service sees them come from one address. If that connection
// drops, the next is of the same address family. Call done to close it.
func (c *Client) Dedicated() (client *Client, done func()) {
	transport := c.transport.Clone()
	transport.MaxConnsPerHost, transport.IdleConnTimeout = 1, 0
	life, end := context.WithCancel(context.Background())
	var family atomic.Pointer[string]
	transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if first := family.Load(); first != nil {
			network = *first
		}
		conn, err := c.transport.DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		// CloseIdleConnections would miss one that has just had a request cancelled.
		context.AfterFunc(life, func() { _ = conn.Close() })
		network = "tcp6"
		if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok && remote.IP.To4() != nil {
			network = "tcp4"
		}
		family.Store(&network)
		return conn, nil
	}
	return NewClient(c.origin, transport, c.timeout), end
}
