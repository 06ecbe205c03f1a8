package rules

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"sidesign/internal/fleet/clients"
)

// A Test is one [[test]] of a file: a call, and the action that the rules must take on it.
type Test struct {
	Command   string         `toml:"command"`
	Tool      string         `toml:"tool"`
	Arguments map[string]any `toml:"arguments"` // whatever TOML can say
	Client    string         `toml:"client"`
	Expect    Action         `toml:"expect"`

	Line int `toml:"-"`
}

// validate checks a test. With an error it returns the key that is at fault.
func (t *Test) validate() (key string, err error) {
	_, argumentsErr := json.Marshal(t.Arguments)
	switch {
	case t.Command == "" && t.Tool == "":
		return "", errors.New("a test needs a command, or a tool with its arguments")
	case t.Command != "" && t.Arguments != nil:
		return "arguments", errors.New("a test has a command or arguments, and not both; put the command among the arguments")
	case argumentsErr != nil:
		return "arguments", errors.New("an argument must be a value that JSON can hold")
	case t.Client != "" && clients.CheckName(t.Client) != nil:
		return "client", clients.CheckName(t.Client)
	case t.Expect.strictness() < 0:
		return "expect", errors.New("expect must be " + actionNames + `; a call that no rule fits counts as "run"`)
	}
	return "", nil
}

// Call returns the call that a valid test makes.
func (t *Test) Call() ToolCall {
	call := ToolCall{Tool: cmp.Or(t.Tool, "Bash"), Arguments: []byte("{}"), Client: t.Client}
	if t.Command != "" {
		call.Arguments = CommandArguments(t.Command)
	} else if t.Arguments != nil {
		call.Arguments, _ = json.Marshal(t.Arguments)
	}
	return call
}

// Run says how the rules fail the test, if they do.
func (t *Test) Run(rules Rules) error {
	subject := fmt.Sprintf("%q", cmp.Or(t.Command, t.Tool))
	switch choice := rules.For(t.Call()); {
	case choice == nil && t.Expect != Run:
		return fmt.Errorf("expected %s for %s, and no rule fits", t.Expect, subject)
	case choice != nil && choice.Action != t.Expect:
		return fmt.Errorf("expected %s for %s, and got %s from %s, since %s", t.Expect, subject, choice.Action, choice.Where(), choice.Why)
	}
	return nil
}
