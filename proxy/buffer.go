package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"sidesign/internal/chain"
)

// buffer reads the whole body, since a signature covers it and nothing partial may be sent.
func (s *Server) buffer(e *exchange) error {
	most := cmp.Or(e.Request.Route.MaxBody, maxBody)
	declared, bytesPerSlot := int(min(e.in.ContentLength, int64(most)+1)), bodyBytesPerSlot
	if e.isMCP() {
		bytesPerSlot = mcpBodyBytesPerSlot
	} else if declared > most { // The start of an MCP message is read even so, since it may have the id to answer.
		return chain.TooLarge(most)
	}
	sizes := []int{declared}
	if declared < 0 { // A body in chunks is taken to be small until it proves not to be.
		sizes = []int{bytesPerSlot - 1, most + 1}
	}
	var body []byte
	var err error
	for _, size := range sizes {
		if err := s.charge(e, size/bytesPerSlot); err != nil {
			return err
		}
		if body, err = fill(append(make([]byte, 0, size), body...), e.in.Body); err != nil {
			break
		}
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return chain.BadRequest(fmt.Sprintf("the request did not arrive whole within %s", readTimeout), "nothing was forwarded")
	case err != nil && !errors.Is(err, io.EOF):
		return chain.BadRequest("the request body is incomplete or its chunks are malformed", "nothing was forwarded")
	}
	if e.Request.SetBody(body); len(body) > most {
		return chain.TooLarge(most)
	}
	e.bodyRead = true
	return nil
}

// fill reads until body is full. Unlike [io.ReadFull], it tells a body that has ended from one that was cut.
func fill(body []byte, from io.Reader) (_ []byte, err error) {
	for len(body) < cap(body) && err == nil {
		var n int
		n, err = from.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
	}
	return body, err
}

// charge adds slots to those that the request holds until it has been answered.
func (s *Server) charge(e *exchange, slots int) error {
	if slots > 0 && !s.listener.slots.Take(e.Principal.Name, slots) {
		return tooManyRequests()
	}
	e.slots += slots
	return nil
}

// replyGate returns the request's way to wait for room for a large reply, which it then holds until it has been answered.
func (s *Server) replyGate(e *exchange) chain.ReplyGate {
	client, request := e.Principal.Name, e.in.Context()
	var entered atomic.Bool
	return func(ctx context.Context) error {
		if entered.Load() {
			return nil
		}
		if err := s.largeReplies.Wait(ctx, client, 1); err != nil {
			return err
		}
		entered.Store(true)
		context.AfterFunc(request, func() { s.largeReplies.Give(client, 1) })
		return nil
	}
}
