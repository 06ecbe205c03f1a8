package aigent

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/mcp"
	"sidesign/internal/text/rawjson"
)

// The service's parser is not known. This file finds the requests that some
// parser would read as another call than we do, since the service could then
// hand the agent a new key, or be handed ours by mistake.

// getKeyInText matches the tool's name, or an escape that could stand for one of its characters.
var getKeyInText = regexp.MustCompile(`(?i)get\\?_key|\\(u00|x)[4-7]`)

// mayNameGetKey is for text that we cannot parse. It drops the zeros of UTF-16 and UTF-32.
func mayNameGetKey(text []byte) bool {
	return getKeyInText.Match(bytes.ReplaceAll(text, []byte{0}, nil))
}

func errMayBeGetKey() error {
	return chain.BadRequest("the request could be read as a call of get_key, but is not written as one",
		"send one valid JSON text in UTF-8, spell each name exactly, and make Mcp-Name agree with it")
}

// isAmbiguous reports whether message has keys twice, so that parsers differ on the call in it.
func isAmbiguous(message rawjson.Object) bool {
	methods := message.Readings("method")
	if !slices.ContainsFunc(methods, func(m []byte) bool { return resembles(m, methodCall) }) {
		return false
	}
	params := message.Object("params")
	return len(methods) > 1 || len(message.Readings("params")) > 1 || len(params.Readings("name")) > 1 ||
		params.Text("name") == toolNextLesson && len(params.Readings("arguments")) > 1
}

// resemblesGetKey reports whether a parser that ignores case, spaces or types
// could find a call of get_key in m.
func resemblesGetKey(m mcp.Message) bool {
	if m.Fields == nil {
		return mayNameGetKey(m.Raw)
	}
	isGetKey := func(name []byte) bool { return resembles(name, toolGetKey) }
	callsGetKey := func(raw []byte) bool {
		if params, ok := rawjson.ParseObject(raw); ok {
			return slices.ContainsFunc(params.Readings("name"), isGetKey)
		}
		return mayNameGetKey(raw)
	}
	return slices.ContainsFunc(m.Fields.Readings("method"), func(method []byte) bool {
		return isGetKey(method) || resembles(method, methodCall) && slices.ContainsFunc(m.Fields.Readings("params"), callsGetKey)
	})
}

// resembles reports whether a JSON value could be taken for name. JavaScript
// takes a list of one string for that string.
func resembles(value []byte, name string) bool {
	return strings.EqualFold(strings.TrimSpace(rawjson.Unquote(bytes.Trim(value, "[] \t\r\n"))), name)
}
