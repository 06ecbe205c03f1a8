package redact

import (
	"bytes"
	"net/url"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/net/target"
	"sidesign/internal/text/rawjson"
)

// Token puts the placeholder where req has its caller's token: in the path, the
// query, a header or the body. A token that could be a word is replaced only
// where it is a whole value.
func Token(req *chain.Request) {
	token := req.Principal.Token
	if token == "" {
		return
	}
	var forms []form
	if len(token) >= wordLength {
		forms = formsOf(token)
	}
	within := func(text string) string { return string(replace([]byte(text), forms)) }
	hide := func(value string) string {
		if value == token {
			return Placeholder
		}
		return within(value)
	}

	pairs := strings.Split(within(req.URL.RawQuery), "&")
	for i, pair := range pairs {
		name, escaped, _ := strings.Cut(pair, "=")
		if value, _ := url.QueryUnescape(escaped); hide(value) != value {
			pairs[i] = name + "=" + url.QueryEscape(hide(value))
		}
	}
	req.URL = target.URL(within(target.Path(req.URL)), strings.Join(pairs, "&"))

	req.Header = req.Header.Clone() // Its values are still those of the agent's own request.
	for _, values := range req.Header {
		for i, value := range values {
			values[i] = hide(value)
		}
	}

	text := within(string(req.Body))
	body, copied := make([]byte, 0, len(text)), 0
	for start, end := rawjson.Next(text, 0); start < end; start, end = rawjson.Next(text, end) {
		if value := rawjson.Unquote([]byte(text[start:end])); hide(value) != value && !rawjson.IsName(text, end) {
			body, copied = append(append(body, text[copied:start]...), rawjson.Quote(hide(value))...), end
		}
	}
	if body = append(body, text[copied:]...); !bytes.Equal(body, req.Body) {
		req.SetBody(body)
	}
}
