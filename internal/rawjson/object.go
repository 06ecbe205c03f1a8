package rawjson

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"
	"strings"
)

// An Object is a JSON object's members, in order and with any duplicates.
type Object []member

type member struct {
	name           string
	rawName, value []byte
}

// ParseObject returns the members of a JSON object, after any byte order mark. Of one
// that is cut short or malformed it returns those before the fault, and false.
func ParseObject(data []byte) (Object, bool) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	text, isValid := string(data), json.Valid(data)
	start, end := Next(text, 0)
	if text[start:end] != "{" {
		return nil, false
	}
	o := make(Object, 0, 8)
	for start, end = Next(text, end); start < end && text[start] == '"'; start, end = Next(text, end) {
		name := data[start:end:end]
		colon, afterColon := Next(text, end)
		valueStart, valueEnd := NextValue(text, afterColon)
		value := data[valueStart:valueEnd:valueEnd]
		if !isValid && (text[colon:afterColon] != ":" || !json.Valid(name) || !json.Valid(value)) {
			break
		}
		o = append(o, member{Decode(text[start:end]), name, value})
		_, end = Next(text, valueEnd) // a comma, or the closing brace
	}
	return o, isValid
}

// All yields the name and the JSON of each member, repeats too.
func (o Object) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, m := range o {
			if !yield(m.name, m.value) {
				return
			}
		}
	}
}

// Get returns the JSON of the last member with the name, as JavaScript and Go would, or nil.
func (o Object) Get(name string) []byte {
	for _, m := range slices.Backward(o) {
		if m.name == name {
			return m.value
		}
	}
	return nil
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
		if strings.EqualFold(m.name, name) &&
			!slices.ContainsFunc(values, func(v []byte) bool { return bytes.Equal(v, m.value) }) {
			values = append(values, m.value)
		}
	}
	return values
}

// Count returns how many members have the name, in any case.
func (o Object) Count(name string) (n int) {
	for _, m := range o {
		if strings.EqualFold(m.name, name) {
			n++
		}
	}
	return n
}

// With returns a copy in which the named member occurs once, with the given JSON.
func (o Object) With(name string, value []byte) Object {
	at := slices.IndexFunc(o, func(m member) bool { return m.name == name })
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
	text := string(data)
	start, end := Next(text, 0)
	if text[start:end] != "[" || !json.Valid(data) {
		return nil, false
	}
	items := [][]byte{}
	for start, end = NextValue(text, end); text[start] != ']'; start, end = NextValue(text, end) {
		if text[start] != ',' {
			items = append(items, data[start:end:end])
		}
	}
	return items, true
}

// Array returns the JSON array of the given items.
func Array(items [][]byte) []byte {
	return slices.Concat([]byte{'['}, bytes.Join(items, []byte{','}), []byte{']'})
}

// Quote returns s as a JSON string.
func Quote(s string) []byte {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // A string always encodes.
	return quoted.Bytes()[:quoted.Len()-len("\n")]
}

// Unquote returns the string in a valid JSON value as UTF-8, or "" if the value is something else.
func Unquote(value []byte) string {
	if len(value) < len(`""`) || value[0] != '"' || value[len(value)-1] != '"' {
		return ""
	}
	return strings.ToValidUTF8(Decode(string(value)), "\uFFFD")
}
