package chain

import (
	"net/http"
	"testing"
	"time"
)

func TestAWaitIsReadInEveryFormByTheServicesClock(t *testing.T) {
	const date = "Wed, 02 Jan 2030 23:00:00 GMT"
	for _, c := range []struct {
		header, body string
		want         time.Duration
	}{
		{"", `{}`, 0},
		{"7", `{"retry_after":5}`, 7 * time.Second},
		{"-7", ``, 0},
		{"NaN", ``, 0},
		{"soon", ``, 0},
		{"99999999999999999999999", ``, 24 * time.Hour},
		{"Wed, 02 Jan 2030 23:01:30 GMT", ``, 90 * time.Second},
		{"Wednesday, 02-Jan-30 23:01:30 GMT", ``, 90 * time.Second},
		{"Wed, 02 Jan 2030 22:00:00 GMT", ``, 0},
		{"Thu, 02 Jan 2031 23:00:00 GMT", ``, 24 * time.Hour},
	} {
		reply := Reply{Response: &http.Response{Header: http.Header{"Date": {date}, "Retry-After": {c.header}}}, Content: []byte(c.body)}
		if got := reply.RetryAfter(); got != c.want {
			t.Errorf("Retry-After %q with %s: got %s, want %s", c.header, c.body, got, c.want)
		}
	}
}

func TestADateThatIsFarBehindDoesNotProlongAWait(t *testing.T) {
	now := time.Now().UTC()
	reply := Reply{Response: &http.Response{Header: http.Header{
		"Date": {now.AddDate(-1, 0, 0).Format(http.TimeFormat)}, "Retry-After": {now.Add(time.Hour).Format(http.TimeFormat)},
	}}}
	if got := reply.RetryAfter(); got > time.Hour || got < 50*time.Minute {
		t.Errorf("got %s, want about an hour", got)
	}
}
