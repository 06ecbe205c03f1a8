package service

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"sidesign/internal/mcp"
)

// A Request is an agent's call on its way to a service. It belongs to the
// goroutine that serves it. Make one with [Service.NewRequest].
type Request struct {
	Principal Principal
	Service   *Service
	Route     Route

	Method string
	URL    *url.URL    // in normal form, with no host
	Header http.Header // end-to-end headers, with none of the agent's credentials
	Body   []byte      // whole; replace it only through [Request.SetBody]

	// Host is the name by which a forward-proxy client asked for the service.
	// It is empty when the path chose the service.
	Host string

	// TraceID is from a valid traceparent header, if the agent sent one.
	TraceID string

	// Labels are for logs and the status. The screen sets them.
	Labels Labels

	// Nonce is that of the request's latest signature. The signing step sets it.
	Nonce string

	// StoreWait is how long the steps have waited for Valkey so far. They share one allowance.
	StoreWait time.Duration

	call     *Call
	messages *mcp.Body
}

// Labels are the domain and tool of a [Call] in a form that is safe to show: cut
// short, and left out if the screen found something in them.
type Labels struct{ Domain, Tool string }

// NewRequest returns a request for s, with its route. The target must be in normal form.
func (s *Service) NewRequest(principal Principal, method string, target *url.URL) *Request {
	return &Request{Principal: principal, Service: s, Route: s.Route(method, target), Method: method, URL: target}
}

// SetBody replaces what will be sent, and forgets what was read from the old body.
func (r *Request) SetBody(body []byte) { r.Body, r.call, r.messages = body, nil, nil }

// BodySHA256 returns the body's digest as a signature covers it.
func (r *Request) BodySHA256() string {
	digest := sha256.Sum256(r.Body)
	return hex.EncodeToString(digest[:])
}

// IsPlainText reports whether the service will read the same characters in the
// body as we do. It might undo a content coding, or honour a character set.
func (r *Request) IsPlainText() bool {
	for _, coding := range r.Header.Values("Content-Encoding") {
		if coding != "" && !strings.EqualFold(coding, "identity") {
			return false
		}
	}
	for _, contentType := range r.Header.Values("Content-Type") {
		contentType = strings.ToLower(contentType)
		_, parameters, _ := mime.ParseMediaType(contentType)
		// The last two agree with UTF-8 on every name that matters, and some clients send them unasked.
		if strings.Contains(contentType, "charset") && !slices.Contains([]string{"utf-8", "utf8", "us-ascii", "iso-8859-1"}, parameters["charset"]) {
			return false
		}
	}
	return true
}

// HasCall reports whether the route is one whose body is a [Call].
func (r *Request) HasCall() bool { return r.Route.Kind == Recall || r.Route.Kind == Calibrate }

// Call returns what a recall or a calibration says. The body is parsed when a
// step first asks. On other routes the Call is empty.
func (r *Request) Call() *Call {
	if r.call == nil {
		r.call = new(Call)
		if r.HasCall() {
			*r.call = r.Service.ParseCall(r.Body)
		}
	}
	return r.call
}

// Messages returns the JSON-RPC messages of a request on an [MCP] route. The
// body is parsed when a step first asks.
func (r *Request) Messages() *mcp.Body {
	if r.messages == nil {
		r.messages = mcp.ParseBody(r.Body)
	}
	return r.messages
}

// A Call is the tool call that a recall or a calibration is about, as the
// service will read it. A field that is missing or of another type is empty.
type Call struct {
	// Parsed says that the body is a JSON object.
	Parsed bool

	Domain, Tool, Description, TrapID string

	// Arguments is a JSON object, with the bytes that the agent sent.
	Arguments json.RawMessage

	// Strays says that the body has a field that the service does not define,
	// or one that is empty or of the wrong type.
	Strays bool
}
