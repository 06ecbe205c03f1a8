package aigent

import (
	"net/http"
	"testing"
	"time"

	"sidesign/internal/chain"
)

func TestAWaitIsAlsoReadFromTheBody(t *testing.T) {
	const date = "Wed, 02 Jan 2030 23:00:00 GMT"
	for _, c := range []struct {
		header, body string
		want         time.Duration
	}{
		{"", `{}`, 0},
		{"7", `{"retry_after":5}`, 7 * time.Second},
		{"", `{"retry_after":5}`, 5 * time.Second},
		{"", `{"retry_after":"5"}`, 5 * time.Second},
		{"", `{"retry_after":0.5}`, 500 * time.Millisecond},
		{"", `{"retry_after":"00:00 UTC"}`, time.Hour},
		{"", `{"retry_after":null}`, 0},
	} {
		header := http.Header{"Date": {date}, "Retry-After": {c.header}}
		if got := retryAfter(&chain.Reply{Response: &http.Response{Header: header}, Content: []byte(c.body)}); got != c.want {
			t.Errorf("Retry-After %q with %s: got %s, want %s", c.header, c.body, got, c.want)
		}
	}
}
