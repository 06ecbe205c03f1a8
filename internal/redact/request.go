package redact

import (
	"net/url"
	"regexp"
	"strings"

	"sidesign/internal/mcp"
	"sidesign/internal/service"
	"sidesign/internal/target"
)

// jsonString matches a JSON string, with the colon that makes it a member's name.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?:\s*:)?`)

// Token puts the placeholder where req has its caller's token: in the path, the
// query, a header or the body. A token that could be a word is replaced only
// where it is a whole value.
func Token(req *service.Request) {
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

	body := jsonString.ReplaceAllStringFunc(within(string(req.Body)), func(quoted string) string {
		if value := mcp.Unquote([]byte(quoted)); hide(value) != value { // A name, with its colon, is no string.
			return string(mcp.Quote(hide(value)))
		}
		return quoted
	})
	if body != string(req.Body) {
		req.SetBody([]byte(body))
	}
}
