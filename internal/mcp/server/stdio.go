package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/semaphore"

	"sidesign/internal/chain"
	"sidesign/internal/mcp"
	"sidesign/internal/text/rawjson"
)

const (
	callsAtOnce = 64

	// No more is read while lines of maxOpenBytes await their answers. Each counts as at least minLineBytes.
	maxOpenBytes = 4 << 20
	minLineBytes = 8 << 10

	// stopTimeout is how long a stop waits for a client that does not read.
	stopTimeout = time.Second

	parseError     = -32700
	invalidRequest = -32600
)

// Serve speaks with one client, a line at a time. It returns when ctx ends, or
// once in has ended and every request in it has been answered.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	c := newLineConn(ctx, out)
	defer c.end(nil)
	go c.readAll(in)
	ended := make(chan struct{})
	go func() {
		_ = s.sdk().Run(withCaller(c.life, chain.Principal{}, "", inTurns(c.life, callsAtOnce)), c) // The cause below says more.
		c.end(io.EOF)
		close(ended)
	}()
	<-c.life.Done()
	select {
	case <-ended:
	case <-time.After(stopTimeout):
	}
	if cause := context.Cause(c.life); ctx.Err() == nil && !errors.Is(cause, io.EOF) {
		return cause
	}
	return nil
}

// A lineConn is MCP's stdio transport. The SDK's own drops the calls in flight
// when its input ends, and gives up at the first line that it cannot parse.
type lineConn struct {
	incoming chan jsonrpc.Message
	life     context.Context
	end      context.CancelCauseFunc
	open     *semaphore.Weighted // the lines that are not done with

	mu         sync.Mutex // guards what follows, and the lines
	out        io.Writer
	unanswered map[jsonrpc.ID]*line
	cancelled  map[jsonrpc.ID]bool // those of them that want no answer
}

func newLineConn(ctx context.Context, out io.Writer) *lineConn {
	c := &lineConn{
		incoming: make(chan jsonrpc.Message), open: semaphore.NewWeighted(maxOpenBytes), out: out,
		unanswered: map[jsonrpc.ID]*line{}, cancelled: map[jsonrpc.ID]bool{},
	}
	c.life, c.end = context.WithCancelCause(ctx)
	return c
}

// A line gathers the answers to one line of input.
type line struct {
	weight  int64
	isBatch bool
	awaited int
	answers [][]byte
}

func (c *lineConn) readAll(in io.Reader) {
	for text, tooLong := range mcp.Lines(in) {
		for _, message := range c.accept(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF"))), tooLong) {
			select {
			case c.incoming <- message:
			case <-c.life.Done():
				return
			}
		}
	}
	_ = c.open.Acquire(c.life, maxOpenBytes) // Either way, it is the end.
	c.end(io.EOF)
}

// accept returns the messages in a line, and notes which of them await an answer. It waits until there is room for them.
func (c *lineConn) accept(text []byte, refusal error) (messages []jsonrpc.Message) {
	var items [][]byte
	if body := mcp.ParseBody(text); body.IsLongBatch() {
		refusal = errors.New(batchTooLong + "; split it")
	} else if body.Batch {
		items = slices.Collect(rawjson.Items(text))
	}
	l := &line{isBatch: len(items) > 0, weight: int64(min(len(text)+minLineBytes*max(len(items), 1), maxOpenBytes))}
	if len(text) == 0 || c.open.Acquire(c.life, l.weight) != nil {
		return nil
	}
	if refusal != nil {
		items, l.isBatch, l.answers = nil, false, [][]byte{mcp.Error(idOf(text), invalidRequest, refusal.Error())}
	} else if !l.isBatch {
		items = [][]byte{text}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, item := range items {
		message, answer := decode(item)
		if request, isRequest := message.(*jsonrpc.Request); isRequest {
			answer = c.note(l, request)
		}
		if answer != nil {
			l.answers = append(l.answers, answer)
		} else {
			messages = append(messages, message)
		}
	}
	c.finish(l)
	return messages
}

// note keeps track of a request, or returns the error that answers it.
func (c *lineConn) note(l *line, request *jsonrpc.Request) (refusal []byte) {
	switch {
	case request.IsCall() && c.unanswered[request.ID] != nil:
		return mcp.Error(nil, invalidRequest, "a request with this id has not been answered yet")
	case request.IsCall():
		c.unanswered[request.ID] = l
		l.awaited++
	case request.Method == "notifications/cancelled":
		var params sdk.CancelledParams
		_ = json.Unmarshal(request.Params, &params) // Then it names no call.
		if id, _ := jsonrpc.MakeID(params.RequestID); c.unanswered[id] != nil {
			c.cancelled[id] = true
		}
	}
	return nil
}

// decode returns a message, or else the error that answers it.
func decode(text []byte) (_ jsonrpc.Message, refusal []byte) {
	if !json.Valid(text) {
		return nil, mcp.Error(nil, parseError, "a message must be one JSON value")
	}
	if err := checkWeight(text); err != nil {
		return nil, mcp.Error(idOf(text), invalidRequest, err.Error())
	}
	message, err := jsonrpc.DecodeMessage(text)
	if response, isResponse := message.(*jsonrpc.Response); err != nil || isResponse && response.Result == nil && response.Error == nil {
		return nil, mcp.Error(idOf(text), invalidRequest, `a request is an object with "jsonrpc": "2.0", a method and perhaps an id`)
	}
	return message, nil
}

// idOf returns the id of a message that may be cut short, if it is a string or a number.
func idOf(text []byte) []byte {
	fields, _ := rawjson.ParseObject(text)
	if id := fields.Get("id"); id != nil && len(id) <= maxMessage && !bytes.ContainsAny(id[:1], "{[tf") {
		return id
	}
	return nil
}

// finish sends a line's answers, if it has them all.
func (c *lineConn) finish(l *line) {
	if l.awaited > 0 {
		return
	}
	defer c.open.Release(l.weight)
	switch {
	case l.answers == nil:
	case l.isBatch:
		c.send(rawjson.Array(l.answers))
	default:
		c.send(l.answers[0])
	}
}

func (c *lineConn) send(data []byte) {
	if _, err := c.out.Write(append(data, '\n')); err != nil {
		c.end(fmt.Errorf("cannot write to standard output: %w", err))
	}
}

// Write implements [sdk.Connection].
func (c *lineConn) Write(_ context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	response, isResponse := message.(*jsonrpc.Response)
	if !isResponse || c.unanswered[response.ID] == nil {
		c.send(data)
		return nil
	}
	l := c.unanswered[response.ID]
	if l.awaited--; !c.cancelled[response.ID] {
		l.answers = append(l.answers, data)
	}
	delete(c.unanswered, response.ID)
	delete(c.cancelled, response.ID)
	c.finish(l)
	return nil
}

// Read implements [sdk.Connection].
func (c *lineConn) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-c.incoming:
		return message, nil
	case <-c.life.Done():
		return nil, io.EOF
	}
}

// Close implements [sdk.Connection].
func (c *lineConn) Close() error {
	c.end(io.EOF)
	return nil
}

// SessionID implements [sdk.Connection].
func (*lineConn) SessionID() string { return "" }

// Connect implements [sdk.Transport].
func (c *lineConn) Connect(context.Context) (sdk.Connection, error) { return c, nil }
