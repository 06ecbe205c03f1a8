package aigent

import (
	"context"
	"io"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"sidesign/internal/mcp"
	"sidesign/internal/net/upstream"
	"sidesign/internal/text/rawjson"
)

// Since MCP 2026-07-28 a POST repeats its method and tool in headers, and so each
// argument whose schema has "x-mcp-header". The service refuses a call whose
// headers disagree with its body. The agent is not told of the key argument, so
// that one's header is ours to send.
const (
	firstRevisionWithHeaders = "2026-07-28"

	methodHeader      = "Mcp-Method"
	nameHeader        = "Mcp-Name"
	paramHeaderPrefix = "Mcp-Param-"

	// maxToolPages bounds our own reading of the service's list of tools.
	maxToolPages = 10
)

// addKeyHeader repeats key in the header of call that the service wants it in, if
// any. A replica, or an agent with a list of tools from earlier, can call before a
// list has passed here, so it may ask for one. If that fails, the call goes without.
func (t *Transport) addKeyHeader(ctx context.Context, call upstream.Message, params rawjson.Object, key *Key) {
	if call.Header.Get("Mcp-Protocol-Version") < firstRevisionWithHeaders {
		return
	}
	if t.keyHeader.Load() == nil {
		t.listTools(ctx, call, params.Object("_meta").Without("progressToken"))
	}
	if name := t.keyHeader.Load(); name != nil && *name != "" {
		call.Header.Set(*name, key.secret())
	}
}

// listTools reads the service's tools, as the client that makes call, until keyHeader is known.
func (t *Transport) listTools(ctx context.Context, call upstream.Message, meta rawjson.Object) {
	list := upstream.Message{Method: http.MethodPost, URL: call.URL, Header: http.Header{}, Buffer: true}
	for name, values := range call.Header {
		if name != nameHeader && !strings.HasPrefix(name, paramHeaderPrefix) {
			list.Header[name] = values
		}
	}
	list.Header.Set(methodHeader, methodList)

	params := rawjson.Object{}.With("_meta", meta.JSON())
	for range maxToolPages {
		list.Body = mcp.Request(rawjson.Quote("sidesign"), methodList, params.JSON())
		result := t.fetchResult(ctx, list)
		t.noteKeyHeader(result)
		if t.keyHeader.Load() != nil || result.Text("nextCursor") == "" {
			return
		}
		params = params.With("cursor", result.Get("nextCursor"))
	}
}

// fetchResult returns the result of one request of our own, or nil.
func (t *Transport) fetchResult(ctx context.Context, msg upstream.Message) (result rawjson.Object) {
	ctx, cancel := context.WithTimeout(ctx, t.keys.maxWait)
	defer cancel()
	reply, err := t.client.Send(ctx, msg)
	if err == nil {
		err = editReply(reply, nil, func(data []byte) []byte {
			if message, _ := rawjson.ParseObject(data); message.Get("result") != nil {
				result = message.Object("result")
				cancel() // A stream need not end after it.
			}
			return data
		})
	}
	if err == nil {
		_, _ = io.Copy(io.Discard, reply.Body) // An event is seen only as it is read.
		_ = reply.Body.Close()
	}
	return result
}

// noteKeyHeader learns keyHeader from a page of tools, if next_lesson is on it.
func (t *Transport) noteKeyHeader(result rawjson.Object) {
	for raw := range rawjson.Items(result.Get("tools")) {
		if tool, _ := rawjson.ParseObject(raw); tool.Text("name") == toolNextLesson {
			var header string
			name := tool.Object("inputSchema").Object("properties").Object("key").Text("x-mcp-header")
			if httpguts.ValidHeaderFieldName(name) {
				header = paramHeaderPrefix + name
			}
			t.keyHeader.Store(&header)
		}
	}
}
