package service

import (
	"context"
	"slices"
)

// A Handler answers a request. The caller must close the reply's body, and must
// end ctx some time after that. An error is, or is taken as, an [*Error].
type Handler interface {
	Handle(ctx context.Context, req *Request) (*Reply, error)
}

// A Step is one stage of the chain. It may refuse a request, answer it, or pass
// it to next. It must not pass one request on twice.
type Step interface {
	Handle(ctx context.Context, req *Request, next Handler) (*Reply, error)
}

// Pass is the step that does nothing. It stands in for one that is turned off.
type Pass struct{}

// Handle implements [Step].
func (Pass) Handle(ctx context.Context, req *Request, next Handler) (*Reply, error) {
	return next.Handle(ctx, req)
}

// Chain returns a handler that takes a request through the steps in order, and
// then to the Transport of the request's service.
func Chain(steps ...Step) Handler {
	var next Handler = transport{}
	for _, step := range slices.Backward(steps) {
		if _, isOff := step.(Pass); !isOff {
			next = &link{step, next}
		}
	}
	return next
}

type link struct {
	step Step
	next Handler
}

func (l *link) Handle(ctx context.Context, req *Request) (*Reply, error) {
	return l.step.Handle(ctx, req, l.next)
}

type transport struct{}

func (transport) Handle(ctx context.Context, req *Request) (*Reply, error) {
	if !req.Service.On() {
		return nil, req.Service.ErrOff()
	}
	return req.Service.Transport.Handle(ctx, req)
}

// ErrOff returns the refusal of a request for a service that is off.
func (s *Service) ErrOff() *Error {
	return Forbidden("the service " + s.Name + " is off in this sidesign; an operator can give it a URL")
}
