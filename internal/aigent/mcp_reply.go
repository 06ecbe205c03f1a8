package aigent

import (
	"bytes"
	"slices"

	"sidesign/internal/mcp"
	"sidesign/internal/rawjson"
)

// editEach passes each message in data through edit. If none changes, neither does data.
func editEach(data []byte, edit func(message []byte) []byte) []byte {
	messages, batch := mcp.Split(data)
	changed := false
	for i, message := range messages {
		messages[i] = edit(message)
		changed = changed || !bytes.Equal(messages[i], message)
	}
	if !changed {
		return data
	}
	return mcp.Join(messages, batch)
}

// hideKeyTools takes get_key, and next_lesson's key argument, out of a list of tools.
func hideKeyTools(raw []byte) []byte {
	message, _ := rawjson.ParseObject(raw)
	result := message.Object("result")
	tools, ok := rawjson.ParseArray(result.Get("tools"))
	if !ok {
		return raw
	}
	var shown [][]byte
	for _, raw := range tools {
		switch tool, _ := rawjson.ParseObject(raw); {
		case tool.Text("name") == toolGetKey:
		case tool.Text("name") == toolNextLesson && tool.Object("inputSchema") != nil:
			shown = append(shown, tool.With("inputSchema", withoutKey(tool.Object("inputSchema")).JSON()).JSON())
		default:
			shown = append(shown, raw)
		}
	}
	return message.With("result", result.With("tools", rawjson.Array(shown)).JSON()).JSON()
}

func withoutKey(schema rawjson.Object) rawjson.Object {
	if properties := schema.Object("properties"); properties != nil {
		schema = schema.With("properties", properties.Without("key").JSON())
	}
	if required, ok := rawjson.ParseArray(schema.Get("required")); ok {
		required = slices.DeleteFunc(required, func(name []byte) bool { return rawjson.Unquote(name) == "key" })
		schema = schema.With("required", rawjson.Array(required))
	}
	return schema
}

// payloadsIn returns every place in the replies where the service may have put
// the object that its HTTP route would have answered with.
func payloadsIn(data []byte) [][]byte {
	var payloads [][]byte
	messages, _ := mcp.Split(data)
	for _, raw := range messages {
		message, _ := rawjson.ParseObject(raw)
		result := message.Object("result")
		payloads = append(payloads, raw, message.Object("error").Get("data"), result.Get("structuredContent"))
		parts, _ := rawjson.ParseArray(result.Get("content"))
		for _, raw := range parts {
			part, _ := rawjson.ParseObject(raw)
			payloads = append(payloads, []byte(part.Text("text")))
		}
	}
	return payloads
}
