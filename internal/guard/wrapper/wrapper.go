// Package wrapper puts the guard between an MCP client and a server on standard input and output.
package wrapper

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/guard"
	"sidesign/internal/guard/rules"
	"sidesign/internal/guard/sidecar"
	"sidesign/internal/mcp"
	"sidesign/internal/text/rawjson"
)

const (
	// No more calls than these, or bytes of them, wait for a decision at once.
	maxWaiting      = 64
	maxWaitingBytes = 2 * mcp.MaxLine

	// maxToolList is the longest page of tools that is read for the rules' sake.
	maxToolList = 4 << 20
)

// A Wrapper stands between an MCP client and a server that speak in lines. It holds back each tool call
// that a rule fits until that is allowed, and passes every other message byte for byte and at once.
type Wrapper struct {
	Rules   rules.Rules
	Central bool // there are no Rules, and Guard decides each call by a sidecar's
	Guard   guard.Decider
	Observe bool // decide, and stop nothing
	Log     *zap.Logger

	Directory string // where the server works, for the journal

	ToServer io.WriteCloser
	ToClient io.Writer

	serverMu, clientMu sync.Mutex // each is held for a whole line
	deciding           sync.WaitGroup

	mu           sync.Mutex
	waiting      map[*waitingCall]struct{}
	waitingBytes int
	listID       string       // of the tools/list that the server has yet to answer, if any
	survey       rules.Survey // of its pages so far
	hasWarned    bool
}

type waitingCall struct {
	id     string
	cancel context.CancelFunc
}

// FromClient reads the client's lines until they end. It then waits for the decisions, and closes the server's input.
func (w *Wrapper) FromClient(ctx context.Context, in io.Reader) {
	w.waiting, w.survey = map[*waitingCall]struct{}{}, rules.NewSurvey(w.Rules)
	defer w.ToServer.Close()
	defer w.deciding.Wait()
	for line, tooLong := range mcp.Lines(in) {
		m, err := parseLine(line)
		var c *guard.Case
		if err == nil && m.method == methodCall {
			if c = w.caseOf(m.call); c != nil && m.call.Arguments[0] != '{' {
				if !c.OnlyObserves() {
					err = errors.New("the arguments of a call that is checked must be an object")
				}
				c = nil
			}
		}
		switch err = cmp.Or(tooLong, err); {
		case err != nil && (!w.Observe || tooLong != nil):
			w.Log.Warn("refused a line from the client", zap.Error(err))
			w.answer(m.refusal(err))
		case c != nil:
			c.Observe, c.Directory = w.Observe, w.Directory
			w.hold(ctx, line, m, c)
		default:
			w.note(m)
			w.forward(ctx, line)
		}
	}
}

func (w *Wrapper) caseOf(call rules.ToolCall) *guard.Case {
	if w.Central {
		return sidecar.CaseOf(call)
	}
	return guard.CaseOf(w.Rules, call)
}

// note acts on the messages that bear on the wrapper, before they are passed on.
func (w *Wrapper) note(m message) {
	for inner := range m.items() {
		w.note(inner)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch m.method {
	case "notifications/cancelled":
		id := keyOf(rawjson.FieldOf(m.params, "requestId").Value)
		for call := range w.waiting {
			if call.id == id {
				call.cancel()
			}
		}
	case "tools/list":
		if !w.hasWarned {
			w.listID = keyOf(m.id)
		}
	}
}

// hold has a call decided while later lines pass.
func (w *Wrapper) hold(ctx context.Context, line []byte, m message, c *guard.Case) {
	ctx, cancel := context.WithCancel(ctx)
	call := &waitingCall{keyOf(m.id), cancel}
	w.mu.Lock()
	isFull := len(w.waiting) >= maxWaiting || w.waitingBytes+len(line) > maxWaitingBytes
	if !isFull {
		w.waiting[call] = struct{}{}
		w.waitingBytes += len(line)
	}
	w.mu.Unlock()
	if isFull {
		w.Log.Warn("too many calls are waiting, so one more was not checked", zap.String("file", c.File), zap.Int("line", c.Line))
		w.conclude(ctx, line, m, c, guard.Outage("SIDESIGN_OVERLOADED", "Too many calls are waiting to be checked.", time.Second))
		cancel()
		return
	}
	w.deciding.Go(func() {
		w.conclude(ctx, line, m, c, w.Guard.Decide(ctx, c))
		cancel()
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.waiting, call)
		w.waitingBytes -= len(line)
	})
}

func (w *Wrapper) conclude(ctx context.Context, line []byte, m message, c *guard.Case, d guard.Decision) {
	switch {
	case d.Answer == guard.Allow || c.OnlyObserves():
		w.forward(ctx, line)
	case m.id != nil && ctx.Err() == nil:
		w.answer(m.stopped(d.Message))
	}
}

// forward looks at ctx under the lock, so a call reaches the server before its cancellation or not at all.
func (w *Wrapper) forward(ctx context.Context, line []byte) {
	w.serverMu.Lock()
	defer w.serverMu.Unlock()
	if ctx.Err() != nil {
		return
	}
	if !bytes.HasSuffix(line, []byte("\n")) { // A call that is still waiting must not be joined to it.
		line = append(line, '\n')
	}
	_, _ = w.ToServer.Write(line) // A server that has gone ends the wrapper.
}

func (w *Wrapper) answer(message []byte) {
	w.clientMu.Lock()
	defer w.clientMu.Unlock()
	_, _ = w.ToClient.Write(append(message, '\n')) // A client that has gone closes our input too.
}

// FromServer passes the server's output on until it ends. A line of any length passes in pieces.
func (w *Wrapper) FromServer(out io.Reader) {
	reader := bufio.NewReaderSize(out, 64<<10)
	for {
		piece, err := reader.ReadSlice('\n') // Not under the lock, since a line's end may never come.
		if len(piece) == 0 {
			return
		}
		w.mu.Lock()
		mayBeList := w.listID != ""
		w.mu.Unlock()

		var line []byte
		w.clientMu.Lock()
		for {
			if mayBeList && len(line) < maxToolList {
				line = append(line, piece...)
			}
			if _, _ = w.ToClient.Write(piece); !errors.Is(err, bufio.ErrBufferFull) {
				break
			}
			piece, err = reader.ReadSlice('\n')
		}
		w.clientMu.Unlock()
		if mayBeList {
			w.readToolList(line)
		}
	}
}

// readToolList warns of what in the rules fits none of the server's tools, once it has them all.
func (w *Wrapper) readToolList(line []byte) {
	if !json.Valid(line) {
		return
	}
	result := rawjson.FieldOf(line, "result").Value
	w.mu.Lock()
	defer w.mu.Unlock()
	if result == nil || keyOf(rawjson.FieldOf(line, "id").Value) != w.listID {
		return
	}
	w.listID = ""
	for tool := range rawjson.Items(rawjson.FieldOf(result, "tools").Value) {
		w.survey.Add(tool)
	}
	if w.hasWarned = rawjson.Unquote(rawjson.FieldOf(result, "nextCursor").Value) == ""; w.hasWarned {
		w.survey.Warn(w.Rules, w.Log)
	}
}
