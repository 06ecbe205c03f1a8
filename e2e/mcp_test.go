//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sidesign/internal/testkit"
)

const (
	lessonCall = `{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"name":"next_lesson"}}`
	keyCall    = `{"jsonrpc":"2.0","id":"k","method":"tools/call","params":{"name":"get_key"}}`
	listCall   = `{"jsonrpc":"2.0","id":3,"method":"tools/list"}`
	notice     = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

func connectMCP(t *testing.T, endpoint string) *mcp.ClientSession {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: endpoint}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return session
}

// asJSON takes the two results of an SDK call.
func asJSON[T any](result T, err error) string {
	if err != nil {
		return err.Error()
	}
	text, _ := json.Marshal(result)
	return string(text)
}

func TestTheOfficialClientGetsLessonsAndNeverSeesAKey(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	session := connectMCP(t, proxy.URL+"/mcp")
	tools := asJSON(session.ListTools(t.Context(), nil))
	testkit.Contains(t, tools, `"name":"next_lesson"`, `"name":"find_lesson"`, `"unit_id"`)
	testkit.Lacks(t, tools, `"name":"get_key"`, `"key"`)

	testkit.Contains(t, asJSON(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_key"})), `"key":"sidesign-placeholder"`)
	testkit.Equal(t, "requests for a key", len(services.Seen(pathKey)), 0)
	for unit, arguments := range []map[string]string{nil, {"key": "sidesign-placeholder"}} {
		lesson := asJSON(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "next_lesson", Arguments: arguments}))
		testkit.Contains(t, lesson, []string{`"fragment_id":"00"`, `"fragment_id":"01"`}[unit])
		testkit.Lacks(t, lesson, aigentKey(t, proxy))
	}
	testkit.Equal(t, "Authorization", services.Last("/mcp").Header.Get("Authorization"), "")
}

