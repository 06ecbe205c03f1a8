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

// Rules say what is done with which calls. They are read in load.go and chosen in choose.go. A rule fits
// a call by the tool's name (names.go), by its arguments (match.go) and by the commands in them (commands.go).
type Rules []*Rule

// A Rule is one [[rule]] of a file.
type Rule struct {
	Tools    []string          `toml:"tools"` // if none, every host's shell tools
	Commands []string          `toml:"commands"`
	Match    map[string]string `toml:"match"`
	Clients  []string          `toml:"clients"`

	Action   Action `toml:"action"` // never empty once it is loaded
	Message  string `toml:"message"`
	Override bool   `toml:"override"`

	Domain      string         `toml:"domain"`
	Task        string         `toml:"task"`
	As          string         `toml:"as"`
	Private     []string       `toml:"private"`
	Facts       map[string]any `toml:"facts"` // whatever TOML can say
	Unavailable string         `toml:"unavailable"`
	Teach       bool           `toml:"teach"`

	// File and Line say where the rule stands.
	File string `toml:"-"`
	Line int    `toml:"-"`

	// Each of these is compiled when a call first needs it, since a hook loads all rules to decide one call.
	tools []func(name string) bool
	match map[string]func() *regexp.Regexp
	facts func() rawjson.Object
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

	MayBeWithheld bool // a relay may have masked private values, which could then be anything
}

// Where returns the rule's place, as FILE:LINE.
func (r *Rule) Where() string { return fmt.Sprintf("%s:%d", r.File, r.Line) }

// A Choice is a call with the rule that decides it.
type Choice struct {
	*Rule
	ToolCall
	Why string // says why the rule fits, and quotes nothing of the arguments

	name    string   // the tool's, without a host's prefix
	private []string // the pointers of every rule that fits a part of the call
}

// Call returns what is checked.
func (c *Choice) Call() mask.Call {
	call := mask.Call{
		Domain: c.Domain, Tool: cmp.Or(c.As, c.name), Task: c.Task,
		Arguments: c.Arguments, Facts: c.facts(), Private: c.private, Teach: c.Teach,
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

// Preview says which rule fits, and what would leave for the call, or why nothing would.
func (c *Choice) Preview(s *screen.Screen) string {
	heading := fmt.Sprintf("The rule on line %d of %s fits. ", c.Line, c.File)
	switch c.Action {
	case Run:
		return heading + "The call would run, and nothing of it would leave."
	case Ask:
		return heading + "The call would wait for a person, or be blocked where none can be asked. Nothing would leave."
	case Block:
		return heading + "The call would be blocked, and nothing would leave."
	case Check, Observe:
	}
	fitted, err := mask.Apply(s, c.Call())
	switch {
	case err != nil && c.Action == Observe:
		return heading + "The call would run unjudged, and nothing would leave: " + err.Error()
	case err != nil:
		return heading + "The call would be blocked, and nothing would leave: " + err.Error()
	}
	return heading + "This would leave:\n" + string(fitted.Calibration())
}
