package sandbox

import (
	_ "embed"
	"encoding/json"
	"net/http"
)

//go:embed documents/tools.json
var toolsDocument string

// The error numbers of JSON-RPC 2.0.
const (
	rpcServerError    = -32000
	rpcParseError     = -32700
	rpcInvalidRequest = -32600
	rpcUnknownMethod  = -32601
	rpcInvalidParams  = -32602
)

type rpcResponse struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"` // raw, so a large number keeps its digits
	Result  any             `json:"result,omitzero"`
	Error   *rpcError       `json:"error,omitzero"`
}

type rpcError struct {
	Code    int      `json:"code"`
	Message string   `json:"message"`
	Data    *failure `json:"data"`
}

func rpcResult(id json.RawMessage, result any) *rpcResponse {
	return &rpcResponse{Version: "2.0", ID: id, Result: result}
}

func rpcFailure(id json.RawMessage, number int, f *failure) *rpcResponse {
	return &rpcResponse{Version: "2.0", ID: id, Error: &rpcError{number, f.Error, f}}
}

// A toolset is what one service offers over MCP.
type toolset interface {
	toolList() string // the result of tools/list
	callTool(r *request, id json.RawMessage, params object) *rpcResponse
}

// serveMCP is the streamable HTTP transport at its simplest: JSON replies, no
// sessions and no streams.
func serveMCP(r *request, tools toolset) reply {
	reject := func(number int, f *failure) reply { return reply{status: f.status, body: rpcFailure(nil, number, f)} }
	switch {
	case r.method != http.MethodPost:
		return fail(http.StatusMethodNotAllowed, "NOT_FOUND", "/mcp takes only POST").reply().with("Allow", http.MethodPost)
	case len(r.body) > maxBody:
		return reject(rpcInvalidRequest, bodyTooLarge())
	case !isJSON(r.body):
		return reject(rpcParseError, malformedJSON())
	}

	var batch []json.RawMessage
	isBatch := json.Unmarshal(r.body, &batch) == nil && len(batch) > 0
	if !isBatch {
		batch = []json.RawMessage{r.body}
	}
	var responses []*rpcResponse
	for _, message := range batch {
		if response := answer(r, tools, parseObject(message)); response != nil {
			responses = append(responses, response)
		}
	}
	switch {
	case responses == nil:
		return reply{status: http.StatusAccepted}
	case isBatch:
		return ok(responses)
	default:
		return ok(responses[0])
	}
}

// answer returns nil for a notification or a client's response, which get none.
func answer(r *request, tools toolset, message object) *rpcResponse {
	id, params := message["id"], parseObject(message["params"])
	version, _ := message.text("jsonrpc")
	method, hasMethod := message.text("method")
	isResponse := !hasMethod && (message["result"] != nil || message["error"] != nil)
	if version != "2.0" || !hasMethod && !isResponse {
		return rpcFailure(id, rpcInvalidRequest, fail(http.StatusOK, "INVALID_REQUEST", "this is not a JSON-RPC 2.0 message"))
	}
	if id == nil || isResponse {
		return nil
	}
	switch method {
	case "initialize":
		return rpcResult(id, initialize(params))
	case "ping":
		return rpcResult(id, struct{}{})
	case "tools/list":
		return rpcResult(id, json.RawMessage(tools.toolList()))
	case "tools/call":
		return tools.callTool(r, id, params)
	}
	return rpcFailure(id, rpcUnknownMethod, fail(http.StatusOK, "UNKNOWN_METHOD", "no such method"))
}

type initializeResult struct {
	ProtocolVersion string          `json:"protocolVersion"`
	Capabilities    json.RawMessage `json:"capabilities"`
	ServerInfo      json.RawMessage `json:"serverInfo"`
}

func initialize(params object) initializeResult {
	version, _ := params.text("protocolVersion")
	if version != "2025-03-26" && version != "2024-11-05" {
		version = "2025-06-18"
	}
	return initializeResult{
		ProtocolVersion: version,
		Capabilities:    json.RawMessage(`{"tools":{}}`),
		ServerInfo:      json.RawMessage(`{"name":"sidesign-sandbox","version":"0"}`),
	}
}

type toolResult struct {
	Content           []textContent   `json:"content"`
	StructuredContent json.RawMessage `json:"structuredContent"`
	IsError           bool            `json:"isError"`
}

type textContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func newToolResult(body any, isError bool) toolResult {
	payload := marshal(body)
	return toolResult{Content: []textContent{{"text", payload}}, StructuredContent: json.RawMessage(payload), IsError: isError}
}

func unknownTool(id json.RawMessage) *rpcResponse {
	return rpcFailure(id, rpcInvalidParams, fail(http.StatusOK, "UNKNOWN_TOOL", "no such tool"))
}

func (a *aigent) toolList() string { return toolsDocument }

// callTool runs the handler of a tool's HTTP twin and wraps its reply.
func (a *aigent) callTool(r *request, id json.RawMessage, params object) *rpcResponse {
	arguments := parseObject(params["arguments"])
	var twin reply
	switch name, _ := params.text("name"); name {
	case "get_key":
		twin = a.issueKey(r)
	case "find_lesson":
		situation, _ := arguments.text("situation")
		twin = find(situation)
	case "next_lesson":
		key, _ := arguments.text("key")
		twin = a.next(r, key, params["arguments"], "key")
	default:
		return unknownTool(id)
	}
	return rpcResult(id, newToolResult(twin.body, twin.status != http.StatusOK))
}
