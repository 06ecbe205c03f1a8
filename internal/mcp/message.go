// Package mcp reads and edits Model Context Protocol messages. An edit touches
// only what it means to: every other value keeps its bytes, so that large ids
// and unknown fields survive.
package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"

	"sidesign/internal/rawjson"
)

// MaxBatch is the most messages in a batch that sidesign answers one by one.
const MaxBatch = 100

// A Body is the JSON-RPC messages that one POST carries.
type Body struct {
	Messages []Message
	Batch    bool

	// Valid says that the body is JSON. If not, Messages has what could be read of
	// its one message, which is enough to address an error to.
	Valid bool
}

// A Message is one request, notification or reply.
type Message struct {
	Raw    []byte
	Fields rawjson.Object // nil unless it is an object
}

// ParseBody reads one message or a batch of them. Like most servers, it skips a byte order mark.
func ParseBody(data []byte) *Body {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	items, batch := Split(data)
	b := &Body{Batch: batch, Valid: batch || items != nil}
	if !b.Valid {
		items = [][]byte{data}
	}
	for _, raw := range items {
		fields, _ := rawjson.ParseObject(raw)
		b.Messages = append(b.Messages, Message{raw, fields})
	}
	return b
}

// Split returns the messages in a body, which is one message or a batch of
// them. JSON that does not parse has none.
func Split(body []byte) (messages [][]byte, batch bool) {
	if messages, batch = rawjson.ParseArray(body); batch || !json.Valid(body) {
		return messages, batch
	}
	return [][]byte{body}, false
}

// Join is the inverse of [Split].
func Join(messages [][]byte, batch bool) []byte {
	if !batch && len(messages) == 1 {
		return messages[0]
	}
	return rawjson.Array(messages)
}

// Request returns a request with the given id and params, which are JSON.
func Request(id []byte, method string, params []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"method":%s,"params":%s}`, id, rawjson.Quote(method), params)
}

// Result returns the reply to the request with the given id.
func Result(id, result []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)
}

// Error returns the error for the request with the given id, which is nil if that is not known.
func Error(id []byte, code int, text string) []byte {
	if id == nil {
		id = []byte("null")
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`, id, code, rawjson.Quote(text))
}

// Fail answers each request in b with an error that has the given text and data.
// If there is no request, the one error has a null id and answered is false.
func (b *Body) Fail(text string, data []byte) (reply []byte, answered bool) {
	var replies [][]byte
	for _, m := range b.Messages {
		if id := m.Fields.Get("id"); id != nil && m.Fields.Get("method") != nil {
			replies = append(replies, failure(id, text, data))
		}
	}
	if len(replies) == 0 {
		return failure([]byte("null"), text, data), false
	}
	return Join(replies, b.Batch), true
}

func failure(id []byte, text string, data []byte) []byte {
	// Clients take -32000 and its neighbours to mean that the connection is lost.
	const internalError = -32603
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s,"data":%s}}`, id, internalError,
		rawjson.Quote(text), data)
}
