package inbound

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"sidesign/internal/service"
)

// buffer reads the whole body, since a signature covers it and nothing partial
// may be sent. Call release when the body is no longer needed, even after an error.
func (s *Server) buffer(e *exchange) (release func(), err error) {
	declared := e.in.ContentLength
	size := declared
	switch {
	case declared < 0:
		size = maxBody + 1
	case declared > maxBody && e.isMCP(): // It is read for the id to answer, which may come last.
		size = min(declared, 16*maxBody)
	case declared > maxBody:
		return func() {}, service.TooLarge(maxBody)
	}
	held := size + weigh(e.in.Header)
	if !s.buffered.take(held, maxBuffered) {
		return func() {}, service.Overloaded(fmt.Sprintf("sidesign holds %d MiB of requests, which is its limit; try again shortly", maxBuffered>>20))
	}
	release = func() { s.buffered.give(held) }

	if size == declared {
		e.Request.Body = make([]byte, size)
		_, err = io.ReadFull(e.in.Body, e.Request.Body)
	} else {
		e.Request.Body, err = io.ReadAll(io.LimitReader(e.in.Body, size))
	}
	switch {
	case len(e.Request.Body) > maxBody, declared > maxBody:
		return release, service.TooLarge(maxBody)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return release, service.BadRequest(fmt.Sprintf("the request did not arrive whole within %s; nothing was forwarded", readTimeout))
	case err != nil:
		return release, service.BadRequest("the request body is incomplete or its chunks are malformed; nothing was forwarded")
	}
	e.bodyRead = true
	return release, nil
}

// weigh estimates the memory that parsed headers take, which for many short
// ones is several times their length.
func weigh(header http.Header) (bytes int64) {
	for name, values := range header {
		for _, value := range values {
			bytes += int64(len(name) + len(value) + 128)
		}
	}
	return bytes
}
