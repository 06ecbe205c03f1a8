package screen

import (
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/text/rawjson"
)

// maxArguments is Achromat's limit for the arguments, as compact JSON.
const maxArguments = 16 << 10

// blankRecall puts null for each scalar in a recall's arguments. Achromat picks a
// lesson by their keys alone. All else keeps its bytes.
func blankRecall(req *chain.Request) *chain.Error {
	if req.Fields() == nil {
		return invalid("SIDESIGN_SCREEN is strict, and this recall's values cannot be left out, so nothing was sent",
			"send one JSON object, uncompressed and in UTF-8")
	}
	text := string(req.Body)
	body, copied := make([]byte, 0, len(text)), 0
	inside := strings.IndexByte(text, '{') + 1
	for start, end := rawjson.Next(text, inside); text[start] != '}'; start, end = rawjson.Next(text, end) {
		if text[start] == ',' {
			continue
		}
		name := rawjson.Decode(text[start:end])
		_, end = rawjson.Next(text, end) // the colon
		if start, end = rawjson.NextValue(text, end); name != "arguments" {
			continue
		}
		var size int
		if body, size = appendBlanked(append(body, text[copied:start]...), text[start:end]); size > maxArguments {
			refusal := invalid("with null for each value these arguments are over Achromat's 16 KiB, "+
				"so nothing was sent", "send fewer")
			refusal.Details[0].Path = name
			return refusal
		}
		copied = end
	}
	req.SetBody(append(body, text[copied:]...))
	return nil
}

// appendBlanked also returns the size as Achromat counts it, without needless escapes.
// It stops once that is over the limit.
func appendBlanked(body []byte, value string) (_ []byte, size int) {
	for start, end := rawjson.Next(value, 0); start < end && size <= maxArguments; start, end = rawjson.Next(value, end) {
		token := value[start:end]
		switch c := token[0]; {
		case c == '{' || c == '}' || c == '[' || c == ']' || c == ':' || c == ',':
			size++
		case rawjson.IsName(value, end):
			name := rawjson.Decode(token)
			size += len(`""`) + len(name) + strings.Count(name, `"`) + strings.Count(name, `\`)
		default:
			token = "null"
			size += len(token)
		}
		body = append(body, token...)
	}
	return body, size
}
