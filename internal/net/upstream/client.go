// Package upstream sends requests to one service, each at most once.
package upstream

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/net/target"
)

// maxAttempts bounds how often a request that provably did not run is offered again.
const maxAttempts = 4

// Options configure a [Client].
type Options struct {
	Transport *http.Transport
	Timeout   time.Duration // for a reply's headers, and for a body that is buffered

	// UserAgent replaces the agent's own, which Cloudflare may refuse.
	UserAgent string

	// IsSigner says that the origin is a shared signer, whose Sidesign-* headers are passed on.
	IsSigner bool
}

// A Client talks to one origin. The destination never comes from a request.
type Client struct {
	origin    *url.URL
	opts      Options
	userAgent []string
	now       func() time.Time // by which idle connections are judged
}

// NewClient returns a client for origin.
func NewClient(origin *url.URL, opts Options) *Client {
	return &Client{origin: origin, opts: opts, userAgent: []string{opts.UserAgent}, now: time.Now}
}

// Origin returns where the client sends its requests.
func (c *Client) Origin() *url.URL { return c.origin }

// At returns a client like c for another origin.
func (c *Client) At(origin *url.URL) *Client { return NewClient(origin, c.opts) }

// Send sends a message for an agent. The error is always a [*chain.Error].
// The context must end some time, since that is what releases the attempt's own.
func (c *Client) Send(ctx context.Context, msg Message) (*chain.Reply, error) {
	reply, err := c.send(ctx, msg)
	if err == nil && !c.opts.IsSigner {
		dropOwnHeaders(reply.Header)
	}
	return reply, err
}

// dropOwnHeaders keeps a service from speaking in sidesign's name. Only the
// sandbox may say that it is the sandbox.
func dropOwnHeaders(header http.Header) {
	for name, values := range header {
		if strings.HasPrefix(name, chain.OwnHeaderPrefix) &&
			(name != chain.SourceHeader || len(values) != 1 || values[0] != "sandbox") {
			delete(header, name)
		}
	}
}

// Fetch makes a request of sidesign's own, and returns the reply buffered and
// closed. It sets the message's headers itself. The reply keeps its Sidesign-*
// headers, which show whether another sidesign has answered in the service's place.
func (c *Client) Fetch(ctx context.Context, msg Message) (*chain.Reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	msg.Buffer, msg.Header = true, http.Header{"Accept": {"application/json"}}
	if len(msg.Body) > 0 {
		msg.Header.Set("Content-Type", "application/json")
	}
	reply, err := c.send(ctx, msg)
	if err == nil {
		_ = reply.Body.Close()
	}
	return reply, err
}

func (c *Client) send(ctx context.Context, msg Message) (*chain.Reply, error) {
	deadline := time.Now().Add(c.opts.Timeout)
	for n := 1; ; {
		a := attempt{unprotected: len(msg.Body) == 0 && !chain.Repeatable(msg.Method), now: c.now()}
		reply, err := c.try(ctx, &a, msg, deadline)
		if err == nil || a.unsigned {
			return reply, err
		}
		if ctx.Err() == nil && time.Now().Before(deadline) {
			if a.bypassPool {
				c = c.unpooled()
			}
			if a.discarded {
				continue // This is not counted, since the pool can hold any number of such connections.
			} else if n++; turnedAway(err) && !a.resent && n <= maxAttempts {
				continue
			}
		}
		// After a resend, err is about the second copy and says nothing of the first.
		return nil, c.explain(msg.Method, err, !a.discarded && (a.resent || a.connected && !turnedAway(err)))
	}
}

// unpooled returns a client like c that makes a connection for each request.
func (c *Client) unpooled() *Client {
	opts := c.opts
	opts.Transport = opts.Transport.Clone()
	opts.Transport.DisableKeepAlives = true
	return NewClient(c.origin, opts)
}

