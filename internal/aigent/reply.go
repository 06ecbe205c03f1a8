package aigent

import (
	"bytes"
	"io"
	"net/http"

	"sidesign/internal/chain"
	"sidesign/internal/mcp"
	"sidesign/internal/text/rawjson"
)

// editReply passes a buffered reply, or each event of a stream, through edit, and
// adds our own MCP answers to it. On error the body is closed.
func editReply(reply *chain.Reply, answers [][]byte, edit func([]byte) []byte) error {
	if !reply.IsEventStream() {
		editWhole(reply, answers, edit)
		return nil
	}
	err := reply.Filter(func(stream io.Reader) io.Reader { return mcp.EditEvents(stream, chain.MaxContent, answers, edit) })
	if err != nil {
		return chain.Interrupted(http.MethodPost, "the service's event stream cannot be read: "+err.Error())
	}
	return nil
}

// editWhole edits a buffered reply and adds answers to it. One that needs no
// change, or is too long to have been read, is left as it came.
func editWhole(reply *chain.Reply, answers [][]byte, edit func([]byte) []byte) {
	content := reply.Content
	if content == nil {
		return
	}
	edited := edit(content)
	if replies := mcp.ParseBody(edited); len(answers) > 0 && (replies.Valid || reply.StatusCode != http.StatusOK) {
		edited = rawjson.Array(answers)
		for m := range replies.Messages() {
			if replies.Valid {
				edited = append(append(append(edited[:len(edited)-len("]")], ','), m.Raw...), ']')
			}
		}
		reply.StatusCode = http.StatusOK // It was 202 if the rest of the batch were notifications.
		reply.Header.Set("Content-Type", "application/json")
	}
	if !bytes.Equal(edited, content) {
		reply.SetContent(edited)
	}
}
