package proxy

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"sidesign/internal/chain"
)

type chunk [8 << 10]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// relay passes reply on as it comes. If it breaks off, so does the agent's
// connection: a cut reply must never look complete.
func (s *Server) relay(e *exchange, reply *chain.Reply) {
	header := e.w.Header()
	header["Content-Type"] = nil // Or net/http would guess one.
	copyEndToEnd(header, reply.Header, func(string) bool { return false })
	if location := header["Location"]; len(location) == 1 {
		header["Location"] = []string{s.localize(e, location[0])}
	}
	if s.draining.Load() {
		header.Set("Connection", "close")
	}
	e.Answered(reply)
	e.allowWrite()
	e.w.WriteHeader(reply.StatusCode)
	if !hasBody(e.in.Method, reply.StatusCode) {
		return
	}

	defer s.watch(e, func() { _ = reply.Body.Close() })()
	control := http.NewResponseController(e.w)
	if reply.ContentLength < 0 {
		_ = control.Flush()
	}
	if err := e.copyBody(control, reply); err != nil {
		e.Failure = "the reply was cut: " + err.Error()
		if e.in.Context().Err() == nil {
			e.Code = chain.Interrupted(e.in.Method, "").Code
		}
		_ = control.Flush() // Some clients repeat a request that got not even a status line.
		panic(http.ErrAbortHandler)
	}
	for name, values := range reply.Trailer {
		if !strings.HasPrefix(name, chain.OwnHeaderPrefix) {
			header[http.TrailerPrefix+name] = values
		}
	}
}

// hasBody reports whether a reply can have a body. One that cannot may still have
// a Content-Length, and over HTTP/2 net/http then reports its body as cut.
func hasBody(method string, status int) bool {
	return method != http.MethodHead && status != http.StatusNoContent && status != http.StatusNotModified
}

func (e *exchange) copyBody(control *http.ResponseController, reply *chain.Reply) error {
	buf := chunks.Get().(*chunk)
	defer chunks.Put(buf)
	for {
		n, readErr := reply.Body.Read(buf[:])
		if n > 0 {
			// For each piece, not the whole: a stream may last and pause as long as it likes.
			e.allowWrite()
			_, err := e.w.Write(buf[:n])
			// The last piece waits for the handler to return, which saves a system call.
			if e.Bytes += int64(n); err == nil && e.Bytes != reply.ContentLength {
				err = control.Flush()
			}
			if err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			if reply.ContentLength < 0 { // The closing chunk is still to be written.
				e.allowWrite()
			}
			return nil
		}
		if readErr != nil && e.Bytes == reply.ContentLength {
			return nil // The agent has it all, and would send its next request into a closed connection.
		}
		if readErr != nil {
			return readErr
		}
	}
}
