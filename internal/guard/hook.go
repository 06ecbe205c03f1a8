package guard

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"sidesign/internal/text/rawjson"
	"sidesign/internal/text/textfile"
)

// maxHookInput bounds what a host can hand a hook, which may include the whole of a file that is to be written.
const maxHookInput = 64 << 20

// ReadHookInput returns the call that a host gives its pre-tool hook. The arguments are always a JSON object.
func ReadHookInput(in io.Reader) (ToolCall, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxHookInput))
	if err != nil {
		return ToolCall{}, fmt.Errorf("cannot read standard input: %w", err)
	}
	if data = []byte(textfile.Text(data)); !json.Valid(data) {
		return ToolCall{}, errHookInput
	}
	name, input := fieldOf(data, "tool_name"), fieldOf(data, "tool_input")
	tool := rawjson.Unquote(name.value)
	if tool == "" || len(tool) > maxToolName || input.value == nil || name.inDoubt || input.inDoubt {
		return ToolCall{}, errHookInput
	}
	return ToolCall{Tool: tool, Arguments: asObject(input.value)}, nil
}

var errHookInput = errors.New("standard input must be one JSON object of up to 64 MiB, with one tool_name and one tool_input")

func asObject(input []byte) []byte {
	inner := strings.Trim(rawjson.Unquote(input), " \t\r\n\uFEFF")
	switch {
	case input[0] == '{':
		return input
	case strings.HasPrefix(inner, "{") && json.Valid([]byte(inner)): // Some hosts send it as a string.
		return []byte(inner)
	case string(input) == "null":
		return []byte("{}")
	}
	return rawjson.Object{}.With("input", input).JSON()
}
