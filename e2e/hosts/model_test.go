//go:build linux

package hosts

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// object is JSON that a test only writes.
type object = map[string]any

// A call is a tool call that the model asks for.
type call struct {
	namespace string // only Codex has these
	tool      string
	arguments object
	delegated []call // what the subagent does, if the call starts one
}

// A turn is what a request to the model says.
type turn struct {
	hasTools bool     // Hosts also ask for titles and the like, with no tools.
	results  []string // of the calls so far, as JSON
}

// An api is one vendor's way to talk to a model.
type api struct {
	path  string // a part of the path of its requests
	read  func(body []byte) (turn, error)
	reply func(w io.Writer, id string, next *call) // Without a call, the model says that it is done.
}

// A script is the calls of one conversation, and what the model has been told of them.
type script struct {
	calls   []call
	mu      sync.Mutex
	results []string
}

// next returns the call that follows a turn, or nil. It counts the turn's results, so a host may repeat a request.
func (s *script) next(turn turn) *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	done := len(turn.results)
	if done > len(s.results) {
		s.results = turn.results
	}
	if !turn.hasTools || done >= len(s.calls) {
		return nil
	}
	return &s.calls[done]
}

// told returns the result of the nth call, or "" if the model has none yet.
func (s *script) told(n int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n >= len(s.results) {
		return ""
	}
	return s.results[n]
}

// A model follows one script in the user's conversation, and another in a subagent's.
type model struct {
	*script
	subagent *script
	url      string
}

func newModel(t *testing.T, api api, calls []call) *model {
	m := &model{script: &script{calls: calls}, subagent: &script{}}
	for _, call := range calls {
		m.subagent.calls = append(m.subagent.calls, call.delegated...)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, api.path) {
			http.NotFound(w, r)
			return
		}
		turn, err := api.read(body)
		if err != nil {
			t.Errorf("the model cannot read a request: %v", err)
		}
		script, id := m.script, fmt.Sprint("call_", len(turn.results))
		if !bytes.Contains(body, []byte(prompt)) {
			script, id = m.subagent, "sub"+id
		}
		next := script.next(turn)
		if next == nil && script == m.script && turn.hasTools {
			m.waitForSubagent(r.Context())
		}
		w.Header().Set("Content-Type", "text/event-stream")
		api.reply(w, id, next)
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

// waitForSubagent keeps a session from ending while its subagent works in the background.
func (m *model) waitForSubagent(ctx context.Context) {
	for last := len(m.subagent.calls) - 1; last >= 0 && m.subagent.told(last) == "" && ctx.Err() == nil; {
		time.Sleep(20 * time.Millisecond)
	}
}

func asJSON(value object) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// send writes server-sent events, each named by its type if it has one.
func send(w io.Writer, events ...object) {
	for _, event := range events {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", asJSON(event))
	}
}
