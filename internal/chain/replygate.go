package chain

import (
	"context"
	"io"
)

// smallReply is how much of a reply may be held in memory without waiting at the gate.
const smallReply = 32 << 10

// A ReplyGate returns once a request may hold a large reply in memory, or with an error when ctx ends.
// A reply cannot be refused, since its request has run, so it waits at the service instead.
type ReplyGate func(ctx context.Context) error

type replyGateKey struct{}

// WithReplyGate returns a context for a request whose reply must pass gate.
func WithReplyGate(ctx context.Context, gate ReplyGate) context.Context {
	return context.WithValue(ctx, replyGateKey{}, gate)
}

// AwaitLargeReply waits at the context's [ReplyGate], if it has one.
func AwaitLargeReply(ctx context.Context) error {
	if gate, ok := ctx.Value(replyGateKey{}).(ReplyGate); ok {
		return gate(ctx)
	}
	return nil
}

// readContent reads up to one byte more than MaxContent from the reply's body, or from its decompression.
func (r *Reply) readContent(body io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(body, smallReply))
	if err != nil || len(content) < smallReply {
		return content, err
	}
	if r.Request != nil {
		if err := AwaitLargeReply(r.Request.Context()); err != nil {
			return nil, err
		}
	}
	rest, err := io.ReadAll(io.LimitReader(body, MaxContent+1-smallReply))
	return append(content, rest...), err
}
