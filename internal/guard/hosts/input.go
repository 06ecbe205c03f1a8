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
	return Input{
		Call:      rules.ToolCall{Tool: tool, Arguments: asObject(input.Value), Host: string(h)},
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
