package chain

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// MaxContent is the most of a reply that sidesign holds in memory, before and
// after decompression. A longer reply is relayed but not understood.
const MaxContent = 1 << 20

const day = 24 * time.Hour

// A Reply is a response on its way back to an agent.
type Reply struct {
	*http.Response

	// Content is the whole body, decompressed, once [Reply.Buffer] has read it.
	// It stays nil for a body that is too long or cannot be decoded.
	Content []byte

	// Code is the error code that the reply carries, if any.
	Code string

	// SignedBy is the public key that signed the request, if one did.
	SignedBy string

	// ClockOffset is how far ahead that signature took the service's clock to be.
	// This reply's own Date had no part in it.
	ClockOffset time.Duration

	// BufferTimeout, unless it is zero, is how long [Reply.Buffer] waits for the body.
	BufferTimeout time.Duration

	buffered bool
}

// A Source is who made a reply.
type Source string

// The sources. The last two are also the values of [SourceHeader].
const (
	FromService Source = "service"
	FromProxy   Source = "proxy"
	FromCache   Source = "cache"
)

// OwnReply returns a 200 JSON reply that sidesign gives in a service's place.
func OwnReply(source Source, content []byte) *Reply {
	r := &Reply{Response: &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Header: http.Header{
		"Content-Type":  {"application/json"},
		"Cache-Control": {"no-store"},
		SourceHeader:    {string(source)},
	}}}
	r.SetContent(content)
	return r
}

// Source returns who made the reply.
func (r *Reply) Source() Source {
	if source := Source(r.Header.Get(SourceHeader)); source == FromProxy || source == FromCache {
		return source
	}
	return FromService
}

// Withhold turns a buffered reply into err. It stays a reply, so that the steps
// before it count the request as one that has run.
func (r *Reply) Withhold(err *Error) {
	r.Response = &http.Response{StatusCode: err.Status, Header: err.Header(), Body: r.Body}
	r.Code = err.Code
	r.SetContent(err.JSON())
}

// SetContent closes the body, and puts content, unencoded, in its place.
func (r *Reply) SetContent(content []byte) {
	_ = r.Body.Close()
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(content)), int64(len(content))
	r.Content, r.buffered = content, true
	r.Header.Set("Content-Length", strconv.Itoa(len(content)))
	r.Header.Del("Content-Encoding")
}

// Filter has the body read, decompressed, through the reader that wrap returns.
// Its length is then unknown. On error the body is closed.
func (r *Reply) Filter(wrap func(io.Reader) io.Reader) (err error) {
	var body io.Reader = r.Body
	switch {
	case r.IsGzip():
		body, err = gzip.NewReader(body)
	case !r.IsDecodable():
		err = errors.New("it is in a coding that was not asked for")
	}
	if err != nil {
		_ = r.Body.Close()
		return err
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{wrap(body), r.Body}
	r.ContentLength = -1
	r.Header.Del("Content-Length")
	r.Header.Del("Content-Encoding")
	return nil
}

// Buffer reads the body ahead to set Content and Code, and leaves it to be read
// again from the start, byte for byte. On error the body is closed.
func (r *Reply) Buffer() error {
	if r.buffered {
		return nil
	}
	body := r.Body
	if r.BufferTimeout > 0 {
		defer time.AfterFunc(r.BufferTimeout, func() { _ = body.Close() }).Stop()
	}
	raw, err := r.readContent(body)
	if err != nil {
		_ = r.Body.Close()
		return err
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(raw), r.Body), r.Body}
	r.Content, r.buffered = r.decode(raw), true
	r.Code = CodeIn(r.Content)
	return nil
}

func (r *Reply) decode(raw []byte) []byte {
	if r.IsGzip() {
		unzipped, err := gzip.NewReader(bytes.NewReader(raw))
		if err != nil {
			return nil
		}
		if raw, err = r.readContent(unzipped); err != nil {
			return nil
		}
	}
	if len(raw) > MaxContent {
		return nil
	}
	return raw
}

// CodeIn returns the error code in a JSON object from either service, or "".
// Codes end up in logs and metrics, so anything not shaped like one is "".
func CodeIn(content []byte) string {
	if !bytes.Contains(content, []byte(`"code"`)) { // Spares nearly every success the parser.
		return ""
	}
	var reply struct {
		Code string `json:"code"`
	}
	if json.Unmarshal(content, &reply) != nil || len(reply.Code) > 48 ||
		strings.Trim(reply.Code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" {
		return ""
	}
	return reply.Code
}

// Describe names a buffered reply by its status and code. It quotes nothing
// else, since a reply can hold a secret.
func (r *Reply) Describe() string {
	return strings.TrimSpace("HTTP " + strconv.Itoa(r.StatusCode) + " " + r.Code)
}

// RetryAfter returns the wait that the reply's Retry-After asks for, up to a day, or zero.
func (r *Reply) RetryAfter() time.Duration { return r.ParseWait(r.Header.Get("Retry-After")) }

// ParseWait reads seconds or an HTTP date. That is measured against the reply's own Date, since this machine's clock may be off.
func (r *Reply) ParseWait(text string) time.Duration {
	var wait time.Duration
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds > 0 {
		wait = time.Duration(min(seconds, day.Seconds()) * float64(time.Second))
	} else if until, err := http.ParseTime(text); err == nil {
		// No service asks for so long, so its Date may be what is wrong.
		if wait = until.Sub(r.Date()); wait > day && time.Until(until) > 0 {
			wait = min(wait, time.Until(until))
		}
	}
	return min(max(wait, 0), day)
}

// Date returns the service's time, or this machine's if the reply gives none.
func (r *Reply) Date() time.Time {
	if date, err := http.ParseTime(r.Header.Get("Date")); err == nil {
		return date
	}
	return time.Now()
}

// IsEventStream reports whether the body is a stream of server-sent events.
func (r *Reply) IsEventStream() bool {
	mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream")
}

// IsGzip reports whether the body is compressed. No other coding is offered to the services.
func (r *Reply) IsGzip() bool {
	codings := r.Header["Content-Encoding"]
	return len(codings) == 1 && strings.EqualFold(codings[0], "gzip")
}

// IsDecodable reports whether the body is in gzip or in no coding.
func (r *Reply) IsDecodable() bool {
	coding := strings.Join(r.Header["Content-Encoding"], ",")
	return coding == "" || strings.EqualFold(coding, "identity") || r.IsGzip()
}
