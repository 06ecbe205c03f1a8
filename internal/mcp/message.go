// Package mcp reads and edits Model Context Protocol messages. An edit touches
// only what it means to: every other value keeps its bytes, so that large ids
// and unknown fields survive.
package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"

	"sidesign/internal/text/rawjson"
)

// MaxBatch is the most messages in a batch that sidesign answers one by one.
const MaxBatch = 100

// A Body is the JSON-RPC messages that one POST carries. It keeps no list of them, since they may be very many.
type Body struct {
	data  []byte
	Batch bool

	// Valid says that the body is JSON. If not, its one message has what could
	// be read of it, which is enough to address an error to.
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
	batch := rawjson.IsArray(data)
	return &Body{data: data, Batch: batch, Valid: batch || json.Valid(data)}
}

// Messages yields each message.
func (b *Body) Messages() iter.Seq[Message] {
	return func(yield func(Message) bool) {
		if !b.Batch {
			yield(b.Whole())
			return
		}
		for raw := range rawjson.Items(b.data) {
			if !yield(parseMessage(raw)) {
				return
			}
		}
	}
}

// Whole returns the body as one message, which it is unless it is a batch.
func (b *Body) Whole() Message { return parseMessage(b.data) }

func parseMessage(raw []byte) Message {
	fields, _ := rawjson.ParseObject(raw)
	return Message{raw, fields}
}

// IsLongBatch reports whether the body has over [MaxBatch] messages.
func (b *Body) IsLongBatch() bool {
	if !b.Batch {
		return false
	}
	n := 0
	for range rawjson.Items(b.data) {
		if n++; n > MaxBatch {
			return true
		}
	}
	return false
}

// Edit returns the body with each message replaced by what edit returns for it. A nil drops it.
func (b *Body) Edit(edit func(Message) []byte) []byte {
	if !b.Batch {
		return edit(b.Whole())
	}
	return rawjson.EditItems(b.data, func(raw []byte) []byte { return edit(parseMessage(raw)) })
}

// Join returns the body that has the messages.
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

// Error returns the error for the request with the given id. If that is nil it is left out, since MCP allows no null id.
func Error(id []byte, code int, text string) []byte {
	var idMember []byte
	if id != nil && string(id) != "null" {
		idMember = fmt.Appendf(nil, `"id":%s,`, id)
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0",%s"error":{"code":%d,"message":%s}}`, idMember, code, rawjson.Quote(text))
}

// Fail answers each request in b with an error that has the given text and data.
// If there is no request, the one error has a null id and answered is false.
func (b *Body) Fail(text string, data []byte) (reply []byte, answered bool) {
	var replies [][]byte
	for m := range b.Messages() {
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
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s,"data":%s}}`,
		id, internalError, rawjson.Quote(text), data)
}
