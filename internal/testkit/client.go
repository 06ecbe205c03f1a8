package testkit

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

// Bodies that the sandbox accepts for recall and calibrate. The second is the first's fix.
const (
	BlockedCall = `{"domain":"fintech","tool":"send_wire","task_description":"Pay the supplier by wire","arguments":{"approval":"[UNVERIFIED_STATE]"}}`
	AllowedCall = `{"domain":"fintech","tool":"send_wire","task_description":"Pay the supplier by wire","arguments":{"approval":"[VERIFIED_STATE]"}}`
)

// A Reply is a response that has been read whole.
type Reply struct {
	Status int
	Header http.Header
	Body   string

	// From the body, if that is an error in either service's shape.
	Code, Error string
	Retryable   bool

	t testing.TB
}

// Do sends a request on a connection of its own, and follows no redirect.
// Headers are given as name, value, name, value.
func Do(t testing.TB, method, url, body string, headers ...string) Reply {
	t.Helper()
	return DoVia(t, &http.Transport{DisableKeepAlives: true, DisableCompression: true}, method, url, body, headers...)
}

// DoVia is [Do] with a given transport.
func DoVia(t testing.TB, transport http.RoundTripper, method, url, body string, headers ...string) Reply {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Add(pair[0], pair[1])
	}
	req.Host = req.Header.Get("Host")
	client := http.Client{Transport: transport, Timeout: time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse
	}}
	resp, err := client.Do(req)
	return read(t, resp, err)
}

func read(t testing.TB, resp *http.Response, err error) Reply {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	var failure struct {
		Code, Error string
		Retryable   bool
	}
	_ = json.Unmarshal(body, &failure)
	return Reply{
		t: t, Status: resp.StatusCode, Header: resp.Header, Body: string(body),
		Code: failure.Code, Error: failure.Error, Retryable: failure.Retryable,
	}
}

// Want fails the test unless the reply has this status and error code.
func (r Reply) Want(status int, code string) Reply {
	r.t.Helper()
	if r.Status != status || r.Code != code {
		r.t.Fatalf("got %d %.500s, want %d %s", r.Status, r.Body, status, code)
	}
	return r
}

// OK fails the test unless the reply is a 200 without an error code.
func (r Reply) OK() Reply {
	r.t.Helper()
	return r.Want(http.StatusOK, "")
}

// Decode reads the body as JSON into v.
func (r Reply) Decode(v any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Body), v); err != nil {
		r.t.Fatalf("%v in %d %.500s", err, r.Status, r.Body)
	}
}

// A Conn sends bytes that no HTTP client would.
type Conn struct {
	net.Conn
	Reader *bufio.Reader
	t      testing.TB
}

// Dial connects to the host of an http:// URL.
func Dial(t testing.TB, url string) *Conn {
	t.Helper()
	c, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	return &Conn{Conn: c, Reader: bufio.NewReader(c), t: t}
}

// Send writes text as it is.
func (c *Conn) Send(text string) *Conn {
	c.t.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		c.t.Fatal(err)
	}
	return c
}

// Reply reads the next reply.
func (c *Conn) Reply() Reply {
	c.t.Helper()
	resp, err := http.ReadResponse(c.Reader, nil)
	return read(c.t, resp, err)
}

// Contains fails the test unless text has each of the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.3000s", part, text)
		}
	}
}

// Lacks fails the test if text has any of the parts.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("found %q in:\n%.3000s", part, text)
		}
	}
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
