package aigent

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/screen/redact"
	"sidesign/internal/text/rawjson"
	"sidesign/internal/text/textfile"
)

const placeholderNote = "A placeholder: sidesign holds the real key, and puts it in this one's place."

var errAnotherSidesign = errors.New("another sidesign answers in the service's place, and it gives out no real key; " +
	"nothing was changed. Point SIDESIGN_AIGENT_URL and any HTTPS_PROXY past it, or run this command where that sidesign " +
	"keeps its keys")

// placeholderReply answers an agent that asks for a key. A client of a shared
// signer gets its own token, because it will present this "key" as its bearer.
func placeholderReply(caller chain.Principal) []byte {
	return fmt.Appendf(nil, `{"key":%s,"note":%s}`,
		rawjson.Quote(cmp.Or(caller.Token, redact.Placeholder)), rawjson.Quote(placeholderNote))
}

// isPlaceholderReply recognises a [placeholderReply] that has lost its headers.
func isPlaceholderReply(reply []byte) bool {
	fields, _ := rawjson.ParseObject(reply)
	return fields.Text("key") == redact.Placeholder || fields.Text("note") == placeholderNote
}

// keyIn finds the key in a reply to POST /v0/key. The service does not document
// the field, so the usual names are tried in turn.
func keyIn(reply []byte) *Key {
	fields, _ := rawjson.ParseObject([]byte(textfile.Text(reply)))
	for _, name := range []string{"key", "api_key", "bearer_key", "token", "access_token"} {
		if value := fields.Text(name); value != "" {
			key, _ := parseKey([]byte(value))
			return key
		}
	}
	return nil
}

// holdsNoKey reports whether a reply is not worth keeping: it is blank, a
// placeholder, or a web page such as a gateway shows during maintenance.
func holdsNoKey(reply []byte) bool {
	text := strings.ToLower(strings.TrimSpace(textfile.Text(reply)))
	isPage := strings.HasPrefix(text, "<") &&
		(strings.Contains(text, "<html") || strings.HasPrefix(http.DetectContentType([]byte(text)), "text/html"))
	return text == "" || isPage || isPlaceholderReply(reply)
}

func mayHoldKey(resp *chain.Reply) bool {
	reply, code := resp.Content, resp.Code
	fields, _ := rawjson.ParseObject(reply)
	// A 200 can be a refusal. An unknown code alone does not make it one.
	refused := keyIn(reply) == nil && (code == codeRateLimited || code != "" && fields.Text("error") != "")
	return resp.StatusCode/100 == 2 && !holdsNoKey(reply) && !refused
}
