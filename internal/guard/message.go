package guard

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"sidesign/internal/mcp"
	"sidesign/internal/rawjson"
)

const methodCall = "tools/call"

// A message is what the wrapper needs to know of a line from the client.
type message struct {
	id     []byte // nil for a notification, and for a batch
	method string
	params rawjson.Object
	batch  []message
}

// parseLine reads a line, or says why a server might find a call in it that we do not. Even then it gives any id.
func parseLine(line []byte) (message, error) {
	line = bytes.TrimSpace(line)
	if len(line) == 0 {
		return message{}, nil
	}
	items, isBatch := rawjson.ParseArray(line)
	var m message
	var err error
	if !isBatch {
		m, err = parseMessage(line)
	}
	for _, item := range items {
		inner, innerErr := parseMessage(item)
		if innerErr == nil && inner.method == methodCall {
			innerErr = errors.New("a batch may not hold a tool call; send that on a line of its own")
		}
		m.batch, err = append(m.batch, inner), cmp.Or(err, innerErr)
	}
	if bytes.IndexByte(line, '\r') >= 0 || !utf8.Valid(line) { // Some servers end a line at the first, and some skip bad bytes.
		err = errors.New("a line must be UTF-8, with no carriage return inside it")
	}
	return m, err
}

func parseMessage(data []byte) (message, error) {
	fields, ok := rawjson.ParseObject(data)
	m := message{id: fields.Get("id"), method: fields.Text("method"), params: fields.Object("params")}
	method := fields.Get("method")
	if method == nil { // It is a reply, whose id is the server's.
		m.id = nil
	}
	switch {
	case !ok:
		return m, errors.New("a line must be one JSON object, or a batch")
	case inDoubt(fields, "method") || method != nil && method[0] != '"' || m.method != methodCall && lettersOf(m.method) == "toolscall":
		return m, errors.New("the method must be one string, spelled exactly")
	case m.method != methodCall:
		return m, nil
	case inDoubt(fields, "id", "params") || inDoubt(m.params, "name", "arguments"):
		return m, errors.New("a tool call must give each field once, in lower case")
	}
	if name := m.params.Text("name"); name == "" || !isPlainText(name, "") {
		return m, errors.New("a tool call needs params with a name")
	}
	return m, nil
}

func (m message) arguments() []byte {
	if arguments := m.params.Get("arguments"); arguments != nil && string(arguments) != "null" {
		return arguments
	}
	return []byte("{}")
}

func lettersOf(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, text)
}

// keyOf returns the same text for each spelling of an id. Some clients cancel the id 1 as "1".
func keyOf(id []byte) string {
	if n, err := strconv.ParseFloat(string(id), 64); err == nil && math.Abs(n) < 1<<53 {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	return cmp.Or(rawjson.Unquote(id), string(id))
}

// refusal returns the answer to a line that is not passed on.
func (m message) refusal(why error) []byte {
	const invalidRequest = -32600
	text := "sidesign's guard has not passed this on: " + why.Error()
	var answers [][]byte
	for _, inner := range m.batch {
		if inner.id != nil && len(answers) < mcp.MaxBatch {
			answers = append(answers, mcp.Error(inner.id, invalidRequest, text))
		}
	}
	if answers != nil {
		return rawjson.Array(answers)
	}
	return mcp.Error(m.id, invalidRequest, text)
}

// stopped returns the result of a call that has not run. It has no structured content, which a client would hold to the tool's schema.
func (m message) stopped(text string) []byte {
	return mcp.Result(m.id, fmt.Appendf(nil, `{"resultType":"complete","content":[{"type":"text","text":%s}],"isError":true}`, rawjson.Quote(text)))
}
