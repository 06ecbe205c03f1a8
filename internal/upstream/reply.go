package upstream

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

// buffered is a reply body that has been read ahead, and can be read again.
type buffered struct {
	io.Reader
	io.Closer
	content []byte // nil if the reply is too long or cannot be decoded
}

// Buffer reads resp's body ahead for [Content] and [Code], and leaves it to be
// read again from the start, byte for byte. On error the body is closed.
func Buffer(resp *http.Response) error {
	if _, done := resp.Body.(*buffered); done {
		return nil
	}
	raw, err := io.ReadAll(io.LimitReader(resp.Body, MaxContent+1))
	if err != nil {
		_ = resp.Body.Close()
		return err
	}
	rest := io.MultiReader(bytes.NewReader(raw), resp.Body)
	resp.Body = &buffered{Reader: rest, Closer: resp.Body, content: decode(resp, raw)}
	return nil
}

// Content returns the whole, decompressed body of a buffered reply, or nil.
func Content(resp *http.Response) []byte {
	if b, ok := resp.Body.(*buffered); ok {
		return b.content
	}
	return nil
}

// Code returns the error code in a buffered reply, or "".
func Code(resp *http.Response) string { return CodeIn(Content(resp)) }

// CodeIn returns the error code in a JSON object from either service, or "".
// Codes end up in logs and metrics, so anything not shaped like one is "".
func CodeIn(content []byte) string {
	var reply struct {
		Code string `json:"code"`
	}
	if content == nil || json.Unmarshal(content, &reply) != nil || len(reply.Code) > 48 ||
		strings.Trim(reply.Code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" {
		return ""
	}
	return reply.Code
}

// Describe names a buffered reply by its status and code. It quotes nothing
// else, since a reply can hold a secret.
func Describe(resp *http.Response) string {
	return strings.TrimSpace("HTTP " + strconv.Itoa(resp.StatusCode) + " " + Code(resp))
}

// RetryAfter returns the wait that resp asks for, up to a day, or zero.
func RetryAfter(resp *http.Response) time.Duration {
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	return time.Duration(min(max(seconds, 0), 24*60*60)) * time.Second
}

// IsEventStream reports whether resp is a stream of server-sent events.
func IsEventStream(resp *http.Response) bool {
	mediaType, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream")
}

// IsGzip reports whether resp's body is compressed. No other coding is offered
// to the services.
func IsGzip(resp *http.Response) bool {
	return strings.EqualFold(resp.Header.Get("Content-Encoding"), "gzip")
}

func decode(resp *http.Response, raw []byte) []byte {
	if IsGzip(resp) {
		unzipped, err := gzip.NewReader(bytes.NewReader(raw))
		if err != nil {
			return nil
		}
		if raw, err = io.ReadAll(io.LimitReader(unzipped, MaxContent+1)); err != nil {
			return nil
		}
	}
	if len(raw) > MaxContent {
		return nil
	}
	return raw
}

// Watch calls seen with resp's decompressed body once that has been read to its
// end, without holding any of it back. A reply that is cut or too long is not seen.
func Watch(resp *http.Response, seen func(content []byte)) {
	if b, ok := resp.Body.(*buffered); ok {
		seen(b.content)
		return
	}
	resp.Body = &watched{ReadCloser: resp.Body, resp: resp, seen: seen}
}

type watched struct {
	io.ReadCloser
	resp *http.Response
	seen func([]byte)
	raw  []byte
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	if len(w.raw) <= MaxContent {
		w.raw = append(w.raw, p[:n]...)
	}
	if errors.Is(err, io.EOF) && w.seen != nil {
		w.seen(decode(w.resp, w.raw))
		w.seen = nil
	}
	return n, err
}
