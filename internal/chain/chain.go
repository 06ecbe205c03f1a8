package chain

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

// A HandlerFunc is a function that is a [Handler].
type HandlerFunc func(ctx context.Context, req *Request) (*Reply, error)

// Handle implements [Handler].
func (f HandlerFunc) Handle(ctx context.Context, req *Request) (*Reply, error) { return f(ctx, req) }

// Chain returns a handler that takes a request through the steps in order, and
// then to the Transport of the request's service.
func Chain(steps ...Step) Handler { return Before(HandlerFunc(toTransport), steps...) }

// Before returns a handler that takes a request through the steps in order, and then to last. A nil step is one that is off.
func Before(last Handler, steps ...Step) Handler {
	for _, step := range slices.Backward(steps) {
		if next := last; step != nil {
			last = HandlerFunc(func(ctx context.Context, req *Request) (*Reply, error) { return step.Handle(ctx, req, next) })
		}
	}
	return last
}

func toTransport(ctx context.Context, req *Request) (*Reply, error) {
	if !req.Service.On() {
		return nil, req.Service.ErrOff()
	}
	return req.Service.Transport.Handle(ctx, req)
}

// ErrOff returns the refusal of a request for a service that is off.
func (s *Service) ErrOff() *Error {
	return Forbidden("the service "+s.Name+" is off in this sidesign", "an operator can give it a URL")
}
