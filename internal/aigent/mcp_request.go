package aigent

import (
	"fmt"

	"sidesign/internal/chain"
	"sidesign/internal/mcp"
	"sidesign/internal/text/rawjson"
)

const (
	methodCall = "tools/call"
	methodList = "tools/list"

	toolGetKey     = "get_key"
	toolNextLesson = "next_lesson"
)

// An mcpRequest is the body of a POST to the MCP endpoint, sorted by what
// sidesign has to do about each message in it.
type mcpRequest struct {
	*mcp.Body
	forwards   bool           // some message goes to the service
	lesson     rawjson.Object // the params of the first that needs the key
	answers    [][]byte       // our own replies to get_key calls
	withheld   bool           // some message does not go to the service
	listsTools bool
}

// sortMessages sorts the messages in body. A get_key call is answered with keyReply.
func sortMessages(body *mcp.Body, keyReply []byte) (*mcpRequest, error) {
	r := &mcpRequest{Body: body}
	if !body.Valid {
		if mayNameGetKey(body.Whole().Raw) {
			return nil, errMayBeGetKey()
		}
		return r, nil // The service will say what is wrong with it.
	}
	for m := range body.Messages() {
		message := m.Fields
		if isAmbiguous(message) {
			return nil, chain.BadRequest("the MCP message has duplicate keys that leave its tool or arguments in doubt",
				"give each key once")
		}
		r.listsTools = r.listsTools || message.Text("method") == methodList
		switch {
		case calls(m, toolGetKey):
			r.withheld = true
			if id := message.Get("id"); id != nil {
				result := fmt.Appendf(nil,
					`{"resultType":"complete","content":[{"type":"text","text":%s}],"structuredContent":%s,"isError":false}`,
					rawjson.Quote(string(keyReply)), keyReply)
				r.answers = append(r.answers, mcp.Result(id, result))
			}
			continue
		case resemblesGetKey(m):
			return nil, errMayBeGetKey()
		case r.lesson == nil && takesKey(m):
			r.lesson = message.Object("params")
		}
		r.forwards = true
	}
	return r, nil
}

func calls(m mcp.Message, tool string) bool {
	return m.Fields.Text("method") == methodCall && m.Fields.Object("params").Text("name") == tool
}

// takesKey reports whether m calls for a lesson, with arguments that are an object or absent.
// The service refuses any others by itself.
func takesKey(m mcp.Message) bool {
	arguments := m.Fields.Object("params").Get("arguments")
	return calls(m, toolNextLesson) && (arguments == nil || string(arguments) == "null" || arguments[0] == '{')
}

// body returns what goes to the service. Each call for a lesson has the key in its arguments.
func (r *mcpRequest) body(key *Key) []byte {
	return r.Edit(func(m mcp.Message) []byte {
		switch {
		case calls(m, toolGetKey):
			return nil
		case takesKey(m):
			params := m.Fields.Object("params")
			arguments := params.Object("arguments").With("key", rawjson.Quote(key.secret()))
			return m.Fields.With("params", params.With("arguments", arguments))
		}
		return m.Raw
	})
}
