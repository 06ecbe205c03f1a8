package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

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
		e.body = make([]byte, size)
		_, err = io.ReadFull(e.in.Body, e.body)
	} else {
		e.body, err = io.ReadAll(io.LimitReader(e.in.Body, size))
	}
	switch {
	case len(e.body) > maxBody, declared > maxBody:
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

// outbound returns the request to hand to the service.
func (e *exchange) outbound() *http.Request {
	header := make(http.Header, len(e.in.Header))
	copyEndToEnd(header, e.in.Header, func(name string) bool {
		switch name {
		case "Authorization", "Sidesign-Token", // The service gets our credential alone.
			"Forwarded", "X-Real-Ip", // It learns no agent's address, though a mesh may have added it.
			"Expect", "Content-Length", "Accept-Encoding":
			return true
		}
		return strings.HasPrefix(name, "Achromat-") || strings.HasPrefix(name, "X-Forwarded-")
	})
	if acceptsGzip(e.in.Header["Accept-Encoding"]) { // It is the only coding in which we can read replies.
		header["Accept-Encoding"] = []string{"gzip"}
	}
	if _, ok := header["User-Agent"]; !ok {
		header["User-Agent"] = nil // Or net/http would add its own.
	}
	out := http.Request{
		Method: e.in.Method, URL: e.target, Header: header,
		Body: service.NewBody(e.body), ContentLength: int64(len(e.body)),
	}
	return out.WithContext(service.With(e.in.Context(), &e.call))
}

func acceptsGzip(values []string) bool {
	wildcard := false
	for _, value := range values {
		for item := range strings.SplitSeq(strings.ToLower(value), ",") {
			coding, parameter, _ := strings.Cut(strings.ReplaceAll(item, " ", ""), ";q=")
			weight, err := strconv.ParseFloat(parameter, 64)
			switch accepted := err != nil || weight > 0; coding {
			case "gzip":
				return accepted
			case "*":
				wildcard = accepted
			}
		}
	}
	return wildcard
}
