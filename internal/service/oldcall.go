package service

import (
	"context"
)

// A OldCall travels in a request's context. It belongs to the goroutine that
// serves the request: work that outlives the request must use a copy.
type OldCall struct {
	// Client and Token identify the caller. They are empty without a clients file.
	Client, Token string

	// Code is the error code of the reply, for the log line and the metrics.
	Code string

	// Audit is filled in for requests that obtain a verdict.
	Audit Audit
}

// An Audit ties a verdict to the signed request that obtained it.
type Audit struct {
	Nonce, BodySHA256, Verdict, ReceiptID string
}

type contextKey struct{}

// With returns a context that carries c.
func With(ctx context.Context, c *OldCall) context.Context {
	return context.WithValue(ctx, contextKey{}, c)
}

// From returns the OldCall in ctx, or an empty one that nobody will read.
func From(ctx context.Context) *OldCall {
	if c, ok := ctx.Value(contextKey{}).(*OldCall); ok {
		return c
	}
	return new(OldCall)
}
