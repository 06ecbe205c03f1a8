package chain

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"sidesign/internal/text/rawjson"
)

// A Tool is one of a service's calls, as offered to a model over MCP.
type Tool struct {
	// Name and Description are for the model, and Title is for people.
	Name, Title, Description string

	Parameters []Parameter

	// ReadOnly says that a call changes nothing but a count, so that twice does no harm.
	ReadOnly bool

	// Request returns the HTTP request for an input, which has only the Parameters,
	// each of its type. The target is a path, and perhaps a query.
	Request func(input rawjson.Object) (method, target string, body []byte)

	// Notice says which parts of a reply are others' words. It is for a model that is not shown the Text.
	Notice string

	// Cautions, if set, returns what a model must know of a reply that is no failure, however its host shows that.
	Cautions func(outcome *Outcome, fields rawjson.Object) []string

	// Text tells the model of a reply that is no failure. Fields are its content's.
	Text func(outcome *Outcome, reply *Reply, fields rawjson.Object) string
}

// A Parameter is one field of a [Tool]'s input. Its value is the service's to judge.
type Parameter struct {
	Name, Description string
	Required          bool
	IsObject          bool // and otherwise it is a string
}

// AsData returns those of the named fields that have a value, as JSON on one line.
// Others' words go into a Tool's text this way, so that they cannot pass for its own.
func AsData(fields rawjson.Object, names ...string) string {
	var data rawjson.Object
	for _, name := range names {
		if value := fields.Get(name); value != nil && string(value) != "null" {
			data = data.With(name, value)
		}
	}
	var line bytes.Buffer
	_ = json.Compact(&line, data.JSON()) // Each value has parsed.
	return strings.NewReplacer("\u0085", `\u0085`, "\u2028", `\u2028`, "\u2029", `\u2029`).Replace(line.String())
}

// TextAsData keeps others' words on one line and in quotes, so that they cannot pass for ours.
func TextAsData(text string) string { return fmt.Sprintf("%.2000q", text) }
