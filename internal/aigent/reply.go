package aigent

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"slices"

	"sidesign/internal/mcp"
	"sidesign/internal/service"
	"sidesign/internal/upstream"
)

// editReply passes a buffered reply, or each event of a stream, through edit, and
// adds our own MCP answers to it. Wherever the service has quoted key, which
// may be nil, the agent gets the placeholder.
func editReply(resp *http.Response, key *Key, answers [][]byte, edit func([]byte) []byte) (*http.Response, error) {
	for _, values := range resp.Header {
		for i, value := range values {
			values[i] = string(key.hide([]byte(value)))
		}
	}
	editAndHide := func(data []byte) []byte { return key.hide(edit(data)) }
	if upstream.IsEventStream(resp) {
		return editStream(resp, answers, editAndHide)
	}
	editWhole(resp, answers, editAndHide)
	return resp, nil
}

func (k *Key) hide(content []byte) []byte {
	if k == nil || len(k.secret()) < 12 { // So short a key could be a word of the lesson.
		return content
	}
	return bytes.ReplaceAll(content, []byte(k.secret()), []byte(placeholder))
}

func editStream(resp *http.Response, answers [][]byte, edit func([]byte) []byte) (*http.Response, error) {
	var stream io.Reader = resp.Body
	if upstream.IsGzip(resp) {
		var err error
		if stream, err = gzip.NewReader(stream); err != nil {
			_ = resp.Body.Close()
			return nil, service.Interrupted(http.MethodPost, "the service's event stream cannot be read: "+err.Error())
		}
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{mcp.EditEvents(stream, upstream.MaxContent, answers, edit), resp.Body}
	resp.ContentLength = -1
	resp.Header.Del("Content-Length")
	resp.Header.Del("Content-Encoding")
	return resp, nil
}

// editWhole edits a buffered reply and adds answers to it. One that needs no
// change, or is too long to have been read, is left as it came.
func editWhole(resp *http.Response, answers [][]byte, edit func([]byte) []byte) {
	content := upstream.Content(resp)
	if content == nil {
		return
	}
	edited := edit(content)
	if replies, _ := mcp.Split(edited); len(answers) > 0 && (replies != nil || resp.StatusCode != http.StatusOK) {
		edited = mcp.Array(slices.Concat(answers, replies))
		resp.StatusCode = http.StatusOK // It was 202 if the rest of the batch were notifications.
		resp.Header.Set("Content-Type", "application/json")
	}
	if !bytes.Equal(edited, content) {
		_ = resp.Body.Close()
		service.SetContent(resp, edited)
	}
}
