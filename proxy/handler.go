package proxy

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"sidesign/internal/mcp"
	"sidesign/internal/service"
)

// An exchange is one request on its way through the proxy.
type exchange struct {
	w     http.ResponseWriter
	in    *http.Request // as the agent sent it
	start time.Time
	call  service.OldCall

	tunnel  *tunnel // the intercepted CONNECT that it came through, if any
	proxied bool    // the agent takes us for a forward proxy, not for the service

	svc      *Service // nil for another host
	target   *url.URL // in normal form, less any prefix
	prefixed bool     // the path named the service
	byHost   bool     // the host named the service
	body     []byte
	bodyRead bool // to its end

	// The outcome, for the log line and the metrics.
	status  int
	written int64
	source  string
	failure string
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	e := &exchange{w: w, in: r, start: time.Now(), tunnel: tunnelFrom(r.Context()), bodyRead: r.ContentLength == 0}
	e.proxied = e.tunnel != nil || r.Method == http.MethodConnect || r.URL.IsAbs() && !s.isOwn(r.URL)

	func() {
		defer s.record(e) // Deferred, because a cut reply ends in a panic.
		if err := s.serve(e); err != nil {
			s.refuse(e, service.ErrorFrom(err, r.Method))
		}
	}()

	if e.source == sourceProxy && !e.bodyRead {
		e.discardBody()
	}
}

// discardBody reads what is left of a refused request. Many clients write their
// whole body before they read, and would take an early close for a network fault.
func (e *exchange) discardBody() {
	control := http.NewResponseController(e.w)
	_ = control.Flush()
	e.in.Header = nil                              // No budget covers a refused request, and net/http holds it for a while yet.
	if e.status == http.StatusServiceUnavailable { // Overloaded: this is no time to wait out the read timeout.
		_ = control.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	}
	// The wrapper hides Discard's own 8 KiB buffer, which every stalled upload would hold.
	_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, io.LimitReader(e.in.Body, 32<<20), make([]byte, 1<<10))
}

// serve is the way of a request. It returns an error only before it has answered.
func (s *Server) serve(e *exchange) error {
	if !s.inFlight.take(1, maxInFlight) {
		return service.Overloaded(fmt.Sprintf("sidesign has %d requests in flight, which is its limit; try again shortly", maxInFlight))
	}
	defer s.inFlight.give(1)

	if err := s.admit(e); err != nil {
		return err
	}
	if err := s.route(e); err != nil {
		return err
	}
	switch {
	case e.in.Method == http.MethodConnect:
		return s.serveConnect(e)
	case e.svc == nil:
		return s.serveOtherHost(e)
	}

	release, err := s.buffer(e)
	defer release()
	if err != nil {
		return err
	}
	if e.svc.Origin == nil {
		return service.Forbidden("the service " + e.svc.Name + " is off in this sidesign; an operator can give it a URL")
	}
	resp, err := e.svc.Transport.RoundTrip(e.outbound())
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	s.relay(e, resp)
	return nil
}

// refuse answers with an error of our own.
func (s *Server) refuse(e *exchange, p *service.Error) {
	header, status, body := e.w.Header(), p.Status, p.JSON()
	maps.Copy(header, p.Header())
	switch {
	case status == http.StatusUnauthorized && e.proxied:
		status = http.StatusProxyAuthRequired
		header.Set("Proxy-Authenticate", `Basic realm="sidesign"`)
	case status == http.StatusUnauthorized:
		header.Set("WWW-Authenticate", `Basic realm="sidesign", Bearer realm="sidesign"`)
	}
	e.status, e.source, e.call.Code, e.failure = status, sourceProxy, p.Code, p.Message

	if e.isMCP() {
		var answered bool
		if body, answered = p.JSONRPC(mcp.ParseBody(e.body)); answered {
			status = http.StatusOK // With any other, clients report the transport and drop the reply.
		}
	}
	if !e.bodyRead || s.draining.Load() || e.tunnel != nil && status == http.StatusProxyAuthRequired {
		header.Set("Connection", "close")
	}
	header.Set("Content-Length", strconv.Itoa(len(body)))
	e.w.WriteHeader(status)
	n, _ := e.w.Write(body) // An agent that has gone needs no answer.
	e.written = int64(n)
}

func (e *exchange) isMCP() bool {
	return e.in.Method == http.MethodPost && e.target != nil && (e.target.Path == "/mcp" || e.target.Path == "/mcp/")
}
