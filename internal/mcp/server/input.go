package server

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/text/rawjson"
)

// maxInput is the services' own limit on a body.
const maxInput = 64 << 10

// A schema is as much of JSON Schema as a tool's input needs.
type schema struct {
	Type        string            `json:"type"`
	Description string            `json:"description,omitempty"`
	Properties  map[string]schema `json:"properties,omitempty"`
	Required    []string          `json:"required,omitempty"`
}

// schemaOf keeps to what Gemini accepts, which is neither additionalProperties nor an object with no
// properties. So an object of any shape is asked for as a string, and is taken either way.
func schemaOf(tool chain.Tool) schema {
	input := schema{Type: "object", Properties: map[string]schema{}}
	for _, p := range tool.Parameters {
		input.Properties[p.Name] = schema{Type: "string", Description: p.Description}
		if p.Required {
			input.Required = append(input.Required, p.Name)
		}
	}
	return input
}

// readInput holds an input to the tool's schema, since the service would charge for
// a refusal and name its own fields in it. Every value keeps its bytes.
func readInput(tool chain.Tool, raw json.RawMessage) (input rawjson.Object, refusal *chain.Error) {
	if len(raw) > maxInput {
		return nil, chain.TooLarge(maxInput)
	}
	var given map[string]json.RawMessage
	if len(raw) > 0 && json.Unmarshal(raw, &given) != nil {
		return nil, invalid(tool, chain.Detail{Message: "must be a JSON object"})
	}
	var faults []chain.Detail
	for _, p := range tool.Parameters {
		value, fault := given[p.Name], ""
		delete(given, p.Name)
		if inner := rawjson.Unquote(value); p.IsObject && json.Valid([]byte(inner)) {
			value = []byte(strings.TrimSpace(inner))
		}
		switch {
		case !p.Required &&
			slices.Contains([]string{"", "null", `""`}, string(value)): // Models leave a field out in all these ways.
		case value == nil:
			fault = "is required"
		case p.IsObject && value[0] != '{':
			fault = "must be a JSON object"
		case !p.IsObject && value[0] != '"':
			fault = "must be a string"
		default:
			input = input.With(p.Name, value)
		}
		if fault != "" {
			faults = append(faults, chain.Detail{Path: p.Name, Message: fault})
		}
	}
	for _, stray := range slices.Sorted(maps.Keys(given))[:min(len(given), 10)] {
		faults = append(faults, chain.Detail{Path: fmt.Sprintf("%.64s", stray), Message: "is not a field of this tool"})
	}
	if faults != nil {
		return nil, invalid(tool, faults...)
	}
	return input, nil
}

func invalid(tool chain.Tool, faults ...chain.Detail) *chain.Error {
	var names []string
	for _, p := range tool.Parameters {
		names = append(names, p.Name)
	}
	refusal := chain.NewError(http.StatusBadRequest, "INVALID_REQUEST",
		"the input does not fit "+tool.Name+", so nothing was sent", "its fields are "+strings.Join(names, ", "))
	refusal.Details = faults
	return refusal
}
