package proxy

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"sidesign/internal/service"
	"sidesign/internal/upstream"
)

type chunk [8 << 10]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// relay passes resp on as it comes. If it breaks off, so does the agent's
// connection: a cut reply must never look complete.
func (s *Server) relay(e *exchange, resp *http.Response) {
	header := e.w.Header()
	header["Content-Type"] = nil // Or net/http would guess one.
	copyEndToEnd(header, resp.Header, func(string) bool { return false })
	if location := header["Location"]; len(location) == 1 {
		header["Location"] = []string{s.localize(e, location[0])}
	}
	if s.draining.Load() {
		header.Set("Connection", "close")
	}
	e.status, e.source = resp.StatusCode, sourceService
	if source := resp.Header.Get(service.SourceHeader); source == sourceProxy || source == sourceCache {
		e.source = source
	}
	e.call.Code = cmp.Or(e.call.Code, upstream.Code(resp))
	e.w.WriteHeader(resp.StatusCode)

	control := http.NewResponseController(e.w)
	if resp.ContentLength < 0 {
		s.endIfRemoved(e.in.Context(), e.call.Token, resp.Body.Close)
		_ = control.Flush()
	}
	if err := e.copyBody(control, resp); err != nil {
		e.failure = "the reply was cut: " + err.Error()
		if e.in.Context().Err() == nil {
			e.call.Code = service.Interrupted(e.in.Method, "").Code
		}
		_ = control.Flush() // Some clients repeat a request that got not even a status line.
		panic(http.ErrAbortHandler)
	}
	for name, values := range resp.Trailer {
		header[http.TrailerPrefix+name] = values
	}
}

func (e *exchange) copyBody(control *http.ResponseController, resp *http.Response) error {
	buf := chunks.Get().(*chunk)
	defer chunks.Put(buf)
	for {
		n, readErr := resp.Body.Read(buf[:])
		if n > 0 {
			// For each piece, not the whole: a stream may last and pause as long as it likes.
			_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
			_, err := e.w.Write(buf[:n])
			// The last piece waits for the handler to return, which saves a system call.
			if e.written += int64(n); err == nil && e.written != resp.ContentLength {
				err = control.Flush()
			}
			if err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			if resp.ContentLength < 0 { // The closing chunk is still to be written.
				_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
			}
			return nil
		}
		if readErr != nil && e.written == resp.ContentLength {
			return nil // The agent has it all, and would send its next request into a closed connection.
		}
		if readErr != nil {
			return readErr
		}
	}
}

// copyEndToEnd copies the headers that are not about one connection, and that drop does not name.
func copyEndToEnd(dst, src http.Header, drop func(name string) bool) {
	connection := strings.Join(src["Connection"], ",")
	for name, values := range src {
		switch name {
		case "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization",
			"Te", "Trailer", "Transfer-Encoding", "Upgrade":
		default:
			if !drop(name) && !listed(name, connection) {
				dst[name] = values
			}
		}
	}
}

func listed(name, list string) bool {
	for item := range strings.SplitSeq(list, ",") {
		if strings.EqualFold(strings.TrimSpace(item), name) {
			return true
		}
	}
	return false
}
