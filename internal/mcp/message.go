package mcp

import (
	"encoding/json"
	"fmt"

	"sidesign/internal/problem"
)

// Split returns the messages in a body, which is one message or a batch of
// them. JSON that does not parse has none.
func Split(body []byte) (messages [][]byte, batch bool) {
	if messages, batch = ParseArray(body); batch || !json.Valid(body) {
		return messages, batch
	}
	return [][]byte{body}, false
}

// Join is the inverse of [Split].
func Join(messages [][]byte, batch bool) []byte {
	if !batch && len(messages) == 1 {
		return messages[0]
	}
	return Array(messages)
}

// Result returns the reply to the request with the given id.
func Result(id, result []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)
}

// Failure reports e as a JSON-RPC error to each request in body, which may be cut
// short. If it finds none, the one error has a null id and answered is false.
func Failure(body []byte, e *problem.Error) (reply []byte, answered bool) {
	messages, batch := ParseArray(body)
	if !batch {
		messages = [][]byte{body}
	}
	var replies [][]byte
	for _, message := range messages {
		if o, _ := ParseObject(message); o.Get("id") != nil && o.Get("method") != nil {
			replies = append(replies, failure(o.Get("id"), e))
		}
	}
	if len(replies) == 0 {
		return failure([]byte("null"), e), false
	}
	return Join(replies, batch), true
}

func failure(id []byte, e *problem.Error) []byte {
	// Clients take -32000 and its neighbours to mean that the connection is lost.
	const internalError = -32603
	var retryAfter string
	if seconds := e.Header().Get("Retry-After"); seconds != "" {
		retryAfter = `,"retry_after":` + seconds
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s,"data":{"code":%s,"retryable":%t%s}}}`,
		id, internalError, Quote(e.Message), Quote(e.Code), e.Retryable, retryAfter)
}
