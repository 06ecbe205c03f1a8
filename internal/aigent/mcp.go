package aigent

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"slices"

	"sidesign/internal/call"
	"sidesign/internal/mcp"
	"sidesign/internal/problem"
	"sidesign/internal/upstream"
)

// exchangeMCP relays a POST to the MCP endpoint. The service wants its key as a
// tool argument, so calls get the key, and the agent is told of no such argument.
func (s *Service) exchangeMCP(req *http.Request) (*http.Response, error) {
	body := call.Body(req)
	r, err := parseMCP(body, placeholderReply(req))
	switch {
	case err != nil:
		return nil, err
	case len(r.lessons) == 0 && !r.withheld && !r.listsTools:
		return s.client.Send(req, upstream.Message{Body: body})
	case len(r.forward) == 0:
		return r.answerAlone(), nil
	}

	var key *Key
	if len(r.lessons) > 0 {
		if key, err = s.keys.get(req.Context()); err != nil {
			return nil, err
		}
		r.addKey(key)
	}
	if key != nil || r.withheld {
		body = mcp.Join(r.forward, r.batch)
	}
	resp, err := s.client.Send(req, upstream.Message{Body: body, Inspect: true})
	if err != nil {
		return nil, err
	}

	edit := func(data []byte) []byte {
		if r.listsTools {
			data = editEach(data, hideKeyTools)
		}
		if key != nil {
			for _, payload := range payloadsIn(data) {
				s.note(call.From(req.Context()), key, payload)
			}
			data = key.hide(data)
		}
		return data
	}
	if resp.StatusCode/100 != 2 {
		r.answers = nil // The whole batch has failed.
	}
	if upstream.IsEventStream(resp) {
		return editStream(resp, r.answers, edit)
	}
	editWhole(resp, r.answers, edit)
	return resp, nil
}

func (r *mcpRequest) answerAlone() *http.Response {
	if len(r.answers) > 0 {
		return call.Reply("proxy", mcp.Join(r.answers, r.batch))
	}
	resp := call.Reply("proxy", nil)
	resp.StatusCode = http.StatusAccepted
	resp.Header.Del("Content-Type")
	return resp
}

func editStream(resp *http.Response, answers [][]byte, edit func([]byte) []byte) (*http.Response, error) {
	var stream io.Reader = resp.Body
	if upstream.IsGzip(resp) {
		var err error
		if stream, err = gzip.NewReader(stream); err != nil {
			_ = resp.Body.Close()
			return nil, problem.Interrupted(http.MethodPost, "the service's event stream cannot be read: "+err.Error())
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
		call.SetContent(resp, edited)
	}
}
