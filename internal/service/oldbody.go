package service

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
)

// body is a request body that is already in memory.
type body struct {
	bytes.Reader
	data []byte
}

func (*body) Close() error { return nil }

// NewBody returns a request body that [Body] can take back without a copy.
func NewBody(data []byte) io.ReadCloser {
	b := &body{data: data}
	b.Reset(data)
	return b
}

// Body returns the bytes of a request whose body is nil or came from [NewBody].
// It can be called any number of times.
func Body(req *http.Request) []byte {
	if req.Body == nil {
		return nil
	}
	return req.Body.(*body).data // Anything else would be signed unseen: better to panic.
}

// Reply returns a 200 JSON reply that sidesign gives in a service's place.
// The source is the value of its Sidesign-Source header.
func OldReply(source string, content []byte) *http.Response {
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{
		"Content-Type":  {"application/json"},
		"Cache-Control": {"no-store"},
		SourceHeader:    {source},
	}}
	SetContent(resp, content)
	return resp
}

// SetContent makes content, unencoded, the whole body of resp. The caller must
// have closed the old body.
func SetContent(resp *http.Response, content []byte) {
	resp.Body = io.NopCloser(bytes.NewReader(content))
	resp.ContentLength = int64(len(content))
	resp.Header.Set("Content-Length", strconv.Itoa(len(content)))
	resp.Header.Del("Content-Encoding")
}
