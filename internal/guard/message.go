package guard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"sidesign/internal/mcp"
	"sidesign/internal/text/rawjson"
)

const (
	methodCall     = "tools/call"
	fieldResponses = "inputResponses"

	// maxID bounds a call's id, and how far into a broken line an id is looked for.
	maxID = 4 << 10
)

// A message is what the wrapper needs to know of a line from the client. Its bytes are the line's
// own, and nothing is kept for each member or item, of which a line may have millions.
type message struct {
	id     []byte // nil for a notification, and for a batch
	method string
	params []byte
	batch  []byte

	call ToolCall // if the method is methodCall
}

// A field is one member of a JSON object.
type field struct {
	value   []byte // the last of that exact name, or nil
	inDoubt bool   // it is repeated or has another case, so parsers differ on it
}

// fieldOf returns a member of a valid JSON object.
func fieldOf(object []byte, name string) (f field) {
	for key, value := range rawjson.Members(object) {
		if strings.EqualFold(key, name) {
			f.inDoubt = f.inDoubt || f.value != nil || key != name
		}
		if key == name {
			f.value = value
		}
	}
	return f
}

func (f field) isSet() bool { return f.value != nil && string(f.value) != "null" }

// isEmpty reports whether a JSON value is an object with no members.
func isEmpty(value []byte) bool {
	return value[0] == '{' && len(bytes.TrimSpace(value[1:])) == len("}")
}

var errNoObject = errors.New("a line must be one JSON object, or a batch")

// parseLine reads a line, or says why a server might find a call in it that we do not. Even then it gives any id.
func parseLine(line []byte) (m message, err error) {
	switch line = bytes.TrimPrefix(bytes.TrimSpace(line), []byte("\uFEFF")); {
	case len(line) == 0:
		return m, nil
	case !json.Valid(line):
		if start, _ := rawjson.ParseObject(line[:min(len(line), maxID)]); start.Get("method") != nil {
			m.id = start.Get("id")
		}
		err = errNoObject
	case line[0] == '[':
		m.batch = line
		err = m.checkBatch()
	default:
		m, err = parseMessage(line)
	}
	if bytes.IndexByte(line, '\r') >= 0 || !utf8.Valid(line) { // Some servers end a line at the first, and some skip bad bytes.
		err = errors.New("a line must be UTF-8, with no carriage return inside it")
	}
	return m, err
}

// items yields what can be read of each message in a batch.
func (m message) items() iter.Seq[message] {
	return func(yield func(message) bool) {
		for item := range rawjson.Items(m.batch) {
			if inner, _ := parseMessage(item); !yield(inner) {
				return
			}
		}
	}
}

func (m message) checkBatch() error {
	for item := range rawjson.Items(m.batch) {
		inner, err := parseMessage(item)
		if err != nil {
			return err
		}
		if inner.method == methodCall {
			return errors.New("a batch may not hold a tool call; send that on a line of its own")
		}
	}
	return nil
}

// parseMessage reads valid JSON.
func parseMessage(data []byte) (m message, err error) {
	if data[0] != '{' {
		return m, errNoObject
	}
	method := fieldOf(data, "method")
	if method.value == nil && !method.inDoubt { // It is a reply, whose id is the server's.
		return m, nil
	}
	id, params := fieldOf(data, "id"), fieldOf(data, "params")
	m = message{id: id.value, method: rawjson.Unquote(method.value), params: params.value}
	switch {
	case method.inDoubt || method.value[0] != '"' || m.method != methodCall && lettersOf(m.method) == "toolscall":
		return m, errors.New("the method must be one string, spelled exactly")
	case m.method != methodCall:
		return m, nil
	case id.inDoubt || params.inDoubt:
		return m, errInDoubt
	case len(m.id) > maxID:
		return message{}, errors.New("a tool call's id may have up to 4 KiB")
	}
	m.call, err = parseToolCall(m.params)
	return m, err
}

var errInDoubt = errors.New("a tool call must give each field once, spelled exactly")

func parseToolCall(params []byte) (ToolCall, error) {
	name, arguments, responses := fieldOf(params, "name"), fieldOf(params, "arguments"), fieldOf(params, fieldResponses)
	call := ToolCall{Tool: rawjson.Unquote(name.value), Arguments: []byte("{}"), isOwnName: true}
	switch {
	case name.inDoubt || arguments.inDoubt || responses.inDoubt:
		return ToolCall{}, errInDoubt
	case call.Tool == "" || len(call.Tool) > maxToolName || !isPlainText(call.Tool, ""):
		return ToolCall{}, errors.New("a tool call needs params with a name, of up to 1 KiB")
	}
	if arguments.isSet() {
		call.Arguments = arguments.value
	}
	if responses.isSet() && !isEmpty(responses.value) {
		call.responses = responses.value
	}
	return call, nil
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
	for inner := range m.items() {
		if inner.id != nil {
			answers = append(answers, mcp.Error(inner.id, invalidRequest, text))
		}
		if len(answers) == mcp.MaxBatch {
			break
		}
	}
	if answers != nil {
		return rawjson.Array(answers)
	}
	return mcp.Error(m.id, invalidRequest, text)
}

// stopped returns the answer to a call that has not run. A result has no
// structured content, which a client would hold to the tool's schema.
func (m message) stopped(text string) []byte {
	if fieldOf(m.params, "task").isSet() { // The client wants a task or an error, and drops any other result.
		const internalError = -32603
		return mcp.Error(m.id, internalError, text)
	}
	const result = `{"resultType":"complete","content":[{"type":"text","text":%s}],"isError":true}`
	return mcp.Result(m.id, fmt.Appendf(nil, result, rawjson.Quote(text)))
}