// try makes one attempt. If that was cut short, the error is the reason why.
func (c *Client) try(ctx context.Context, a *attempt, msg Message, deadline time.Time) (reply *chain.Reply, err error) {
	ctx, a.cancel = context.WithCancelCause(ctx)
	timer := time.AfterFunc(time.Until(deadline), a.expire)
	defer timer.Stop()
	out, err := c.prepare(a.watch(ctx), msg)
	if a.unsigned = err != nil; err == nil {
		if reply, err = c.roundTrip(out, msg.Buffer); err != nil && ctx.Err() != nil && !turnedAway(err) {
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		a.cancel(nil)
	}
	return reply, err
}

func (c *Client) prepare(ctx context.Context, msg Message) (*http.Request, error) {
	u := *msg.URL
	u.Scheme, u.Host = c.origin.Scheme, c.origin.Host
	out := (&http.Request{Method: msg.Method, URL: &u, Header: make(http.Header, len(msg.Header)+5)}).WithContext(ctx)
	maps.Copy(out.Header, msg.Header)
	out.Header["User-Agent"] = c.userAgent
	if len(msg.Body) > 0 {
		// Without GetBody, net/http cannot send this again behind our back.
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(msg.Body)), int64(len(msg.Body))
	}
	if msg.Credential == nil {
		return out, nil
	}
	return out, msg.Credential.AddTo(out)
}

func (c *Client) roundTrip(out *http.Request, buffer bool) (*chain.Reply, error) {
	resp, err := c.opts.Transport.RoundTrip(out)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusNoContent || resp.StatusCode == http.StatusNotModified {
		// If such a reply has a Content-Length, HTTP/2 gives it a body that fails to be read.
		_ = resp.Body.Close()
		resp.Body, resp.ContentLength = http.NoBody, 0
	}
	resp.Body = unquotingBody{resp.Body}
	if !target.IsLoopback(c.origin.Hostname()) {
		delete(resp.Header, chain.StagedHeader)
	}
	reply := &chain.Reply{Response: resp}
	switch {
	case resp.StatusCode < http.StatusOK:
		_ = resp.Body.Close()
		return nil, fmt.Errorf("it answered with status %d", resp.StatusCode)
	case (buffer || resp.StatusCode >= http.StatusBadRequest) && !reply.IsEventStream():
		err = reply.Buffer()
	default:
		reply.BufferTimeout = c.opts.Timeout
	}
	return reply, err
}

func (c *Client) explain(method string, err error, mayHaveRun bool) *chain.Error {
	switch {
	case !mayHaveRun:
		failure := chain.Unreachable(fmt.Sprintf("cannot reach %s: %v", c.origin.Host, err))
		failure.Fault.Kind = whyUnreachable(err)
		return failure
	case errors.Is(err, context.DeadlineExceeded):
		return chain.Timeout(method, c.origin.Host+" did not answer in time")
	default:
		return chain.Interrupted(method,
			fmt.Sprintf("the exchange with %s broke off: %v", c.origin.Host, withoutQuotation(err)))
	}
}

func whyUnreachable(err error) chain.FaultKind {
	switch op, _ := errors.AsType[*net.OpError](err); {
	case op != nil && op.Op == "proxyconnect":
		return chain.NoProxy
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return chain.UntrustedCertificate
	case errors.As(err, new(*net.DNSError)):
		return chain.UnknownName
	case errors.Is(err, syscall.ECONNREFUSED):
		return chain.ConnectionRefused
	}
	return chain.NoConnection
}

// Dedicated returns a client whose requests share one connection of their own,
// so that the service sees them come from one address. If that connection
// drops, the next is of the same address family. Call done to close it.
func (c *Client) Dedicated() (client *Client, done func()) {
	transport := c.opts.Transport.Clone()
	transport.MaxConnsPerHost, transport.IdleConnTimeout = 1, 0
	life, end := context.WithCancel(context.Background())
	var family atomic.Pointer[string]
	transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if first := family.Load(); first != nil {
			network = *first
		}
		conn, err := c.opts.Transport.DialContext(ctx, network, addr)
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
	opts := c.opts
	opts.Transport = transport
	client = NewClient(c.origin, opts)
	client.now = func() time.Time { return time.Time{} } // The connection is kept however long the proof of work takes.
	return client, end
}
