package aigent

import (
	"fmt"

	"sidesign/internal/mcp"
	"sidesign/internal/rawjson"
	"sidesign/internal/service"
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
	batch      bool
	forward    []mcp.Message // the messages that go to the service
	lessons    []int         // which of those need the key
	answers    [][]byte      // our own replies to get_key calls
	withheld   bool          // some message does not go to the service
	listsTools bool
}

// sortMessages sorts the messages in body. A get_key call is answered with keyReply.
func sortMessages(body *mcp.Body, keyReply []byte) (*mcpRequest, error) {
	r := &mcpRequest{batch: body.Batch}
	if !body.Valid {
		if mayNameGetKey(body.Messages[0].Raw) {
			return nil, errMayBeGetKey()
		}
		return r, nil // The service will say what is wrong with it.
	}
	for _, m := range body.Messages {
		message := m.Fields
		if isAmbiguous(message) {
			return nil, service.BadRequest("the MCP message has duplicate keys that leave its tool or arguments in doubt; " +
				"give each key once")
		}
		method, params := message.Text("method"), message.Object("params")
		r.listsTools = r.listsTools || method == methodList
		switch tool := params.Text("name"); {
		case method == methodCall && tool == toolGetKey:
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
		case method == methodCall && tool == toolNextLesson && takesKey(params.Get("arguments")):
			r.lessons = append(r.lessons, len(r.forward))
		}
		r.forward = append(r.forward, m)
	}
	return r, nil
}

// takesKey reports whether arguments is an object or absent. The service refuses anything else by itself.
func takesKey(arguments []byte) bool {
	return arguments == nil || string(arguments) == "null" || arguments[0] == '{'
}

// addKey sets arguments.key in each call for a lesson.
func (r *mcpRequest) addKey(key *Key) {
	for _, i := range r.lessons {
		message := r.forward[i].Fields
		params := message.Object("params")
		arguments := params.Object("arguments").With("key", rawjson.Quote(key.secret()))
		r.forward[i].Raw = message.With("params", params.With("arguments", arguments.JSON()).JSON()).JSON()
	}
}

// body returns what goes to the service.
func (r *mcpRequest) body() []byte {
	messages := make([][]byte, len(r.forward))
	for i, m := range r.forward {
		messages[i] = m.Raw
	}
	return mcp.Join(messages, r.batch)
}
