package inbound

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"sidesign/internal/service"
)

type chunk [8 << 10]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// relay passes reply on as it comes. If it breaks off, so does the agent's
// connection: a cut reply must never look complete.
func (s *Server) relay(e *exchange, reply *service.Reply) {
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
	e.w.WriteHeader(reply.StatusCode)

	control := http.NewResponseController(e.w)
	if reply.ContentLength < 0 {
		s.endIfRemoved(e.in.Context(), e.Principal.Token, reply.Body.Close)
		_ = control.Flush()
	}
	if err := e.copyBody(control, reply); err != nil {
		e.Failure = "the reply was cut: " + err.Error()
		if e.in.Context().Err() == nil {
			e.Code = service.Interrupted(e.in.Method, "").Code
		}
		_ = control.Flush() // Some clients repeat a request that got not even a status line.
		panic(http.ErrAbortHandler)
	}
	for name, values := range reply.Trailer {
		if !strings.HasPrefix(name, service.OwnHeaderPrefix) {
			header[http.TrailerPrefix+name] = values
		}
	}
}

func (e *exchange) copyBody(control *http.ResponseController, reply *service.Reply) error {
	buf := chunks.Get().(*chunk)
	defer chunks.Put(buf)
	for {
		n, readErr := reply.Body.Read(buf[:])
		if n > 0 {
			// For each piece, not the whole: a stream may last and pause as long as it likes.
			_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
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
				_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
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
