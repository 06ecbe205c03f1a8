package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"sidesign/internal/net/upstream"
)

// stepTimeout bounds each step of connecting to a host.
const stepTimeout = 10 * time.Second

// A fetched is what a host replied to a GET.
type fetched struct {
	*http.Response
	Content []byte
}

// A probe is a GET that costs nothing.
type probe struct {
	URL       *url.URL
	Transport *http.Transport
	UserAgent string

	// CASetting is the variable by which an operator can trust another issuer for this host.
	CASetting string
}

// reach connects to the probe's host step by step: the proxy, DNS, the
// connection and TLS. It stops at the first that fails, and then returns nil.
func (r *Report) reach(ctx context.Context, p probe) *fetched {
	req := &http.Request{
		Method: http.MethodGet, URL: p.URL, Header: http.Header{"User-Agent": {p.UserAgent}, "Accept": {"application/json"}},
	}
	via, err := p.Transport.Proxy(req)
	firstHop, advice := p.URL, "if this network has a proxy, set HTTPS_PROXY"
	switch {
	case err != nil: // Its text would quote the setting, with any password.
		r.Add("proxy", Fail, "the proxy setting is not a URL; set HTTPS_PROXY to http://HOST:PORT")
		return nil
	case via != nil:
		firstHop, advice = via, "correct HTTPS_PROXY, or list "+p.URL.Hostname()+" in NO_PROXY"
		r.Add("proxy", OK, "through %s://%s", via.Scheme, via.Host)
	default:
		r.Add("proxy", OK, "none is set for %s", p.URL.Hostname())
	}
	if !r.resolve(ctx, firstHop.Hostname(), advice) || !r.connect(ctx, p.Transport, firstHop, advice) {
		return nil
	}
	return r.fetch(ctx, p, req)
}

func (r *Report) resolve(ctx context.Context, host, advice string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		err = fmt.Errorf("%w; check this machine's resolver and the name's spelling; %s", err, advice)
	}
	return r.Expect("DNS", err, host+" is "+strings.Join(addresses, ", "))
}

func (r *Report) connect(ctx context.Context, transport *http.Transport, to *url.URL, advice string) bool {
	address, began := net.JoinHostPort(to.Hostname(), upstream.Port(to)), time.Now()
	conn, err := transport.DialContext(ctx, "tcp", address)
	if err != nil {
		err = fmt.Errorf("%w; see that it is up and that the firewall lets this machine reach %s; %s", err, address, advice)
	} else {
		_ = conn.Close()
	}
	return r.Expect("connection", err, fmt.Sprintf("%s in %s", address, time.Since(began).Round(time.Millisecond)))
}

// A tunnelRefusal is the status with which a proxy refused a CONNECT.
type tunnelRefusal int

func (t tunnelRefusal) Error() string { return fmt.Sprintf("HTTP %d", int(t)) }

func (r *Report) fetch(ctx context.Context, p probe, req *http.Request) *fetched {
	transport := p.Transport.Clone()
	defer transport.CloseIdleConnections()
	transport.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
		if resp.StatusCode != http.StatusOK {
			return tunnelRefusal(resp.StatusCode)
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout+5*time.Second) // So that the handshake's own limit comes first.
	defer cancel()
	var handshakeFailed atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		TLSHandshakeDone: func(_ tls.ConnectionState, err error) { handshakeFailed.Store(err != nil) },
	})

	resp, err := transport.RoundTrip(req.WithContext(ctx))
	var content []byte
	if err == nil {
		defer resp.Body.Close()
		r.describeTLS(resp.TLS, p)
		content, err = io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	}
	switch refusal, refused := errors.AsType[tunnelRefusal](err); {
	case err == nil:
		return &fetched{resp, content}
	case refusal == http.StatusProxyAuthRequired:
		r.Add("tunnel", Fail, "the proxy wants a login (%v); set HTTPS_PROXY to http://USER:PASSWORD@HOST:PORT, "+
			"with the password percent-encoded. "+
			"sidesign speaks only Basic: for NTLM or Kerberos, put a local helper proxy between", refusal)
	case refused:
		r.Add("tunnel", Fail, "the proxy refuses a tunnel to %s (%v); ask its operator to allow that host", p.URL.Host, refusal)
	case handshakeFailed.Load():
		r.Add("TLS", Fail, "%s", explainTLS(err, p))
	default:
		cause, _, _ := strings.Cut(err.Error(), `"`) // net/http would quote stray bytes.
		r.Add("reply", Fail, "%s gave no usable reply (%s); a firewall or proxy may cut the exchange, "+
			"or the host may be down: ask the network's operator, or try later",
			p.URL.Host, strings.TrimSpace(cause))
	}
	return nil
}
