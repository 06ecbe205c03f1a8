package redact

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"sidesign/internal/chain"
)

// Hide returns the reply to a request with the given method, with the placeholder
// wherever its headers, body or trailers have one of the secrets. A body that
// can be read ahead and has none keeps its bytes. Any other is checked as it
// passes, and so is decompressed and loses its length. One that cannot be read
// cannot be checked, and is an error.
func (s *Secrets) Hide(reply *chain.Reply, method string) (*chain.Reply, error) {
	forms := s.current()
	hideInHeader(reply.Header, forms)
	switch {
	case method == http.MethodHead, reply.StatusCode == http.StatusNotModified, reply.StatusCode == http.StatusNoContent:
		return reply, nil
	case reply.IsEventStream(): // It may outlast the arrival of a first secret.
	case len(forms) == 0:
		return reply, nil
	case reply.ContentLength >= 0 && reply.ContentLength <= chain.MaxContent, reply.IsGzip():
		if err := reply.Buffer(); err != nil {
			return nil, chain.Interrupted(method, "the reply broke off")
		}
	}

	if reply.Content != nil && (reply.IsGzip() || reply.Header.Get("Content-Encoding") == "") {
		if hidden := replace(reply.Content, forms); !bytes.Equal(hidden, reply.Content) {
			reply.SetContent(hidden)
		}
		hideInHeader(reply.Trailer, forms)
		return reply, nil
	}
	err := reply.Filter(func(body io.Reader) io.Reader { return &stream{from: body, secrets: s, reply: reply} })
	if errors.Is(err, io.EOF) { // It is marked as compressed, but is empty.
		reply.SetContent([]byte{})
		hideInHeader(reply.Trailer, forms)
	} else if err != nil {
		return nil, chain.Interrupted(method, "the reply cannot be read: "+err.Error())
	}
	return reply, nil
}

func hideInHeader(header http.Header, forms []form) {
	for name, values := range header {
		for i, value := range values {
			values[i] = string(replace([]byte(value), forms))
		}
		if slices.ContainsFunc(forms, func(f form) bool { // A name has lost its case on the way.
			return len(name) >= len(f.secret) && strings.Contains(strings.ToLower(name), strings.ToLower(f.secret))
		}) {
			delete(header, name)
		}
	}
}

// A stream is a body that is checked as it passes. It holds back only those last
// bytes that could be the start of a secret, so each event goes on at once.
type stream struct {
	from    io.Reader
	secrets *Secrets
	reply   *chain.Reply

	buf   []byte // read, and not yet returned
	ready int    // how much of buf may be returned
	err   error
}

func (s *stream) Read(p []byte) (int, error) {
	for s.ready == 0 && s.err == nil && len(p) > 0 {
		var n int
		n, s.err = s.from.Read(p)
		forms := s.secrets.current()
		s.buf = replace(append(s.buf, p[:n]...), forms)
		s.ready = len(s.buf) - unfinished(s.buf, forms)
		if errors.Is(s.err, io.EOF) {
			s.ready = len(s.buf)
			hideInHeader(s.reply.Trailer, forms) // They have come only now.
		}
	}
	if s.ready == 0 {
		return 0, s.err
	}
	n := copy(p, s.buf[:s.ready])
	s.buf, s.ready = s.buf[:copy(s.buf, s.buf[n:])], s.ready-n
	return n, nil
}
