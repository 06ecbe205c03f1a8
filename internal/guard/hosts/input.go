// Package hosts knows the coding agents that can run sidesign as a hook.
package hosts

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"sidesign/internal/guard/rules"
	"sidesign/internal/text/rawjson"
	"sidesign/internal/text/textfile"
)

// maxHookInput bounds what a host can hand a hook, which may include the whole of a file that is to be written.
const maxHookInput = 64 << 20

// ReadInput returns the call that a host gives its pre-tool hook. The arguments are always a JSON object.
func ReadInput(in io.Reader) (rules.ToolCall, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxHookInput))
	if err != nil {
		return rules.ToolCall{}, fmt.Errorf("cannot read standard input: %w", err)
	}
	if data = []byte(textfile.Text(data)); !json.Valid(data) {
		return rules.ToolCall{}, errHookInput
	}
	name, input := rawjson.FieldOf(data, "tool_name"), rawjson.FieldOf(data, "tool_input")
	tool := rawjson.Unquote(name.Value)
	if tool == "" || len(tool) > rules.MaxToolName || input.Value == nil || name.InDoubt || input.InDoubt {
		return rules.ToolCall{}, errHookInput
	}
	return rules.ToolCall{Tool: tool, Arguments: asObject(input.Value)}, nil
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
