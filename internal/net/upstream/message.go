package upstream

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"sidesign/internal/chain"
)

// A Message is a request to send.
type Message struct {
	Method string
	URL    *url.URL // its host is ignored
	Header http.Header
	Body   []byte

	// Credential, if set, is the last thing to touch each attempt.
	Credential Credential

	// Buffer asks for the reply to be read as by [chain.Reply.Buffer], within
	// the timeout. Error replies always are, and event streams never.
	Buffer bool
}

// A Credential proves to a service who is calling.
type Credential interface {
	// AddTo is called for each attempt, just before it is sent. If it fails, that
	// attempt is not sent, and its error is the request's.
	AddTo(req *http.Request) error
}

// MessageFor returns the message that passes an agent's request on unchanged.
func MessageFor(req *chain.Request) Message {
	return Message{Method: req.Method, URL: req.URL, Header: req.Header, Body: req.Body}
}

// withoutQuotation cuts from err the malformed part of a reply, which net/http quotes and which can hold a secret.
func withoutQuotation(err error) error {
	if cause, _, quotes := strings.Cut(err.Error(), `"`); quotes {
		return errors.New(strings.TrimRight(cause, ":= "))
	}
	return err
}

// An unquotingBody is a reply's body whose errors quote nothing of it.
type unquotingBody struct{ io.ReadCloser }

func (b unquotingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		err = withoutQuotation(err)
	}
	return n, err
}
