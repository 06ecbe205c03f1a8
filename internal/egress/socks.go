package egress

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/proxy"
)

// IsSOCKS reports whether via is a SOCKS5 proxy. Under either scheme the proxy resolves names.
func IsSOCKS(via *url.URL) bool { return via.Scheme == "socks5" || via.Scheme == "socks5h" }

// DialSOCKS connects to addr through the SOCKS5 proxy via, which it dials as transport would.
func DialSOCKS(ctx context.Context, transport *http.Transport, via *url.URL, addr string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()
	conn, err := transport.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), Port(via)))
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	dialer, err := proxy.FromURL(via, dialled{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", addr)
	}
	if err != nil { // Cancelling closes conn.
		return nil, fmt.Errorf("through the operator's proxy: %w", err)
	}
	stop()
	return conn, nil
}

// dialled is a dialer of one connection that is open already.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }
