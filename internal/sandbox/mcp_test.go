package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func (f fixture) callTool(name, arguments string) response {
	return f.post("/mcp", fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, name, arguments))
}

func TestOfficialMCPClientStartsAWalkThatHTTPContinues(t *testing.T) {
	f := start(t, Options{})
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "0"}, nil)
	session, err := client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: "http://" + f.addr + "/mcp"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if err := session.Ping(t.Context(), nil); err != nil {
		t.Fatal(err)
	}

	list, err := session.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	if !slices.Equal(names, []string{"get_key", "find_lesson", "next_lesson"}) {
		t.Fatalf("tools are %q", names)
	}

	call := func(name string, arguments map[string]string, wantError bool) response {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
		if err != nil {
			t.Fatal(err)
		}
		text := result.Content[0].(*mcp.TextContent).Text
		if result.IsError != wantError {
			t.Fatalf("isError is %t for %s", result.IsError, text)
		}
		return response{t: t, status: 200, body: text}
	}
	call("next_lesson", nil, true).want(200, "code=UNAUTHORIZED", "retryable=false", "unit_sha256=null")
	call("find_lesson", map[string]string{"situation": "stuck"}, false).want(200, "matches.0.unit_id=02")
	key := call("get_key", nil, false).at("key")
	call("next_lesson", map[string]string{"key": key}, false).want(200, "fragment_id=00")
	f.next(key, "").want(200, "fragment_id=01")
}

func TestMCPTakesTheKeyOnlyAsAnArgument(t *testing.T) {
	f := start(t, Options{})
	key := f.issueKey()
	f.post("/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).
		want(200, "result.tools.2.inputSchema.properties.key.type=string", `result.tools.2.inputSchema.required=["key"]`)
	f.send("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"next_lesson"}}`,
		map[string][]string{"Authorization": {"Bearer " + key}}).
		want(200, "result.isError=true", "result.structuredContent.code=UNAUTHORIZED")
	res := f.callTool("next_lesson", `{"key":"`+key+`","unit_id":"04"}`).want(200, "result.structuredContent.fragment_id=04")
	res.want(200, "result.content.0.text="+res.at("result.structuredContent"))
}

func TestMCPAgreesOnAProtocolVersion(t *testing.T) {
	f := start(t, Options{})
	for asked, agreed := range map[string]string{"2024-11-05": "2024-11-05", "2025-03-26": "2025-03-26", "2099-01-01": "2025-06-18"} {
		f.post("/mcp", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"`+asked+`"}}`).
			want(200, "result.protocolVersion="+agreed)
	}
}

func TestMCPBatchKeepsIDsAndSkipsNotifications(t *testing.T) {
	f := start(t, Options{})
	const notification = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	res := f.post("/mcp", `[{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"},`+notification+`,{"jsonrpc":"2.0","id":"<\u0061>","method":"ping"}]`)
	if want := `[{"jsonrpc":"2.0","id":9007199254740993,"result":{}},{"jsonrpc":"2.0","id":"<\u0061>","result":{}}]` + "\n"; res.body != want {
		t.Errorf("got %s, want %s", res.body, want)
	}
	for _, body := range []string{notification, "[" + notification + "]", `{"jsonrpc":"2.0","id":1,"result":{}}`} {
		f.post("/mcp", body).want(202).wantHeader("Content-Length", "0")
	}
}

func TestMCPProtocolErrorsCarryTheContractInData(t *testing.T) {
	f := start(t, Options{})
	for _, c := range []struct {
		body, id, number, code string
		status                 int
	}{
		{`{`, "null", "-32700", "MALFORMED_JSON", 400},
		{strings.Repeat(" ", 65537), "null", "-32600", "BODY_TOO_LARGE", 413},
		{`[]`, "null", "-32600", "INVALID_REQUEST", 200},
		{`{"id":1,"method":"ping"}`, "1", "-32600", "INVALID_REQUEST", 200},
		{`{"jsonrpc":"2.0","id":2,"method":"prompts/list"}`, "2", "-32601", "UNKNOWN_METHOD", 200},
		{`{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"other"}}`, "3", "-32602", "UNKNOWN_TOOL", 200},
	} {
		f.post("/mcp", c.body).want(c.status, "id="+c.id, "error.code="+c.number, "error.data.code="+c.code, "error.data.retryable=false")
	}
	for _, method := range []string{"GET", "DELETE"} {
		f.send(method, "/mcp", "", nil).want(405, "retryable=false").wantHeader("Allow", "POST")
	}
}
