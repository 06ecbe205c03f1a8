package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/net/target"
	"sidesign/internal/net/upstream"
	"sidesign/proxy/forward"
)

// A tunnel is an intercepted CONNECT, inside which an agent believes that it reaches a service.
type tunnel struct {
	authority *url.URL // what the CONNECT named
	token     string   // what admitted the CONNECT, unless a certificate did
}

// intercept hands the connection of a CONNECT to our own http.Server, so that the requests inside are served like any other.
func (s *Server) intercept(e *exchange) error {
	certificate, err := s.opts.Intercept(target.Hostname(e.in.URL.Host))
	if err != nil {
		fault := chain.FaultOf(err)
		return chain.Forbidden(fault.Cause, fault.Advice)
	}
	e.noteConnected()
	outer, t := e.conn, &tunnel{authority: e.in.URL, token: e.Principal.Token}
	forward.HandOver(e.w, e.in, func(near net.Conn) {
		go func() {
			if inside, err := forward.Intercept(near, certificate, readTimeout); err == nil {
				inner := newMeteredConn(inside, outer.socket)
				inner.tunnel, inner.certificates = t, outer.certificates
				s.intercepted.Deliver(inner)
			}
		}()
	})
	return nil
}

// tunnelToOtherHost joins the connection of a CONNECT to the host that it names.
func (s *Server) tunnelToOtherHost(e *exchange) error {
	far, err := forward.Dial(e.in.Context(), s.opts.Tunnel, e.in.URL.Host)
	if err != nil {
		return otherHostError(e.in.URL.Host, err)
	}
	e.noteConnected()
	stop := s.watch(e, func() {})
	context.AfterFunc(e.conn.socket.ctx, func() { // The far end lasts no longer than the agent's, whoever closes that.
		stop()
		_ = far.Close()
	})
	forward.Tunnel(e.w, e.in, far)
	return nil
}

func (e *exchange) noteConnected() {
	e.Status, e.Source, e.bodyRead = http.StatusOK, chain.FromService, true
}

// serveOtherHost passes on a plain HTTP request for neither service, less our client's token.
func (s *Server) serveOtherHost(e *exchange) error {
	_ = http.NewResponseController(e.w).SetReadDeadline(time.Time{}) // Its body is not ours to limit.
	ctx, cancel := context.WithCancel(e.in.Context())
	defer cancel()
	defer s.watch(e, cancel)()

	out := e.in.Clone(ctx)
	out.Header.Del("Sidesign-Token")
	out.Header["Authorization"] = slices.DeleteFunc(out.Header["Authorization"], func(credential string) bool {
		return s.opts.Clients != nil && s.opts.Clients.Recognises(tokenIn(credential))
	})
	err := forward.Pass(e.w, out, s.opts.Tunnel, func(resp *http.Response) {
		e.Status, e.Source = resp.StatusCode, chain.FromService
		if s.draining.Load() && resp.StatusCode != http.StatusSwitchingProtocols {
			resp.Header.Set("Connection", "close")
		}
		if !hasBody(e.in.Method, resp.StatusCode) {
			_ = resp.Body.Close()
			resp.Body = http.NoBody
		}
	})
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return otherHostError(e.in.Host, err)
	} else if err != nil {
		return chain.Interrupted(e.in.Method, fmt.Sprintf("the exchange with %.100q broke off", e.in.Host))
	}
	return nil
}

func otherHostError(host string, err error) error {
	if errors.Is(err, upstream.ErrLoop) {
		return chain.Forbidden(fmt.Sprintf("%.100q is sidesign itself", host), "add it to the agent's NO_PROXY")
	}
	return chain.Unreachable(fmt.Sprintf("cannot reach %.100q: %v", host, err))
}
