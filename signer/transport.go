package signer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"sidesign/internal/net/target"
)

// maxBody is the largest body that the service accepts.
const maxBody = 64 << 10

// A Transport is an [http.RoundTripper] that signs each request.
//
// It reads the body, which may have up to 65,536 bytes, and sends the host and
// target in a form that the service's URL parser leaves unchanged. It does not
// register the key, correct the clock or retry.
type Transport struct {
	Key *Key

	// Base sends the signed request. Nil means [http.DefaultTransport].
	Base http.RoundTripper
}

// RoundTrip signs and sends a copy of req.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := readBody(req)
	if err != nil {
		return nil, fmt.Errorf("signer: %w", err)
	}
	if t.Key == nil {
		return nil, errors.New("signer: the Transport has no Key")
	}

	out := req.Clone(req.Context())
	out.Method = cmp.Or(req.Method, http.MethodGet)
	out.Host = target.Host(req.URL.Scheme, cmp.Or(req.Host, req.URL.Host))
	// RawPath is taken as it is, because one odd byte makes EscapedPath turn %2F into a slash.
	out.URL = target.URL(target.Normalize("/" + cmp.Or(req.URL.RawPath, req.URL.EscapedPath()) + "?" + req.URL.RawQuery))
	out.URL.Scheme, out.URL.Host = req.URL.Scheme, req.URL.Host
	out.Body, out.GetBody, out.ContentLength, out.TransferEncoding = nil, nil, int64(len(body)), nil
	if len(body) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(body))
	}
	if out.Header == nil {
		out.Header = http.Header{}
	}
	t.Key.Sign(out, body, time.Now())

	if t.Base == nil {
		return http.DefaultTransport.RoundTrip(out)
	}
	return t.Base.RoundTrip(out)
}

func readBody(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, nil
	}
	defer req.Body.Close()
	body, err := io.ReadAll(io.LimitReader(req.Body, maxBody+1))
	if len(body) > maxBody {
		return nil, fmt.Errorf("the request body is over the service's limit of %d bytes", maxBody)
	}
	return body, err
}
