package chain

import (
	"crypto/sha256"
	"encoding/hex"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"sidesign/internal/mcp"
	"sidesign/internal/text/rawjson"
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

	// Outcome is where the steps write what they learn.
	Outcome Outcome

	// SideWait is how long the steps have waited so far for what the request could do without. They share one allowance.
	SideWait time.Duration

	fields   *rawjson.Object
	messages *mcp.Body
}

// NewRequest returns a request for s, with its route. The target must be in normal form.
func (s *Service) NewRequest(principal Principal, method string, target *url.URL) *Request {
	return &Request{Principal: principal, Service: s, Route: s.Route(method, target), Method: method, URL: target}
}

// SetBody replaces what will be sent, and forgets what was read from the old body.
func (r *Request) SetBody(body []byte) { r.Body, r.fields, r.messages = body, nil, nil }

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
		if strings.Contains(contentType, "charset") &&
			!slices.Contains([]string{"utf-8", "utf8", "us-ascii", "iso-8859-1"}, parameters["charset"]) {
			return false
		}
	}
	return true
}

// HasCall reports whether the route is one that sends a tool call to its service.
func (r *Request) HasCall() bool {
	return r.Route.Carries == CallToLookUp || r.Route.Carries == CallToJudge
}

// Fields returns the members of the body, or nil unless that is one JSON object. The body is parsed when a step first asks.
func (r *Request) Fields() rawjson.Object {
	if r.fields == nil {
		r.fields = new(rawjson.Object)
		if fields, ok := rawjson.ParseObject(r.Body); ok {
			*r.fields = fields
		}
	}
	return *r.fields
}

// Messages returns the JSON-RPC messages of a request on an [MCP] route. The
// body is parsed when a step first asks.
func (r *Request) Messages() *mcp.Body {
	if r.messages == nil {
		r.messages = mcp.ParseBody(r.Body)
	}
	return r.messages
}
