// Package rules reads rules files, and chooses the rule that decides a tool call.
package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"sidesign/internal/guard/mask"
	"sidesign/internal/screen"
	"sidesign/internal/text/rawjson"
)

// Rules say which calls are checked, and as what. They are read in load.go. A rule
// fits a call by the tool's name (names.go) and by its arguments (match.go).
type Rules []*Rule

// A Rule is one [[rule]] of a file.
type Rule struct {
	Tools       []string          `toml:"tools"`
	Match       map[string]string `toml:"match"`
	Domain      string            `toml:"domain"`
	Task        string            `toml:"task"`
	As          string            `toml:"as"`
	Private     []string          `toml:"private"`
	Facts       map[string]any    `toml:"facts"` // whatever TOML can say
	Unavailable string            `toml:"unavailable"`
	Teach       bool              `toml:"teach"`
	Commands    []string          `toml:"commands"`
	Action      Action            `toml:"action"`
	Message     string            `toml:"message"`
	Override    bool              `toml:"override"`
	Clients     []string          `toml:"clients"`

	// File and Line say where the rule stands.
	File string `toml:"-"`
	Line int    `toml:"-"`

	tools []*regexp.Regexp
	match map[string]*regexp.Regexp
	facts rawjson.Object
}

// ResponsesField is where an MCP retry has the further input that its server asked for.
const ResponsesField = "inputResponses"

// A ToolCall is what an agent asks to run.
type ToolCall struct {
	Tool      string
	Arguments []byte // JSON

	Responses []byte // the inputResponses of an MCP retry, if any
	IsOwnName bool   // Tool is as its server spells it, so no prefix is guessed at
	Client    string // on a signer, who asks
	Host      string // the hook's --host, if any
}

// Where returns the rule's place, as FILE:LINE.
func (r *Rule) Where() string { return fmt.Sprintf("%s:%d", r.File, r.Line) }

// A Choice is a call with the rule that decides it.
type Choice struct {
	*Rule
	ToolCall
	Why  string // says why the rule fits, and quotes nothing of the arguments
	name string // the tool's, without a host's prefix
}

// For returns the first rule that fits a call, or nil. All rules are tried on each reading of the tool's name in turn.
func (rules Rules) For(call ToolCall) *Choice {
	var named []*Choice // the rules that name the tool, and do not match its arguments
	for _, name := range readingsOf(call.Tool, !call.IsOwnName) {
		for _, r := range rules {
			if !r.names(name) || slices.ContainsFunc(named, func(c *Choice) bool { return c.Rule == r }) {
				continue
			}
			choice := &Choice{Rule: r, ToolCall: call, name: r.policyName(name)}
			if r.matches(call.Arguments) {
				return choice
			}
			named = append(named, choice)
		}
	}
	if call.Responses != nil && named != nil { // Only the server knows which argument a response stands for.
		return named[0]
	}
	return nil
}

// Call returns what is checked.
func (c *Choice) Call() mask.Call {
	call := mask.Call{
		Domain: c.Domain, Tool: cmp.Or(c.As, c.name), Task: c.Task,
		Arguments: c.Arguments, Facts: c.facts, Private: c.Private, Teach: c.Teach,
	}
	if c.Responses != nil {
		call.Arguments = withMember(c.Arguments, ResponsesField, c.Responses)
	}
	return call
}

// withMember adds a member to a JSON object. It replaces no namesake, since the server reads both.
func withMember(object []byte, name string, value []byte) []byte {
	var comma []byte
	if !rawjson.IsEmptyObject(object) {
		comma = []byte(",")
	}
	return slices.Concat(object[:len(object)-len("}")], comma, rawjson.Quote(name), []byte(":"), value, []byte("}"))
}

// RunsInOutage reports whether the rule lets a call run when Achromat cannot answer.
func (r *Rule) RunsInOutage() bool { return r.Unavailable == "allow" }

// Preview says what would leave for the call, or why nothing would.
func (c *Choice) Preview(s *screen.Screen) string {
	heading := fmt.Sprintf("The rule on line %d of %s fits. ", c.Line, c.File)
	fitted, err := mask.Apply(s, c.Call())
	if err != nil {
		return heading + "The call would be blocked, and nothing would leave: " + err.Error()
	}
	return heading + "This would leave:\n" + string(fitted.Calibration())
}
