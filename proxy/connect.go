package inbound

import (
	"bufio"
	"context"
	"net"
	"net/http"

	"github.com/elazarl/goproxy"
	"go.uber.org/zap"

	"sidesign/internal/service"
	"sidesign/internal/target"
)

// A connectPlan is what has been decided about a CONNECT by the time that
// goproxy takes it over, when an ordinary error reply is no longer possible.
type connectPlan struct {
	action *goproxy.ConnectAction
	far    net.Conn // the other host, if it is to be tunnelled to
}

type planKey struct{}

func planOf(r *http.Request) connectPlan { return r.Context().Value(planKey{}).(connectPlan) }

// newConnectHandler returns a goproxy server with none of its defaults: those
// tunnel anywhere, read HTTPS_PROXY without NO_PROXY, and come with a CA whose
// private key is public.
func (s *Server) newConnectHandler() *goproxy.ProxyHttpServer {
	log, _ := zap.NewStdLogAt(s.opts.Log, zap.DebugLevel) // It fails only for an unknown level.
	handler := &goproxy.ProxyHttpServer{
		Logger:             log,
		ConnectDialWithReq: func(r *http.Request, _, _ string) (net.Conn, error) { return planOf(r).far, nil },
	}
	handler.OnRequest().HandleConnectFunc(func(host string, ctx *goproxy.ProxyCtx) (*goproxy.ConnectAction, string) {
		return planOf(ctx.Req).action, host
	})
	return handler
}

// serveConnect intercepts a CONNECT to a service, and tunnels any other.
func (s *Server) serveConnect(e *exchange) error {
	var plan connectPlan
	if e.Service != nil {
		certificate, err := s.opts.Intercept(target.Hostname(e.in.URL.Host))
		if err != nil {
			return service.Forbidden(err.Error())
		}
		plan.action = &goproxy.ConnectAction{Action: goproxy.ConnectHijack, Hijack: func(_ *http.Request, near net.Conn, _ *goproxy.ProxyCtx) {
			go s.interceptTunnel(&tunnel{Conn: near, authority: e.in.URL, token: e.Principal.Token}, e.wire, certificate)
		}}
	} else {
		far, err := s.dialOtherHost(e.in.Context(), e.in.URL)
		if err != nil {
			return otherHostError(e.in.URL.Host, err)
		}
		plan = connectPlan{action: &goproxy.ConnectAction{Action: goproxy.ConnectAccept}, far: far}
	}

	e.Status, e.Source, e.bodyRead = http.StatusOK, service.FromService, true
	s.connect.ServeHTTP(hijacker{e.w}, e.in.WithContext(context.WithValue(e.in.Context(), planKey{}, plan)))
	if far := plan.far; far != nil {
		// The far end lasts no longer than the agent's, whoever closes that.
		stop := s.watch(e, func() {})
		context.AfterFunc(e.wire.socket.ctx, func() {
			stop()
			_ = far.Close()
		})
	}
	return nil
}

// A hijacker hands goproxy a connection that starts with whatever the agent
// sent right behind its CONNECT, which goproxy's ConnectHijack would drop.
type hijacker struct{ http.ResponseWriter }

func (h hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	c, rw, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	ahead, _ := rw.Peek(rw.Reader.Buffered())
	c = &replayed{Conn: c, ahead: ahead}
	return c, bufio.NewReadWriter(bufio.NewReaderSize(c, 16), rw.Writer), nil
}

// replayed is a connection from which some bytes have been read ahead.
type replayed struct {
	net.Conn
	ahead []byte
}

func (c *replayed) Read(p []byte) (int, error) {
	if len(c.ahead) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.ahead)
	c.ahead = c.ahead[n:]
	return n, nil
}

// CloseWrite and CloseRead make goproxy close a tunnel one direction at a time.
func (c *replayed) CloseWrite() error { return closeWrite(c.Conn) }
func (c *replayed) CloseRead() error  { return nil }
