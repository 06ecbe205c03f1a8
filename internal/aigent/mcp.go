package aigent

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"sidesign/internal/chain"
	"sidesign/internal/mcp"
	"sidesign/internal/net/upstream"
	"sidesign/internal/text/rawjson"
)

// exchangeMCP relays a POST to the MCP endpoint. The service wants its key as a
// tool argument, so calls get the key, and the agent is told of no such argument.
func (t *Transport) exchangeMCP(ctx context.Context, req *chain.Request, msg upstream.Message) (*chain.Reply, error) {
	if !req.IsPlainText() {
		return nil, chain.BadRequest("sidesign must read an MCP message to add the key", "send it as UTF-8, "+
			"with no Content-Encoding")
	}
	r, err := sortMessages(req.Messages(), placeholderReply(req.Principal))
	switch {
	case err != nil:
		return nil, err
	case !r.withheld && slices.Contains(req.Header[nameHeader], toolGetKey):
		return nil, errMayBeGetKey()
	case r.lesson == nil && !r.withheld && !r.listsTools:
		return t.client.Send(ctx, msg)
	case !r.forwards:
		return r.answerAlone(), nil
	}

	msg.Header = make(http.Header, len(req.Header)+1)
	maps.Copy(msg.Header, req.Header)
	if r.withheld { // They may speak of the call that stays here. No revision that has batches reads them.
		msg.Header.Del(methodHeader)
		msg.Header.Del(nameHeader)
	}
	var key *Key
	if r.lesson != nil {
		if key, err = t.keys.get(ctx); err != nil {
			return nil, err
		}
		t.addKeyHeader(ctx, msg, r.lesson, key)
	}
	if key != nil || r.withheld {
		msg.Body = r.body(key)
	}
	reply, err := t.client.Send(ctx, msg)
	if err != nil {
		return nil, err
	}
	if key != nil && reply.StatusCode == http.StatusBadRequest {
		t.keyHeader.Store(nil) // The service may want another header by now.
	}

	edit := func(data []byte) []byte {
		if r.listsTools {
			message, _ := rawjson.ParseObject(data)
			t.noteKeyHeader(message.Object("result"))
			data = editEach(data, hideKeyTools)
		}
		if key != nil {
			eachPayload(data, func(payload []byte) { t.learnFrom(payload, reply, key) })
		}
		return data
	}
	if reply.StatusCode/100 != 2 {
		r.answers = nil // The whole batch has failed.
	}
	return reply, editReply(reply, r.answers, edit)
}

func (r *mcpRequest) answerAlone() *chain.Reply {
	if len(r.answers) > 0 {
		return chain.OwnReply(chain.FromProxy, mcp.Join(r.answers, r.Batch))
	}
	reply := chain.OwnReply(chain.FromProxy, nil)
	reply.StatusCode = http.StatusAccepted
	reply.Header.Del("Content-Type")
	return reply
}
