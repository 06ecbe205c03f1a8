package proxy

import (
	"io"
	"maps"
	"net/http"
	"strconv"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/mcp"
	"sidesign/internal/net/target"
	"sidesign/internal/observe/traffic"
	"sidesign/proxy/forward"
)

// An exchange is one request on its way through the listener. Its Entry gathers
// who calls, what for, and the outcome.
type exchange struct {
	traffic.Entry
	w  http.ResponseWriter
	in *http.Request // as the agent sent it

	conn  *meteredConn // what it came on
	slots int          // what it holds of maxSlots

	proxied  bool // the agent takes us for a forward proxy, not for the service
	prefixed bool // the path named the service
	bodyRead bool // to its end
	closing  bool // close after replying
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	e := &exchange{w: w, in: r, conn: connOf(r), bodyRead: r.ContentLength == 0}
	e.Start, e.Method = time.Now(), r.Method
	headBytes := e.conn.endHead()
	defer e.conn.releaseHead() // A refused request holds its head to the end.
	e.conn.socket.markBusy()
	defer s.record(e) // Deferred, because a cut reply ends in a panic.
	if r.ProtoMajor == 2 {
		e.refuseHTTP2()
		return
	}
	if e.proxied = e.conn.tunnel != nil || r.Method == http.MethodConnect || r.URL.IsAbs() && !s.isOwn(r.URL); e.proxied {
		e.Host = r.Host
	}

	defer func() { s.listener.slots.Give(e.Principal.Name, e.slots) }()
	if err := s.serve(e, headBytes); err != nil {
		s.refuse(e, chain.ErrorFrom(err, r.Method))
		e.conn.socket.markTurnedAway()
		if !e.bodyRead {
			e.linger()
		}
	}
}

func (s *Server) record(e *exchange) {
	e.NoteHangUp(e.in.Context())
	s.opts.Recorder.Record(&e.Entry)
}

// linger ends the connection of a refused request whose body is still coming. Many
// clients write their whole body before they read, and would take an early close
// for a network fault.
//
// No budget covers a refused request. So the rest is read from the bare socket in
// a new goroutine, which lets go of the headers, the buffers, TLS and the stack.
func (e *exchange) linger() {
	control := http.NewResponseController(e.w)
	_ = control.Flush()
	if _, _, err := control.Hijack(); err != nil {
		return
	}
	_ = forward.CloseWrite(e.conn.Conn)
	socket, discardTimeout := e.conn.socket, readTimeout
	if e.Status == http.StatusServiceUnavailable { // Others may need its place.
		discardTimeout = time.Second
	}
	_ = socket.SetReadDeadline(time.Now().Add(discardTimeout))
	socket.markIdle()
	go func() {
		defer socket.Close()
		// The wrapper hides Discard's own 8 KiB buffer, which every stalled upload would hold.
		_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, io.LimitReader(socket, 32<<20), make([]byte, 2<<10))
	}()
}

// serve takes a request from admission to reply. It returns an error only before it has answered.
func (s *Server) serve(e *exchange, headBytes int) error {
	if err := s.admit(e); err != nil {
		return err
	}
	if e.closing = !e.conn.socket.claim(e.Principal.Name); e.closing {
		s.listener.refused.Inc()
		return tooManyConnections()
	}
	if err := s.charge(e, 1+headBytes/headBytesPerSlot); err != nil {
		return err
	}
	if e.closing = !e.conn.releaseHead(); e.closing { // From here on the client pays for the head.
		return tooManyRequests()
	}
	s.inFlight.Inc()
	defer s.inFlight.Dec()
	if err := s.route(e); err != nil {
		return err
	}
	switch {
	case e.in.Method == http.MethodConnect && e.Service != nil:
		return s.intercept(e)
	case e.in.Method == http.MethodConnect:
		return s.tunnelToOtherHost(e)
	case e.Service == nil:
		return s.serveOtherHost(e)
	}

	if err := s.buffer(e); err != nil {
		return err
	}
	e.Request.Header = forService(e.in.Header)
	reply, err := s.opts.Recorder.Await(chain.WithReplyGate(e.in.Context(), s.replyGate(e)), e.Request, s.opts.Chain)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	s.relay(e, reply)
	return nil
}

// refuse answers with an error of our own.
func (s *Server) refuse(e *exchange, p *chain.Error) {
	header, status, body := e.w.Header(), p.Status, p.JSON()
	svc := s.intended(e)
	if svc != nil && svc.ErrorBody != nil {
		body = svc.ErrorBody(p)
	}
	if svc != nil && e.Request == nil && e.Method != http.MethodConnect {
		e.MeantFor(svc.Name, s.intendedRoute(e, svc).Name)
	}
	maps.Copy(header, p.Header())
	switch {
	case status == http.StatusUnauthorized && e.proxied:
		status = http.StatusProxyAuthRequired
		header.Set("Proxy-Authenticate", `Basic realm="sidesign"`)
	case status == http.StatusUnauthorized:
		header.Set("WWW-Authenticate", `Basic realm="sidesign", Bearer realm="sidesign"`)
	}
	e.Refused(p)
	e.Status = status

	if e.isMCP() {
		messages := e.Request.Messages()
		if messages.IsLongBatch() { // Each error is many times as long as the shortest request.
			messages = new(mcp.Body)
		}
		var answered bool
		if body, answered = p.JSONRPC(messages); answered {
			status = http.StatusOK // With any other, clients report the transport and drop the reply.
		}
	}
	if !e.bodyRead || e.closing || s.draining.Load() || e.conn.tunnel != nil && status == http.StatusProxyAuthRequired {
		header.Set("Connection", "close")
	}
	header.Set("Content-Length", strconv.Itoa(len(body)))
	e.allowWrite()
	e.w.WriteHeader(status)
	n, _ := e.w.Write(body) // An agent that has gone needs no answer.
	e.Bytes = int64(n)
}

// intended returns the service that a request is for, even if it is refused
// before it is routed, or nil.
func (s *Server) intended(e *exchange) *chain.Service {
	switch {
	case e.Service != nil:
		return e.Service
	case e.proxied:
		if named, _ := s.routeHost(e); len(named) > 0 {
			return named[0]
		}
		return nil
	default:
		path, _ := target.Normalize("/" + e.in.URL.EscapedPath())
		svc, _ := s.opts.Services.ForPath(path)
		return svc
	}
}

// intendedRoute returns the route of svc that a request asks for, though it is refused before it is routed.
func (s *Server) intendedRoute(e *exchange, svc *chain.Service) chain.Route {
	path, _ := target.Normalize("/" + e.in.URL.EscapedPath())
	if byPath, rest := s.opts.Services.ForPath(path); byPath == svc {
		path = rest
	}
	return svc.Route(e.Method, target.URL(path, ""))
}

func (e *exchange) isMCP() bool { return e.Request != nil && e.Request.Route.Kind == chain.MCP }

// allowWrite gives the agent writeTimeout to take what is written next.
func (e *exchange) allowWrite() { _ = e.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) }
