package guard

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/mcp"
	"sidesign/internal/rawjson"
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
	Rules   Rules
	Backend Backend
	Observe bool // decide, and stop nothing
	Log     *zap.Logger

	ToServer io.WriteCloser
	ToClient io.Writer

	serverMu, clientMu sync.Mutex // each is held for a whole line
	deciding           sync.WaitGroup

	mu           sync.Mutex
	waiting      map[*waitingCall]struct{}
	waitingBytes int
	listID       string   // of the tools/list that the server has yet to answer, if any
	toolNames    []string // from its pages so far
	hasWarned    bool
}

type waitingCall struct {
	id     string
	cancel context.CancelFunc
}

// FromClient reads the client's lines until they end. It then waits for the decisions, and closes the server's input.
func (w *Wrapper) FromClient(ctx context.Context, in io.Reader) {
	w.waiting = map[*waitingCall]struct{}{}
	defer w.ToServer.Close()
	defer w.deciding.Wait()
	for line, tooLong := range mcp.Lines(in) {
		m, err := parseLine(line)
		var rule *Rule
		if err == nil && m.method == methodCall {
			if rule = w.Rules.For(m.params.Text("name"), m.arguments()); rule != nil && m.arguments()[0] != '{' {
				rule, err = nil, errors.New("the arguments of a call that is checked must be an object")
			}
		}
		switch err = cmp.Or(tooLong, err); {
		case err != nil && (!w.Observe || tooLong != nil):
			w.Log.Warn("refused a line from the client", zap.Error(err))
			w.answer(m.refusal(err))
		case rule != nil:
			w.hold(ctx, line, m, rule)
		default:
			w.note(m)
			w.forward(ctx, line)
		}
	}
}

// note acts on the messages that bear on the wrapper, before they are passed on.
func (w *Wrapper) note(m message) {
	for _, inner := range m.batch {
		w.note(inner)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch m.method {
	case "notifications/cancelled":
		for call := range w.waiting {
			if call.id == keyOf(m.params.Get("requestId")) {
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
func (w *Wrapper) hold(ctx context.Context, line []byte, m message, rule *Rule) {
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
		w.Log.Warn("too many calls are waiting, so one more was not checked", zap.Int("line", rule.line))
		w.conclude(ctx, line, m, unavailable("SIDESIGN_OVERLOADED", "Too many calls are waiting to be checked.", time.Second), false)
		cancel()
		return
	}
	w.deciding.Go(func() {
		d, mayRun := rule.Decide(ctx, w.Backend, m.params.Text("name"), m.arguments())
		w.conclude(ctx, line, m, d, mayRun)
		cancel()
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.waiting, call)
		w.waitingBytes -= len(line)
	})
}

func (w *Wrapper) conclude(ctx context.Context, line []byte, m message, d Decision, mayRun bool) {
	switch {
	case mayRun || w.Observe:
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

// readToolList warns of each name in the rules that fits none of the server's tools, once it has them all.
func (w *Wrapper) readToolList(line []byte) {
	reply, ok := rawjson.ParseObject(line)
	result := reply.Object("result")
	w.mu.Lock()
	defer w.mu.Unlock()
	if !ok || result == nil || keyOf(reply.Get("id")) != w.listID {
		return
	}
	w.listID = ""
	tools, _ := rawjson.ParseArray(result.Get("tools"))
	for _, tool := range tools {
		fields, _ := rawjson.ParseObject(tool)
		w.toolNames = append(w.toolNames, fields.Text("name"))
	}
	if w.hasWarned = result.Text("nextCursor") == "" || len(w.toolNames) > 10_000; !w.hasWarned {
		return
	}
	for _, rule := range w.Rules {
		for i, name := range rule.tools {
			if !slices.ContainsFunc(w.toolNames, name.MatchString) {
				w.Log.Warn("a rule names a tool that the server does not have; if that is a typo, the real one is not checked",
					zap.Int("line", rule.line), zap.String("tool", rule.Tools[i]))
			}
		}
	}
	w.toolNames = nil
}
