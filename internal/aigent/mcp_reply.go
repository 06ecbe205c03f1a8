package aigent

import (
	"bytes"

	"sidesign/internal/mcp"
	"sidesign/internal/text/rawjson"
)

// editEach passes each message in data through edit. If none changes, neither does data.
func editEach(data []byte, edit func(message []byte) []byte) []byte {
	body, changed := mcp.ParseBody(data), false
	if !body.Valid {
		return data
	}
	edited := body.Edit(func(m mcp.Message) []byte {
		raw := edit(m.Raw)
		changed = changed || !bytes.Equal(raw, m.Raw)
		return raw
	})
	if !changed {
		return data
	}
	return edited
}

// hideKeyTools takes get_key, and next_lesson's key argument, out of a list of tools.
func hideKeyTools(raw []byte) []byte {
	message, _ := rawjson.ParseObject(raw)
	result := message.Object("result")
	tools := result.Get("tools")
	if !rawjson.IsArray(tools) {
		return raw
	}
	shown := rawjson.EditItems(tools, func(raw []byte) []byte {
		switch tool, _ := rawjson.ParseObject(raw); {
		case tool.Text("name") == toolGetKey:
			return nil
		case tool.Text("name") == toolNextLesson && tool.Object("inputSchema") != nil:
			return tool.With("inputSchema", withoutKey(tool.Object("inputSchema")).JSON()).JSON()
		}
		return raw
	})
	return message.With("result", result.With("tools", shown).JSON()).JSON()
}

func withoutKey(schema rawjson.Object) rawjson.Object {
	if properties := schema.Object("properties"); properties != nil {
		schema = schema.With("properties", properties.Without("key").JSON())
	}
	if required := schema.Get("required"); rawjson.IsArray(required) {
		schema = schema.With("required", rawjson.EditItems(required, func(name []byte) []byte {
			if rawjson.Unquote(name) == "key" {
				return nil
			}
			return name
		}))
	}
	return schema
}

// eachPayload calls do with every place in the replies where the service may have put
// the object that its HTTP route would have answered with.
func eachPayload(data []byte, do func(payload []byte)) {
	body := mcp.ParseBody(data)
	if !body.Valid {
		return
	}
	for m := range body.Messages() {
		result := m.Fields.Object("result")
		do(m.Raw)
		do(m.Fields.Object("error").Get("data"))
		do(result.Get("structuredContent"))
		for raw := range rawjson.Items(result.Get("content")) {
			part, _ := rawjson.ParseObject(raw)
			do([]byte(part.Text("text")))
		}
	}
}
