// Package server offers the services' calls to a model over the Model Context
// Protocol, on standard input and output or over streamable HTTP.
//
// Each service describes its own tools. A call becomes the request that an agent
// would have sent over HTTP, and takes the same chain, in process.
package server

import (
	"context"
	"net/http"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"sidesign/internal/chain"
	"sidesign/internal/net/target"
)

// A Server serves the tools of the services that are on.
type Server struct {
	backend chain.Backend

	// sdk is built at first need, so that a proxy whose agents do not use MCP pays nothing.
	sdk func() *sdk.Server
}

// New returns a Server that gives clients this version as its own. It first asks the backend for its services when a client speaks.
func New(backend chain.Backend, version string) *Server {
	s := &Server{backend: backend}
	s.sdk = sync.OnceValue(func() *sdk.Server { return s.build(version) })
	return s
}

func (s *Server) build(version string) *sdk.Server {
	// The list never changes, and saying so leaves clients no stream to hold open.
	fixed := &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}
	server := sdk.NewServer(&sdk.Implementation{Name: name, Version: version}, &sdk.ServerOptions{Capabilities: fixed})
	server.AddReceivingMiddleware(discoverApart(server))
	for _, svc := range s.backend.Services() {
		if !svc.On() {
			continue
		}
		for _, tool := range svc.Tools {
			// Not the generic sdk.AddTool, which would take numbers through float64.
			server.AddTool(&sdk.Tool{
				Name: tool.Name, Title: tool.Title, Description: tool.Description, InputSchema: schemaOf(tool),
				Annotations: &sdk.ToolAnnotations{ReadOnlyHint: tool.ReadOnly, DestructiveHint: new(false)},
			}, s.handler(svc, tool))
		}
	}
	return server
}

// discoverApart answers server/discover in a session of its own. The SDK would take it for the
// client's greeting, and refuse the initialize of one that has probed and then falls back.
func discoverApart(server *sdk.Server) sdk.Middleware {
	return func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			probe, isProbe := req.(*sdk.ServerRequest[*sdk.DiscoverParams])
			if !isProbe {
				return next(ctx, method, req)
			}
			ours, _ := sdk.NewInMemoryTransports()
			apart, err := server.Connect(ctx, ours, nil)
			if err != nil {
				return nil, err
			}
			defer apart.Close()
			return next(ctx, method, &sdk.ServerRequest[*sdk.DiscoverParams]{Session: apart, Params: probe.Params, Extra: probe.Extra})
		}
	}
}

func (s *Server) handler(svc *chain.Service, tool chain.Tool) sdk.ToolHandler {
	return func(ctx context.Context, call *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		from, known := ctx.Value(callerKey{}).(*caller)
		if !known { // The zero Principal may do anything, so it must never be assumed.
			return refused(chain.Forbidden("the tool call has no caller", "")), nil
		}
		input, refusal := readInput(tool, call.Params.Arguments)
		if refusal != nil {
			return refused(refusal), nil
		}
		method, rawTarget, body := tool.Request(input)
		req := svc.NewRequest(from.principal, method, target.URL(target.Normalize(rawTarget)))
		req.Header, req.Body, req.TraceID = http.Header{"Accept": {"application/json"}}, body, from.traceID
		if body != nil {
			req.Header.Set("Content-Type", "application/json")
		}
		if traceparent, isText := call.Params.Meta["traceparent"].(string); isText {
			req.TraceID = chain.TraceID(traceparent)
		}
		return from.run(ctx, func(ctx context.Context) *sdk.CallToolResult { return s.send(ctx, tool, req) })
	}
}

func (s *Server) send(ctx context.Context, tool chain.Tool, req *chain.Request) *sdk.CallToolResult {
	reply, err := s.backend.Handle(ctx, req)
	if err != nil {
		return refused(chain.ErrorFrom(err, req.Method))
	}
	defer reply.Body.Close()
	return resultOf(tool, req, reply)
}
