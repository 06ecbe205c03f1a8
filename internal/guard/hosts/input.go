package hosts

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sidesign/internal/guard/rules"
	"sidesign/internal/text/rawjson"
)

// maxHookInput bounds what a host can hand a hook, which may include the whole of a file that is to be written.
const maxHookInput = 64 << 20

var errHookInput = errors.New("standard input must be one JSON object of up to 64 MiB, with one tool_name and one tool_input")

var errBrokenArguments = errors.New("the call's arguments are broken JSON, in which private values cannot be found; " +
	"make the call again with one valid JSON object")

// An Input is what a host gives its pre-tool hook.
type Input struct {
	Call      rules.ToolCall // its arguments are always a JSON object
	Directory string         // where the agent works, if the host says
	CanAsk    bool           // after [Host.Ask], the call waits for a person
}

// modesThatWait returns Claude Code's permission modes in which e2e/hosts shows that a call waits for the person's answer.
func modesThatWait() []string {
	return []string{"default", "acceptEdits", "plan", "dontAsk", "bypassPermissions", "auto"}
}

// Read reads one JSON value, and does not wait for the end of in, which some hosts leave open.
// It takes every host's form, since hosts load each other's settings.
func (h Host) Read(in io.Reader) (Input, error) {
	decoder := json.NewDecoder(transform.NewReader(io.LimitReader(in, maxHookInput), unicode.BOMOverride(transform.Nop)))
	var data json.RawMessage
	if decoder.Decode(&data) != nil {
		return Input{}, errHookInput
	}
	if rest, _ := io.ReadAll(decoder.Buffered()); len(bytes.TrimSpace(rest)) > 0 {
		return Input{}, errHookInput
	}
	name, input := rawjson.FieldOf(data, "tool_name"), rawjson.FieldOf(data, "tool_input")
	if name.Value == nil && !name.InDoubt { // Copilot's own form
		name, input = rawjson.FieldOf(data, "toolName"), rawjson.FieldOf(data, "toolArgs")
	}
	tool := rawjson.Unquote(name.Value)
	if tool == "" || len(tool) > rules.MaxToolName || input.Value == nil || name.InDoubt || input.InDoubt {
		return Input{}, errHookInput
	}
	arguments, err := asObject(input.Value)
	if err != nil {
		return Input{}, err
	}
	return Input{
		Call:      rules.ToolCall{Tool: tool, Arguments: arguments, Host: string(h)},
		Directory: text(data, "cwd"),
		CanAsk:    h == Claude && isFromClaudeCode(data) && slices.Contains(modesThatWait(), text(data, "permission_mode")),
	}, nil
}

// isFromClaudeCode tells Claude Code from the hosts that copy its form and ignore an ask.
// Only it keeps the conversation in projects/PROJECT/SESSION.jsonl.
func isFromClaudeCode(data []byte) bool {
	transcript := strings.FieldsFunc(text(data, "transcript_path"), func(r rune) bool { return r == '/' || r == '\\' })
	n := len(transcript)
	return text(data, "hook_event_name") == "PreToolUse" && text(data, "tool_use_id") != "" &&
		n >= 3 && transcript[n-3] == "projects" && transcript[n-1] == text(data, "session_id")+".jsonl"
}

// text returns an object's member if it is one string, or "".
func text(object []byte, name string) string {
	if field := rawjson.FieldOf(object, name); !field.InDoubt {
		return rawjson.Unquote(field.Value)
	}
	return ""
}

// asObject returns a call's arguments as an object. Some hosts send them as a string of JSON, and some tools take plain text.
// What is meant as JSON must not pass for text, since a private pointer does not reach into a string.
func asObject(input []byte) ([]byte, error) {
	inner := strings.Trim(rawjson.Unquote(input), " \t\r\n\uFEFF")
	switch {
	case input[0] == '{':
		return input, nil
	case string(input) == "null":
		return []byte("{}"), nil
	case !opensObject(inner):
		return rawjson.Object{}.With("input", input).JSON(), nil
	case !json.Valid([]byte(inner)):
		return nil, errBrokenArguments
	}
	return asObject([]byte(inner))
}

// opensObject reports whether text starts with an object, even one that is in a list, in quotes or in a code fence.
func opensObject(text string) bool {
	return strings.HasPrefix(strings.TrimLeft(strings.TrimPrefix(text, "```json"), "[\"'`\\ \t\r\n"), "{")
}
