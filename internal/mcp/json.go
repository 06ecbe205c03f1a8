// Package mcp reads and edits Model Context Protocol messages. An edit touches
// only what it means to: every other value keeps its bytes, so that large ids
// and unknown fields survive.
package mcp

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// An Object is a JSON object's members, in order and with any duplicates.
type Object []member

type member struct {
	name           string
	rawName, value []byte
}

// ParseObject returns the members of a JSON object. Of one that is cut short or
// malformed it returns those before the fault, and false.
func ParseObject(data []byte) (Object, bool) {
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, _ := dec.Token(); open != json.Delim('{') {
		return nil, false
	}
	var o Object
	for dec.More() {
		start := dec.InputOffset()
		token, _ := dec.Token()
		name, ok := token.(string)
		rawName := bytes.TrimLeft(data[start:dec.InputOffset()], ", \t\r\n")
		var value json.RawMessage
		if !ok || dec.Decode(&value) != nil {
			return o, false
		}
		o = append(o, member{name, rawName, value})
	}
	end, _ := dec.Token()
	return o, end == json.Delim('}')
}

// Get returns the named member's JSON, or nil.
func (o Object) Get(name string) []byte {
	if i := o.index(name); i >= 0 {
		return o[i].value
	}
	return nil
}

func (o Object) index(name string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.name == name })
}

// Text returns the named member if it is a string, or "".
func (o Object) Text(name string) string { return Unquote(o.Get(name)) }

// Object returns the named member's members if it is an object.
func (o Object) Object(name string) Object {
	inner, _ := ParseObject(o.Get(name))
	return inner
}

// Readings returns each different value that some parser could take for the
// named member: parsers disagree on which duplicate wins, and some ignore case.
func (o Object) Readings(name string) [][]byte {
	var values [][]byte
	for _, m := range o {
		if strings.EqualFold(m.name, name) && !slices.ContainsFunc(values, func(v []byte) bool { return bytes.Equal(v, m.value) }) {
			values = append(values, m.value)
		}
	}
	return values
}

// With returns a copy in which the named member occurs once, with the given JSON.
func (o Object) With(name string, value []byte) Object {
	at := o.index(name)
	if at < 0 {
		at = len(o)
	}
	return slices.Insert(o.Without(name), at, member{name, Quote(name), value})
}

// Without returns a copy that lacks the named member.
func (o Object) Without(name string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m member) bool { return m.name == name })
}

// JSON returns the object as JSON.
func (o Object) JSON() []byte {
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, m.rawName...), ':'), m.value...)
	}
	return append(out, '}')
}

// ParseArray returns the JSON of each item in a JSON array.
func ParseArray(data []byte) ([][]byte, bool) {
	var raw []json.RawMessage
	if json.Unmarshal(data, &raw) != nil || raw == nil {
		return nil, false
	}
	items := make([][]byte, len(raw))
	for i := range raw {
		items[i] = raw[i]
	}
	return items, true
}

// Array returns the JSON array of the given items.
func Array(items [][]byte) []byte {
	return slices.Concat([]byte{'['}, bytes.Join(items, []byte{','}), []byte{']'})
}

// Quote returns s as a JSON string.
func Quote(s string) []byte {
	quoted, _ := json.Marshal(s) // A string always marshals.
	return quoted
}

// Unquote returns the JSON string in data, or "" if it holds something else.
func Unquote(data []byte) string {
	var s string
	_ = json.Unmarshal(data, &s)
	return s
}