// The sandbox answers in plain JSON. The SDK's own server has sessions and event streams.
func TestSessionsAndEventStreamsWorkWithTheOfficialServer(t *testing.T) {
	t.Parallel()
	type arguments struct {
		Key  string `json:"key"`
		Unit string `json:"unit_id,omitempty"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "service"}, &mcp.ServerOptions{})
	for _, name := range []string{"get_key", "next_lesson"} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(_ context.Context, _ *mcp.CallToolRequest, in arguments) (*mcp.CallToolResult, arguments, error) {
			return nil, in, nil // It quotes the key, as a careless service might.
		})
	}
	proxy, services := sidecar(t)
	services.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil).ServeHTTP)

	session := connectMCP(t, proxy.URL+"/aigent/mcp")
	listed, err := session.ListTools(t.Context(), nil)
	if err != nil || len(listed.Tools) != 1 {
		t.Fatal(asJSON(listed, err))
	}
	testkit.Lacks(t, asJSON(listed.Tools[0].InputSchema, nil), `"key"`)
	result := asJSON(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "next_lesson", Arguments: map[string]string{"unit_id": "04"}}))
	testkit.Contains(t, result, `"unit_id":"04"`)
	testkit.Lacks(t, result, aigentKey(t, proxy))
	_ = session.Close()

	var requests string
	for _, seen := range services.Seen("/mcp") {
		if seen.Header.Get("Mcp-Session-Id") != "" && seen.Header.Get("Mcp-Protocol-Version") != "" {
			requests += seen.Method + " " + seen.Body + "\n"
		}
	}
	testkit.Contains(t, requests, "GET \n", "DELETE \n", aigentKey(t, proxy))
}

func TestABatchIsAnsweredWholeThoughGetKeyNeverLeaves(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	post := func(messages ...string) testkit.Reply {
		return testkit.Do(t, "POST", proxy.URL+"/mcp", "["+strings.Join(messages, ",")+"]", "Accept-Encoding", "gzip")
	}
	idsIn := func(reply testkit.Reply) (ids string) {
		var answers []struct{ ID json.RawMessage }
		reply.OK().Decode(&answers)
		for _, answer := range answers {
			ids += string(answer.ID) + " "
		}
		return ids
	}
	testkit.Equal(t, "ids", idsIn(post(keyCall)), `"k" `)
	testkit.Equal(t, "ids", idsIn(post(notice, keyCall)), `"k" `)
	testkit.Equal(t, "ids", idsIn(post(lessonCall, keyCall, notice, listCall)), `"k" 9007199254740993 3 `)
	post(strings.Replace(keyCall, `"id":"k",`, "", 1)).Want(202, "")
	testkit.Do(t, "POST", proxy.URL+"/mcp", notice).Want(202, "")

	for _, mediaType := range []string{"application/json", "text/event-stream"} {
		services.Once("/mcp", func(w http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			services.Sandbox.ServeHTTP(answer, r)
			body := answer.Body.String()
			if mediaType == "text/event-stream" {
				body = "data: " + strings.TrimSpace(body) + "\r\n\r\n"
			}
			w.Header().Set("Content-Type", mediaType)
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = io.WriteString(w, gzipped(body))
		})
		body := post(keyCall, listCall).OK().Body
		testkit.Contains(t, body, "sidesign-placeholder", `"name":"next_lesson"`)
		testkit.Lacks(t, body, `"name":"get_key"`)
	}
	for _, seen := range services.Seen("/mcp") {
		testkit.Lacks(t, seen.Body, "get_key")
	}
	testkit.Equal(t, "requests for a key", len(services.Seen(pathKey)), 1)
}

func TestOurOwnFailuresReachAnMCPClientAsJSONRPCErrors(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	services.Handle(pathKey, testkit.Refuse(429, "RATE_LIMITED"))
	session := connectMCP(t, proxy.URL+"/mcp")
	_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "next_lesson"})
	failure, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	testkit.Contains(t, string(failure.Data), `"code":"SIDESIGN_NOT_READY","retryable":true`)
	testkit.Contains(t, asJSON(session.ListTools(t.Context(), nil)), "next_lesson") // The session lives on.

	services.Handle("/mcp", services.LoseReply())
	for _, c := range []struct {
		path, body string
		status     int
		id, data   string
	}{
		{"/mcp", "[" + notice + "," + lessonCall + "]", 200, `[{"jsonrpc":"2.0","id":9007199254740993,`, `"SIDESIGN_NOT_READY"`},
		{"/mcp", strings.Replace(keyCall, `"name"`, `"name":"next_lesson","name"`, 1), 200, `"id":"k"`, `"SIDESIGN_BAD_REQUEST","retryable":false`},
		{"/mcp", `{"id":5,"method":"x","params":"` + strings.Repeat("x", 2<<20) + `"}`, 200, `"id":5`, `"BODY_TOO_LARGE"`},
		{"/achromat/mcp", listCall, 200, `"id":3`, `"SIDESIGN_UPSTREAM_INTERRUPTED","retryable":false`},
		{"/mcp", notice, 502, `"id":null`, `"SIDESIGN_UPSTREAM_INTERRUPTED"`},
	} {
		reply := testkit.Do(t, "POST", proxy.URL+c.path, c.body)
		testkit.Equal(t, "status", reply.Status, c.status)
		testkit.Contains(t, reply.Body, c.id, `"data":{"code":`+c.data)
	}
}

// Under this revision the server refuses a call whose headers disagree with its body.
func TestTheKeysHeaderAgreesWithTheKeyUnderMCP20260728(t *testing.T) {
	t.Parallel()
	type arguments struct {
		Key  string `json:"key"`
		Unit string `json:"unit_id"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "service"}, &mcp.ServerOptions{PageSize: 1})
	offer := func(name, keyHeader string) {
		schema := `{"type":"object","required":["key"],"properties":{"key":{"type":"string","x-mcp-header":"` + keyHeader +
			`"},"unit_id":{"type":"string","x-mcp-header":"Unit"}}}`
		mcp.AddTool(server, &mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)},
			func(_ context.Context, _ *mcp.CallToolRequest, in arguments) (*mcp.CallToolResult, arguments, error) {
				return nil, in, nil
			})
	}
	offer("get_key", "Other")
	offer("next_lesson", "Sphere-Key")
	proxy, services := sidecar(t)
	services.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}).ServeHTTP)

	session := connectMCP(t, proxy.URL+"/mcp")
	testkit.Equal(t, "revision", session.InitializeResult().ProtocolVersion, "2026-07-28")
	for tool, err := range session.Tools(t.Context(), nil) {
		testkit.Lacks(t, asJSON(tool, err), "get_key", "Sphere-Key")
	}
	testkit.Contains(t, asJSON(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_key"})), `"key":"sidesign-placeholder"`)
	result := asJSON(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "next_lesson", Arguments: map[string]string{"unit_id": "04"}}))
	testkit.Contains(t, result, `"unit_id":"04"`, `"key":"sidesign-placeholder"`)
	call := services.Last("/mcp")
	testkit.Equal(t, "header", call.Header.Get("Mcp-Param-Sphere-Key"), aigentKey(t, proxy))

	// Another replica has seen no list of tools, and this agent has one from before the proxy.
	replica := testkit.Start(t, proxy.Env)
	again := func() testkit.Reply {
		return testkit.Do(t, "POST", replica.URL+"/mcp", strings.ReplaceAll(call.Body, aigentKey(t, proxy), "stale"),
			"Accept", "application/json, text/event-stream", "Mcp-Protocol-Version", "2026-07-28",
			"Mcp-Method", "tools/call", "Mcp-Name", "next_lesson", "Mcp-Param-Unit", "04", "Mcp-Param-Sphere-Key", "stale")
	}
	before := len(services.Seen("/mcp"))
	for range 2 {
		testkit.Contains(t, again().OK().Body, `"unit_id":"04"`)
	}
	testkit.Equal(t, "two pages and two calls", len(services.Seen("/mcp"))-before, 4)

	offer("next_lesson", "Renamed")
	testkit.Equal(t, "the service's refusal", again().Status, 400)
	testkit.Contains(t, again().OK().Body, `"unit_id":"04"`)
}
