package wrapper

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

	"sidesign/internal/guard/mask"
	"sidesign/internal/guard/rules"
	"sidesign/internal/mcp"
	"sidesign/internal/text/rawjson"
)

const (
	methodCall = "tools/call"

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

	call rules.ToolCall // if the method is methodCall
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
	method := rawjson.FieldOf(data, "method")
	if method.Value == nil && !method.InDoubt { // It is a reply, whose id is the server's.
		return m, nil
	}
	id, params := rawjson.FieldOf(data, "id"), rawjson.FieldOf(data, "params")
	m = message{id: id.Value, method: rawjson.Unquote(method.Value), params: params.Value}
	switch {
	case method.InDoubt || method.Value[0] != '"' || m.method != methodCall && lettersOf(m.method) == "toolscall":
		return m, errors.New("the method must be one string, spelled exactly")
	case m.method != methodCall:
		return m, nil
	case id.InDoubt || params.InDoubt:
		return m, errInDoubt
	case len(m.id) > maxID:
		return message{}, errors.New("a tool call's id may have up to 4 KiB")
	}
	m.call, err = parseToolCall(m.params)
	return m, err
}

var errInDoubt = errors.New("a tool call must give each field once, spelled exactly")

func parseToolCall(params []byte) (rules.ToolCall, error) {
	name, arguments := rawjson.FieldOf(params, "name"), rawjson.FieldOf(params, "arguments")
	responses := rawjson.FieldOf(params, rules.ResponsesField)
	call := rules.ToolCall{Tool: rawjson.Unquote(name.Value), Arguments: []byte("{}"), IsOwnName: true}
	switch {
	case name.InDoubt || arguments.InDoubt || responses.InDoubt:
		return rules.ToolCall{}, errInDoubt
	case call.Tool == "" || len(call.Tool) > rules.MaxToolName || !mask.IsPlainText(call.Tool, ""):
		return rules.ToolCall{}, errors.New("a tool call needs params with a name, of up to 1 KiB")
	}
	if arguments.IsSet() {
		call.Arguments = arguments.Value
	}
	if responses.IsSet() && !rawjson.IsEmptyObject(responses.Value) {
		call.Responses = responses.Value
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
	if rawjson.FieldOf(m.params, "task").IsSet() { // The client wants a task or an error, and drops any other result.
		const internalError = -32603
		return mcp.Error(m.id, internalError, text)
	}
	const result = `{"resultType":"complete","content":[{"type":"text","text":%s}],"isError":true}`
	return mcp.Result(m.id, fmt.Appendf(nil, result, rawjson.Quote(text)))
}
