package guard

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/guard/mask"
	"sidesign/internal/guard/rules"
	"sidesign/internal/text/rawjson"
)

// A Check is the body of a request to the check route.
type Check struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Private   []string        `json:"private,omitempty"`
	Oversized bool            `json:"oversized,omitempty"` // the arguments are too large to send, and are left out

	// These ask for a check of the caller's own, whatever the listener's rules are.
	Domain string `json:"domain,omitempty"`
	Task   string `json:"task_description,omitempty"`
	Teach  bool   `json:"teach,omitempty"`

	// These are what a hook or a wrapper knows beyond the call.
	Host      string          `json:"host,omitempty"`
	OwnName   bool            `json:"own_name,omitempty"`
	Responses json.RawMessage `json:"input_responses,omitempty"`
	CanAsk    bool            `json:"can_ask,omitempty"` // the caller can put a decision's Prompt to a person
}

// parseCheck refuses a field that it does not know, since a mistyped "private" would send what was meant to stay.
func parseCheck(req *chain.Request) (c Check, err error) {
	names := []string{
		"domain", "tool", "task_description", "arguments", "private", "teach",
		"oversized", "host", "own_name", "input_responses", "can_ask",
	}
	fields := req.Fields()
	if req.Method != http.MethodPost || fields == nil {
		return c, errors.New("POST one JSON object, with domain, tool, task_description and arguments")
	}
	for name := range fields.All() {
		if !slices.Contains(names, name) || fields.Count(name) > 1 {
			return c, errors.New("a field is unknown or repeated; the fields are " + strings.Join(names, ", "))
		}
	}
	if len(fields.Get("private")) > 4*mask.MaxPointerBytes { // Decoded, short strings take many times their size.
		return c, mask.ErrManyPointers
	}
	if json.Unmarshal(fields.JSON(), &c) != nil {
		return c, errors.New("domain, tool, task_description and host are strings, private is a list of strings, " +
			"and teach, oversized, own_name and can_ask are true or false")
	}
	if c.Oversized && (c.Arguments != nil || c.Responses != nil) {
		return c, errors.New("oversized stands for arguments that are too large to send; leave out one or the other")
	}
	if c.Oversized || string(c.Arguments) == "null" {
		c.Arguments = []byte("{}")
	}
	if string(c.Responses) == "null" {
		c.Responses = nil
	}
	return c, c.validate()
}

func (c Check) validate() error {
	switch {
	case c.Tool == "":
		return errors.New("tool is required")
	case len(c.Tool) > rules.MaxToolName:
		return fmt.Errorf("tool may have up to %d bytes", rules.MaxToolName)
	case c.Arguments == nil || c.Arguments[0] != '{':
		return errors.New("arguments must be a JSON object")
	}
	if c.Responses != nil && rawjson.Object(c.Arguments).Count(rules.ResponsesField) > 0 {
		return errors.New("input_responses would be judged as " + rules.ResponsesField + ", which the arguments have already")
	}
	if c.isOwn() {
		return c.ownCall().Validate()
	}
	return mask.CheckPointers(c.Private...)
}

// isOwn reports whether the caller asks for a check of its own.
func (c Check) isOwn() bool { return c.Domain != "" || c.Task != "" }

// ownCall returns the call as its caller would have it checked.
func (c Check) ownCall() mask.Call {
	call := mask.Call{Domain: c.Domain, Tool: c.Tool, Task: c.Task, Arguments: c.Arguments, Private: c.Private, Teach: c.Teach}
	if c.Responses != nil {
		call.Arguments = rawjson.Object(c.Arguments).With(rules.ResponsesField, c.Responses).JSON()
	}
	return call
}
