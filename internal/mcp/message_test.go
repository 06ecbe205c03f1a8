package mcp

import "testing"

func TestAnErrorLeavesOutAnIDThatIsNotKnown(t *testing.T) {
	for _, c := range []struct {
		id   []byte
		want string
	}{{nil, ""}, {[]byte("null"), ""}, {[]byte("0"), `"id":0,`}, {[]byte(`"null"`), `"id":"null",`}} {
		want := `{"jsonrpc":"2.0",` + c.want + `"error":{"code":-32600,"message":"no"}}`
		if got := string(Error(c.id, -32600, "no")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
