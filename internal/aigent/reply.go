package aigent

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"slices"

	"sidesign/internal/mcp"
	"sidesign/internal/service"
)

// editReply passes a buffered reply, or each event of a stream, through edit, and
// adds our own MCP answers to it. Wherever the service has quoted key, which
// may be nil, the agent gets the placeholder.
func editReply(reply *service.Reply, key *Key, answers [][]byte, edit func([]byte) []byte) (*service.Reply, error) {
	for _, values := range reply.Header {
		for i, value := range values {
			values[i] = string(key.hide([]byte(value)))
		}
	}
	editAndHide := func(data []byte) []byte { return key.hide(edit(data)) }
	if reply.IsEventStream() {
		return editStream(reply, answers, editAndHide)
	}
	editWhole(reply, answers, editAndHide)
	return reply, nil
}

func (k *Key) hide(content []byte) []byte {
	if k == nil || len(k.secret()) < 12 { // So short a key could be a word of the lesson.
		return content
	}
	return bytes.ReplaceAll(content, []byte(k.secret()), []byte(placeholder))
}

func editStream(reply *service.Reply, answers [][]byte, edit func([]byte) []byte) (*service.Reply, error) {
	var stream io.Reader = reply.Body
	if reply.IsGzip() {
		var err error
		if stream, err = gzip.NewReader(stream); err != nil {
			_ = reply.Body.Close()
			return nil, service.Interrupted(http.MethodPost, "the service's event stream cannot be read: "+err.Error())
		}
	}
	reply.Body = struct {
		io.Reader
		io.Closer
	}{mcp.EditEvents(stream, service.MaxContent, answers, edit), reply.Body}
	reply.ContentLength = -1
	reply.Header.Del("Content-Length")
	reply.Header.Del("Content-Encoding")
	return reply, nil
}

// editWhole edits a buffered reply and adds answers to it. One that needs no
// change, or is too long to have been read, is left as it came.
func editWhole(reply *service.Reply, answers [][]byte, edit func([]byte) []byte) {
	content := reply.Content
	if content == nil {
		return
	}
	edited := edit(content)
	if replies, _ := mcp.Split(edited); len(answers) > 0 && (replies != nil || reply.StatusCode != http.StatusOK) {
		edited = mcp.Array(slices.Concat(answers, replies))
		reply.StatusCode = http.StatusOK // It was 202 if the rest of the batch were notifications.
		reply.Header.Set("Content-Type", "application/json")
	}
	if !bytes.Equal(edited, content) {
		reply.SetContent(edited)
	}
}
