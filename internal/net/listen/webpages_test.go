package listen_test

import (
	"net/http"
	"testing"

	"sidesign/internal/net/listen"
)

func TestOnlyATopLevelGetIsAFollowedLink(t *testing.T) {
	for _, c := range []struct {
		method, mode, dest string
		want               bool
	}{
		{"GET", "navigate", "document", true},
		{"POST", "navigate", "document", false}, // a form
		{"GET", "navigate", "iframe", false},
		{"GET", "navigate", "object", false},
		{"GET", "no-cors", "image", false},
		{"GET", "cors", "empty", false},
		{"GET", "", "", false},
	} {
		r := &http.Request{Method: c.method, Header: http.Header{"Sec-Fetch-Mode": {c.mode}, "Sec-Fetch-Dest": {c.dest}}}
		if got := listen.IsFollowedLink(r); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
