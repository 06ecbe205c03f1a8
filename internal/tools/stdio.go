package tools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"sidesign/internal/rawjson"
	"sidesign/internal/service"
)

const (
	maxLine     = 16 << 20
	callsAtOnce = 64
	notJSONRPC  = `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,` +
		`"message":"each line must be one JSON-RPC 2.0 message, or a batch"}}`
	idStillInUse = `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,` +
		`"message":"a request with this id has not been answered yet"}}`
)

// Serve speaks with one client, a line at a time. It returns when ctx ends, or
// once in has ended and every request in it has been answered.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	c := &lineConn{out: out, incoming: make(chan jsonrpc.Message), unanswered: map[jsonrpc.ID]*line{}}
	c.life, c.end = context.WithCancelCause(ctx)
	defer c.end(nil)
	go c.readAll(in)
	_ = s.sdk().Run(withCaller(c.life, service.Principal{}, "", callsAtOnce), c) // The cause below says more.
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
	open     sync.WaitGroup // lines that are not done with

	mu         sync.Mutex // guards what follows, and the lines
	out        io.Writer
	unanswered map[jsonrpc.ID]*line
}

// A line gathers the answers to one line of input.
type line struct {
	isBatch bool
	awaited int
	answers [][]byte
}

func (c *lineConn) readAll(in io.Reader) {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		for _, message := range c.accept(bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))) {
			select {
			case c.incoming <- message:
			case <-c.life.Done():
				return
			}
		}
	}
	c.open.Wait()
	if err := lines.Err(); err != nil {
		c.end(fmt.Errorf("cannot read standard input, whose lines may have up to %d MiB: %w", maxLine>>20, err))
	}
	c.end(io.EOF)
}

// accept returns the messages in a line, and notes which of them await an answer.
func (c *lineConn) accept(text []byte) (messages []jsonrpc.Message) {
	if len(text) == 0 {
		return nil
	}
	items, _ := rawjson.ParseArray(text)
	l := &line{isBatch: len(items) > 0}
	if !l.isBatch {
		items = [][]byte{bytes.Clone(text)}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open.Add(1)
	for _, item := range items {
		message, err := jsonrpc.DecodeMessage(item)
		if err != nil {
			l.answers = append(l.answers, []byte(notJSONRPC))
			continue
		}
		if request, isRequest := message.(*jsonrpc.Request); isRequest && request.IsCall() {
			if c.unanswered[request.ID] != nil {
				l.answers = append(l.answers, []byte(idStillInUse))
				continue
			}
			c.unanswered[request.ID] = l
			l.awaited++
		}
		messages = append(messages, message)
	}
	c.finish(l)
	return messages
}

// finish sends a line's answers, if it has them all.
func (c *lineConn) finish(l *line) {
	if l.awaited > 0 {
		return
	}
	defer c.open.Done()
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
	delete(c.unanswered, response.ID)
	l.answers, l.awaited = append(l.answers, data), l.awaited-1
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
