package server

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"sidesign/internal/chain"
	"sidesign/internal/mcp"
	"sidesign/internal/net/target"
)

const (
	name     = chain.Own
	routeMCP = "mcp"

	batchTooLong = "a batch may have at most 100 messages"
)

// Endpoint returns what answers at /sidesign/mcp. It keeps no sessions, so any replica can answer any request.
func (s *Server) Endpoint() chain.Endpoint {
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.sdk() }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true,
		DisableLocalhostProtection: true, // The listener has checked Host and Origin, by rules that the operator can set.
	})
	return endpoint{handler}
}

// An endpoint puts the SDK's handler at the end of the chain.
type endpoint struct{ sdk http.Handler }

// Route implements [chain.Endpoint].
func (endpoint) Route(method string, u *url.URL) (chain.Route, bool) {
	path := target.Path(u)
	return chain.Route{Name: routeMCP, Kind: chain.MCP.IfPost(method), StaysHere: true}, path == "/mcp" || path == "/mcp/"
}

// Handle implements [chain.Handler].
func (e endpoint) Handle(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
	body := req.Messages()
	if body.IsLongBatch() {
		return nil, chain.BadRequest(batchTooLong, "split it")
	}
	if body.Batch || body.Valid && isHeavy(body.Whole().Raw) { // A short batch can ask for a long reply.
		if err := chain.AwaitLargeReply(ctx); err != nil {
			return nil, chain.Overloaded("the request was given up while it waited for others", "")
		}
	}
	w := e.serve(ctx, req)
	reply := &chain.Reply{Response: &http.Response{StatusCode: w.status, Header: w.header, Body: http.NoBody}}
	reply.SetContent(w.Bytes())
	return reply, nil
}

func (e endpoint) serve(ctx context.Context, req *chain.Request) *replyWriter {
	w := newReplyWriter()
	switch refusal := refusalOf(req.Messages()); {
	case req.Route.Name != routeMCP:
		http.Error(w, "not found; sidesign's MCP tools are at /sidesign/mcp", http.StatusNotFound)
		return w
	case req.Method == http.MethodPost && refusal != nil:
		w.header.Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		_, _ = w.Write(refusal)
		return w
	case req.Messages().Batch: // The listener counts a batch as one request, so its calls take turns.
		return e.askSDK(ctx, req, inTurns(ctx, 1))
	}

	// A session of the SDK's takes as much memory as the rest of a request, so none is kept while the service is waited for.
	// The SDK first only reads the call. Once the call has been sent, the SDK reads it again and words the result.
	var pending atomic.Pointer[toolCall]
	w = e.askSDK(ctx, req, func(_ context.Context, call toolCall) (*sdk.CallToolResult, error) {
		pending.Store(&call)
		return new(sdk.CallToolResult), nil
	})
	if pending.Load() == nil {
		return w
	}
	result := (*pending.Load())(ctx)
	return e.askSDK(ctx, req, func(context.Context, toolCall) (*sdk.CallToolResult, error) { return result, nil })
}

func (e endpoint) askSDK(ctx context.Context, req *chain.Request, run runner) *replyWriter {
	in := &http.Request{Method: req.Method, URL: req.URL, Header: req.Header.Clone(), Body: io.NopCloser(bytes.NewReader(req.Body))}
	in.Header.Set("Accept", "application/json, text/event-stream") // The SDK insists on both, though it answers in JSON.
	w := newReplyWriter()
	e.sdk.ServeHTTP(w, in.WithContext(withCaller(ctx, req.Principal, req.TraceID, run)))
	return w
}

// refusalOf returns the error for a body that the SDK is not to read, or nil.
func refusalOf(body *mcp.Body) []byte {
	if !body.Batch {
		_, refusal := decode(body.Whole().Raw)
		return refusal
	}
	for m := range body.Messages() {
		if err := checkWeight(m.Raw); err != nil {
			return mcp.Error(nil, invalidRequest, err.Error())
		}
	}
	return nil
}

// A replyWriter keeps what a handler writes. Nothing here streams.
type replyWriter struct {
	bytes.Buffer
	header http.Header
	status int
}

func newReplyWriter() *replyWriter {
	return &replyWriter{header: http.Header{chain.SourceHeader: {string(chain.FromProxy)}}, status: http.StatusOK}
}

func (w *replyWriter) Header() http.Header    { return w.header }
func (w *replyWriter) WriteHeader(status int) { w.status = status }
