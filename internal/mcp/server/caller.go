package server

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"sidesign/internal/chain"
)

// A caller is the other end of a transport. The SDK hands a tool's handler nothing
// of ours but a context, so that is how the caller gets there.
type caller struct {
	principal chain.Principal
	traceID   string
	run       runner
}

// A toolCall sends a tool's request, and returns the result.
type toolCall func(context.Context) *sdk.CallToolResult

// A runner decides when a tool call is sent.
type runner func(context.Context, toolCall) (*sdk.CallToolResult, error)

type callerKey struct{}

func withCaller(ctx context.Context, principal chain.Principal, traceID string, run runner) context.Context {
	return context.WithValue(ctx, callerKey{}, &caller{principal, traceID, run})
}

// inTurns returns a runner that sends so many calls at once. Life ends when no answer can reach the caller.
func inTurns(life context.Context, atOnce int) runner {
	turns := make(chan struct{}, atOnce)
	return func(ctx context.Context, call toolCall) (*sdk.CallToolResult, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
			return call(ctx), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
