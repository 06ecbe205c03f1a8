package server

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

func FuzzALineGetsOneAnswerAtMost(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	f.Add([]byte(`[{"jsonrpc":"2.0","id":"a","method":"ping"},{"jsonrpc":"2.0","id":"a","method":"ping"},7]`))
	f.Add([]byte(`[{"jsonrpc":"2.0","method":"notifications/initialized"}]`))
	f.Add([]byte(`{"jsonrpc":`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var out bytes.Buffer
		c := newLineConn(t.Context(), &out)
		calls := 0
		for _, message := range c.accept(bytes.TrimSpace(text), nil) {
			if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
				calls++
				if err := c.Write(t.Context(), &jsonrpc.Response{ID: request.ID, Result: json.RawMessage("{}")}); err != nil {
					t.Fatal(err)
				}
			}
		}
		if len(c.unanswered) > 0 {
			t.Fatalf("%d calls would keep the process from ending", len(c.unanswered))
		}
		if !c.open.TryAcquire(maxOpenBytes) {
			t.Fatal("the line still takes up room")
		}
		if answer := out.Bytes(); (calls > 0 && !bytes.Contains(text, []byte("cancel")) || len(answer) > 0) && (bytes.Count(answer, []byte("\n")) != 1 || !json.Valid(answer)) {
			t.Errorf("%d calls got %q", calls, answer)
		}
	})
}
