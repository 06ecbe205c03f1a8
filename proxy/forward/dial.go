package forward

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/proxy"

	"sidesign/internal/net/upstream"
)

// chainTimeout bounds the wait for the operator's proxy to open a tunnel.
const chainTimeout = 20 * time.Second

// Dial connects to a host as transport would for HTTPS, through the operator's own proxy if one applies.
func Dial(ctx context.Context, transport *http.Transport, host string) (net.Conn, error) {
	u := &url.URL{Scheme: "https", Host: host}
	addr := net.JoinHostPort(u.Hostname(), upstream.Port(u))
	via, err := transport.Proxy(&http.Request{URL: u})
	if err != nil {
		return nil, err
	}
	if via == nil {
		return transport.DialContext(ctx, "tcp", addr)
	}
	raw, err := transport.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), upstream.Port(via)))
	if err != nil {
		return nil, err
	}
	_ = raw.SetDeadline(time.Now().Add(chainTimeout))
	far, err := tunnelThrough(raw, via, addr)
	if err != nil {
		_ = raw.Close()
		return nil, fmt.Errorf("through the operator's proxy: %w", err)
	}
	_ = raw.SetDeadline(time.Time{})
	return far, nil
}

// tunnelThrough asks the proxy at the other end of c for a tunnel to addr.
func tunnelThrough(c net.Conn, via *url.URL, addr string) (net.Conn, error) {
	switch via.Scheme {
	case "socks5", "socks5h":
		dialer, err := proxy.FromURL(via, dialled{c})
		if err == nil {
			_, err = dialer.Dial("tcp", addr)
		}
		return c, err
	case "https":
		c = tls.Client(c, &tls.Config{ServerName: via.Hostname()})
	case "http":
	default:
		return nil, errors.New("tunnels chain only through an http, https or socks5 proxy")
	}
	connect := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: addr}, Host: addr, Header: http.Header{}}
	if password, _ := via.User.Password(); via.User != nil {
		connect.Header.Set("Proxy-Authorization",
			"Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	if err := connect.Write(c); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(c)
	answer, err := http.ReadResponse(reader, connect)
	if err != nil {
		return nil, errors.New("it gave no HTTP answer to CONNECT")
	}
	if answer.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it refused the tunnel with HTTP %d", answer.StatusCode)
	}
	ahead, _ := reader.Peek(reader.Buffered()) // Some hosts speak first.
	return &replayed{c, ahead}, nil
}

// dialled is a dialer of one connection that is open already.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }
