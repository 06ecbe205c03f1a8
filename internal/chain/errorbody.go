package chain

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"sidesign/internal/mcp"
)

// ErrorFields are an [Error] as JSON. A service that promises more fields embeds them.
type ErrorFields struct {
	Success   bool     `json:"success"`
	Error     string   `json:"error"`
	Code      string   `json:"code"`
	Retryable bool     `json:"retryable"`
	Details   []Detail `json:"details,omitempty"`
}

// Fields returns what clients of either service can read of the error.
func (e *Error) Fields() ErrorFields {
	return ErrorFields{Error: e.Message, Code: e.Code, Retryable: e.Retryable, Details: e.Details}
}

// JSON returns the error's [Error.Fields] as a reply's body.
func (e *Error) JSON() []byte {
	body, _ := json.Marshal(e.Fields()) // Strings and booleans always marshal.
	return append(body, '\n')
}

// JSONRPC returns the error as the answer to each request in body. If there is
// none, answered is false.
func (e *Error) JSONRPC(body *mcp.Body) (reply []byte, answered bool) {
	data, _ := json.Marshal(struct { // Strings, booleans and numbers always marshal.
		Code       string `json:"code"`
		Retryable  bool   `json:"retryable"`
		RetryAfter int    `json:"retry_after,omitempty"`
	}{e.Code, e.Retryable, Seconds(e.RetryAfter)})
	return body.Fail(e.Message, data)
}

// Header returns the headers that go with the error.
func (e *Error) Header() http.Header {
	h := http.Header{
		"Content-Type": {"application/json"}, "X-Content-Type-Options": {"nosniff"}, SourceHeader: {string(FromProxy)},
	}
	if e.RetryAfter > 0 {
		h.Set("Retry-After", strconv.Itoa(Seconds(e.RetryAfter)))
	}
	if e.Unaudited {
		h.Set(UnauditedHeader, "true")
	}
	return h
}

// UnauditedHeader is on the reply for an [Error] that is Unaudited.
const UnauditedHeader = "Sidesign-Unaudited"

// Seconds returns a wait as Retry-After gives it: rounded up, and never negative.
func Seconds(wait time.Duration) int { return int((max(wait, 0) + time.Second - 1) / time.Second) }
