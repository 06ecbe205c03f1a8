package service

import (
	"context"
	"io"
)

// smallReply is how much of a reply may be held in memory without asking the gate.
const smallReply = 32 << 10

// A ReplyGate bounds how many large replies are in memory at once. A reply
// cannot be refused, since its request has run, so it waits at the service instead.
type ReplyGate interface {
	// Enter returns once the request's reply may be read into memory, or with an
	// error when ctx ends. It may be called again for the same request.
	Enter(ctx context.Context) error
}

type replyGateKey struct{}

// WithReplyGate returns a context for a request whose reply must pass gate.
func WithReplyGate(ctx context.Context, gate ReplyGate) context.Context {
	return context.WithValue(ctx, replyGateKey{}, gate)
}

// Gated returns body, which is the reply's own or its decompression, as a reader
// that waits at the request's [ReplyGate] once the reply proves to be large.
func (r *Reply) Gated(body io.Reader) io.Reader {
	if r.Request == nil {
		return body
	}
	return &gatedReader{ctx: r.Request.Context(), body: body}
}

type gatedReader struct {
	ctx     context.Context
	body    io.Reader
	read    int
	entered bool
}

func (g *gatedReader) Read(p []byte) (int, error) {
	if g.read >= smallReply && !g.entered {
		if gate, ok := g.ctx.Value(replyGateKey{}).(ReplyGate); ok {
			if err := gate.Enter(g.ctx); err != nil {
				return 0, err
			}
		}
		g.entered = true
	}
	n, err := g.body.Read(p)
	g.read += n
	return n, err
}
