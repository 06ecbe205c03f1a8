package inbound

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"time"

	"sidesign/internal/record"
	"sidesign/internal/service"
)

// An exchange is one request on its way through the listener. Its Entry gathers
// who calls, what for, and the outcome.
type exchange struct {
	record.Entry
	w  http.ResponseWriter
	in *http.Request // as the agent sent it

	tunnel   *tunnel // the intercepted CONNECT that it came through, if any
	proxied  bool    // the agent takes us for a forward proxy, not for the service
	prefixed bool    // the path named the service
	bodyRead bool    // to its end
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	e := &exchange{w: w, in: r, tunnel: tunnelFrom(r.Context()), bodyRead: r.ContentLength == 0}
	e.Start, e.Method = time.Now(), r.Method
	if e.proxied = e.tunnel != nil || r.Method == http.MethodConnect || r.URL.IsAbs() && !s.isOwn(r.URL); e.proxied {
		e.Host = r.Host
	}

	func() {
		defer s.record(e) // Deferred, because a cut reply ends in a panic.
		if err := s.serve(e); err != nil {
			s.refuse(e, service.ErrorFrom(err, r.Method))
		}
	}()

	if e.Source == service.FromProxy && !e.bodyRead {
		e.discardBody()
	}
}

func (s *Server) record(e *exchange) {
	if e.Status >= http.StatusInternalServerError && e.Source == service.FromProxy && e.in.Context().Err() != nil {
		e.Status, e.Code = record.StatusAgentGone, ""
	}
	s.opts.Recorder.Record(&e.Entry)
}

// discardBody reads what is left of a refused request. Many clients write their
// whole body before they read, and would take an early close for a network fault.
func (e *exchange) discardBody() {
	control := http.NewResponseController(e.w)
	_ = control.Flush()
	e.in.Header = nil                              // No budget covers a refused request, and net/http holds it for a while yet.
	if e.Status == http.StatusServiceUnavailable { // Overloaded: this is no time to wait out the read timeout.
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
	case e.Service == nil:
		return s.serveOtherHost(e)
	}

	release, err := s.buffer(e)
	defer release()
	if err != nil {
		return err
	}
	e.Request.Header = forService(e.in.Header)
	reply, err := s.opts.Chain.Handle(e.in.Context(), e.Request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	s.relay(e, reply)
	return nil
}

// refuse answers with an error of our own.
func (s *Server) refuse(e *exchange, p *service.Error) {
	header, status, body := e.w.Header(), p.Status, p.JSON()
	if e.Request != nil && e.Service.ErrorBody != nil {
		body = e.Service.ErrorBody(p)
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
		var answered bool
		if body, answered = p.JSONRPC(e.Request.Messages()); answered {
			status = http.StatusOK // With any other, clients report the transport and drop the reply.
		}
	}
	if !e.bodyRead || s.draining.Load() || e.tunnel != nil && status == http.StatusProxyAuthRequired {
		header.Set("Connection", "close")
	}
	header.Set("Content-Length", strconv.Itoa(len(body)))
	e.w.WriteHeader(status)
	n, _ := e.w.Write(body) // An agent that has gone needs no answer.
	e.Bytes = int64(n)
}

func (e *exchange) isMCP() bool { return e.Request != nil && e.Request.Route.Kind == service.MCP }
