package inbound

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"time"

	"github.com/elazarl/goproxy"
	"go.uber.org/zap"

	"sidesign/internal/egress"
	"sidesign/internal/service"
)

// chainTimeout bounds the wait for the operator's proxy to answer a CONNECT.
const chainTimeout = 20 * time.Second

// dialOtherHost connects to u's host, through the operator's own proxy if one applies.
func (s *Server) dialOtherHost(ctx context.Context, u *url.URL) (net.Conn, error) {
	transport := s.opts.Tunnel
	u = &url.URL{Scheme: "https", Host: u.Host}
	addr := net.JoinHostPort(u.Hostname(), egress.Port(u))
	via, err := transport.Proxy(&http.Request{URL: u})
	if err != nil {
		return nil, err
	}
	if via == nil {
		return transport.DialContext(ctx, "tcp", addr)
	}
	if egress.IsSOCKS(via) {
		return egress.DialSOCKS(ctx, transport, via, addr)
	}

	// goproxy sets no deadline and closes little, so it gets a connection that we keep hold of.
	viaAddr := net.JoinHostPort(via.Hostname(), egress.Port(via))
	raw, err := transport.DialContext(ctx, "tcp", viaAddr)
	if err != nil {
		return nil, err
	}
	chain := &goproxy.ProxyHttpServer{Tr: &http.Transport{
		TLSClientConfig: &tls.Config{ServerName: via.Hostname()},
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return raw, nil },
	}}
	dial := chain.NewConnectDialToProxyWithHandler(via.Scheme+"://"+viaAddr, func(connect *http.Request) {
		if password, _ := via.User.Password(); via.User != nil {
			connect.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
		}
	})
	if dial == nil {
		return nil, errors.Join(errors.New("tunnels chain only through an http, https or socks5 proxy"), raw.Close())
	}
	_ = raw.SetDeadline(time.Now().Add(chainTimeout))
	far, err := dial("tcp", addr)
	if err != nil {
		_ = raw.Close()
		return nil, fmt.Errorf("through the operator's proxy: %w", err)
	}
	_ = raw.SetDeadline(time.Time{})
	return far, nil
}

// serveOtherHost passes on a plain HTTP request for neither service, less our
// client's token. It uses ReverseProxy because goproxy ends a cut reply as if it were whole.
func (s *Server) serveOtherHost(e *exchange) (err error) {
	_ = http.NewResponseController(e.w).SetReadDeadline(time.Time{}) // Its body is not ours to limit.
	ctx, cancel := context.WithCancel(e.in.Context())
	defer cancel()
	defer s.watch(e, cancel)()
	log, _ := zap.NewStdLogAt(s.opts.Log, zap.DebugLevel)
	(&httputil.ReverseProxy{
		Transport:     s.opts.Tunnel,
		FlushInterval: -1,
		ErrorLog:      log,
		Rewrite: func(r *httputil.ProxyRequest) {
			// ReverseProxy has dropped these headers, and the query pairs that it cannot parse.
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				r.Out.Header[name] = r.In.Header[name]
			}
			r.Out.Header.Del("Sidesign-Token")
			r.Out.Header["Authorization"] = slices.DeleteFunc(r.Out.Header["Authorization"], s.isToken)
		},
		ModifyResponse: func(resp *http.Response) error {
			e.Status, e.Source = resp.StatusCode, service.FromService
			if s.draining.Load() && resp.StatusCode != http.StatusSwitchingProtocols {
				resp.Header.Set("Connection", "close")
			}
			if !hasBody(e.in.Method, resp.StatusCode) {
				_ = resp.Body.Close()
				resp.Body = http.NoBody
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			err = service.Interrupted(e.in.Method, fmt.Sprintf("the exchange with %.100q broke off", e.in.Host))
			if op, ok := errors.AsType[*net.OpError](cause); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
				err = otherHostError(e.in.Host, cause)
			}
		},
	}).ServeHTTP(e.w, e.in.WithContext(ctx))
	return err
}

func (s *Server) isToken(credential string) bool {
	return s.opts.Clients != nil && s.opts.Clients.Recognises(tokenIn(credential))
}

func otherHostError(host string, err error) error {
	if errors.Is(err, egress.ErrLoop) {
		return service.Forbidden(fmt.Sprintf("%.100q is sidesign itself; add it to the agent's NO_PROXY", host))
	}
	return service.Unreachable(fmt.Sprintf("cannot reach %.100q: %v", host, err))
}
