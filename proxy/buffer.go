package inbound

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"sidesign/internal/service"
)

const (
	// itemWeight is about what a parsed header or JSON member takes beyond its text.
	itemWeight = 128

	// tlsWeight is about how far the read buffer of one layer of TLS grows.
	tlsWeight = 40 << 10
)

// buffer reads the whole body, since a signature covers it and nothing partial
// may be sent. What the request weighs is charged to its client.
func (s *Server) buffer(e *exchange) error {
	declared := e.in.ContentLength
	if declared > maxBody && !e.isMCP() { // The start of an MCP message may have the id to answer.
		return service.TooLarge(maxBody)
	}
	if err := s.chargeHeaders(e); err != nil {
		return err
	}
	body, err := s.readBody(e)
	if err != nil {
		return err
	}
	if e.isMCP() { // Once parsed, many short messages take far more than their text.
		if err := s.charge(e, itemWeight*int64(bytes.Count(body, []byte(",")))); err != nil {
			return err
		}
	}
	e.Request.SetBody(body)
	if len(body) > maxBody {
		return service.TooLarge(maxBody)
	}
	return nil
}

// readBody reads up to one byte more than maxBody. A body of unknown length is
// charged as it grows.
func (s *Server) readBody(e *exchange) ([]byte, error) {
	declared := int(min(e.in.ContentLength, maxBody+1))
	body := []byte{}
	for len(body) != declared && len(body) <= maxBody {
		if len(body) == cap(body) {
			size := declared
			if declared < 0 {
				size = min(max(512, 2*cap(body)), maxBody+1)
			}
			if err := s.charge(e, e.weighBody(size)-e.weighBody(cap(body))); err != nil {
				return nil, err
			}
			body = append(make([]byte, 0, size), body...)
		}
		n, err := e.in.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case len(body) > maxBody:
		case errors.Is(err, io.EOF):
			e.bodyRead = true
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, service.BadRequest(fmt.Sprintf("the request did not arrive whole within %s; nothing was forwarded", readTimeout))
		case err != nil:
			return nil, service.BadRequest("the request body is incomplete or its chunks are malformed; nothing was forwarded")
		}
	}
	e.bodyRead = len(body) <= maxBody
	return body, nil
}

// chargeHeaders has the request's client take over the cost of its head.
func (s *Server) chargeHeaders(e *exchange) error {
	err := s.charge(e, weigh(e.in.Header))
	if err == nil {
		e.wire.releaseHead()
	}
	return err
}

// charge adds to what the request holds of maxBuffered, until it has been answered.
func (s *Server) charge(e *exchange, weight int64) error {
	if !s.buffered.take(&e.account.buffered, weight) {
		return service.Overloaded(fmt.Sprintf("sidesign holds %d MiB of requests, which is its limit; try again shortly", maxBuffered>>20))
	}
	e.weight += weight
	return nil
}

// weighBody estimates the memory that a body takes, with the TLS records that bring it.
//
// Over TLS that counts twice. Even a request that is refused takes a record of 16 KiB
// to read, and a burst of those piles up unless the collector has room to work in.
func (e *exchange) weighBody(size int) int64 {
	if e.wire.tlsLayers == 0 {
		return int64(size)
	}
	return 2 * int64(size+e.wire.tlsLayers*min(2*size, tlsWeight))
}

// weigh estimates the memory that parsed headers take, which for many short
// ones is several times their length. What is beyond shortHead counts four times,
// to leave room for the long heads that are still arriving or being refused.
func weigh(header http.Header) (weight int64) {
	for name, values := range header {
		for _, value := range values {
			weight += int64(len(name) + len(value) + itemWeight)
		}
	}
	return weight + 3*max(0, weight-shortHead)
}
