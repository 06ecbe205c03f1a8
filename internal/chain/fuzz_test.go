package chain_test

import (
	"net/http"
	"regexp"
	"testing"
	"time"

	"sidesign/internal/chain"
)

// The grammar of W3C Trace Context, written another way.
var traceparent = regexp.MustCompile(`(?s)^([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(-.*)?$`)

func FuzzTraceID(f *testing.F) {
	f.Add("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")
	f.Add("01-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01-more")
	f.Add("00-00000000000000000000000000000000-00f067aa0ba902b7-01")
	f.Fuzz(func(t *testing.T, header string) {
		want := ""
		if m := traceparent.FindStringSubmatch(header); m != nil && m[1] != "ff" && (m[1] != "00" || m[4] == "") &&
			m[2] != "00000000000000000000000000000000" && m[3] != "0000000000000000" {
			want = m[2]
		}
		if got := chain.TraceID(header); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func FuzzAReplyGivesABoundedWaitAndAPlainCode(f *testing.F) {
	f.Add("120", "", []byte(`{"code":"RATE_LIMITED"}`))
	f.Add("Sat, 26 Dec 2026 10:00:05 GMT", "Sat, 26 Dec 2026 10:00:00 GMT", []byte(`{"code":"A\nB"}`))
	f.Add("", "Mon, 01 Jan 0001 00:00:00 GMT", []byte(`{"retry_after":"00:00 UTC"}`))
	f.Add("", "", []byte(`{"retry_after":1e999}`))
	plain := regexp.MustCompile(`^[A-Z0-9_]{0,48}$`)
	f.Fuzz(func(t *testing.T, retryAfter, date string, content []byte) {
		reply := &chain.Reply{Response: &http.Response{Header: http.Header{"Retry-After": {retryAfter}, "Date": {date}}}, Content: content}
		if wait := reply.RetryAfter(); wait < 0 || wait > 24*time.Hour {
			t.Errorf("the wait is %s", wait)
		}
		if code := chain.CodeIn(content); !plain.MatchString(code) {
			t.Errorf("the code is %q", code)
		}
	})
}
