package guard

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sidesign/internal/rawjson"
	"sidesign/internal/textfile"
)

// maxHookInput bounds what a host can hand a hook, which may include the whole of a file that is to be written.
const maxHookInput = 64 << 20

// ReadHookInput returns the call that a host gives its pre-tool hook. The arguments are always a JSON object.
func ReadHookInput(in io.Reader) (tool string, arguments []byte, err error) {
	data, err := io.ReadAll(io.LimitReader(in, maxHookInput))
	if err != nil {
		return "", nil, fmt.Errorf("cannot read standard input: %w", err)
	}
	fields, ok := rawjson.ParseObject([]byte(textfile.Text(data)))
	if !ok || fields.Text("tool_name") == "" || fields.Get("tool_input") == nil || inDoubt(fields, "tool_name", "tool_input") {
		return "", nil, errors.New("standard input must be one JSON object of up to 64 MiB, with one tool_name and one tool_input")
	}
	input := fields.Get("tool_input")
	if _, isObject := rawjson.ParseObject([]byte(rawjson.Unquote(input))); isObject { // Some hosts send it as a string.
		input = []byte(strings.TrimLeft(rawjson.Unquote(input), " \t\r\n\uFEFF"))
	}
	switch {
	case string(input) == "null":
		input = []byte("{}")
	case input[0] != '{':
		input = rawjson.Object{}.With("input", input).JSON()
	}
	return fields.Text("tool_name"), input, nil
}

// inDoubt reports whether one of the names is repeated or has another case, so that parsers differ on it.
func inDoubt(fields rawjson.Object, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return fields.Count(name) > 1 || fields.Count(name) == 1 && fields.Get(name) == nil
	})
}
