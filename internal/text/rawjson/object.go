package rawjson

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"
	"strings"
)

// An Object is a JSON object's members, in order and with any duplicates. It is a view of their
// text and has no index, so it takes no memory however many they are, and each method reads it once.
// Its members are counted by [Object.Len], not by len.
type Object []byte

// ParseObject returns the members of a JSON object, after any byte order mark. Of one
// that is cut short or malformed it returns those before the fault, and false.
func ParseObject(data []byte) (Object, bool) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	start, end := Next(data, 0)
	if string(data[start:end]) != "{" {
		return nil, false
	}
	if json.Valid(data) {
		return data, true
	}
	for m := range members(data) {
		if !json.Valid(m.rawName) || !json.Valid(m.value) {
			break
		}
		end = m.end
	}
	return data[:end], false
}

// Len returns the number of members, repeats too.
func (o Object) Len() (n int) {
	for range members(o) {
		n++
	}
	return n
}

// All yields the name and the JSON of each member, repeats too.
func (o Object) All() iter.Seq2[string, []byte] { return Members(o) }

// Get returns the JSON of the last member with the name, as JavaScript and Go would, or nil.
func (o Object) Get(name string) (value []byte) {
	for m := range members(o) {
		if string(m.name()) == name {
			value = m.value
		}
	}
	return value
}

// Text returns the named member if it is a string, or "".
func (o Object) Text(name string) string { return Unquote(o.Get(name)) }

// Object returns the named member's members if it is an object.
func (o Object) Object(name string) Object {
	if value := o.Get(name); bytes.HasPrefix(value, []byte("{")) {
		return value
	}
	return nil
}

// Readings returns each different value that some parser could take for the
// named member: parsers disagree on which duplicate wins, and some ignore case.
func (o Object) Readings(name string) [][]byte {
	var values [][]byte
	later := map[string]bool{} // Most members occur once, and the first need not be copied.
	for m := range members(o) {
		switch {
		case !bytes.EqualFold(m.name(), []byte(name)):
		case values == nil:
			values = append(values, m.value)
		case !bytes.Equal(values[0], m.value) && !later[string(m.value)]:
			values, later[string(m.value)] = append(values, m.value), true
		}
	}
	return values
}

// Count returns how many members have the name, in any case.
func (o Object) Count(name string) (n int) {
	for m := range members(o) {
		if bytes.EqualFold(m.name(), []byte(name)) {
			n++
		}
	}
	return n
}

// With returns a copy in which the named member occurs once, with the given JSON.
func (o Object) With(name string, value []byte) Object {
	rawName, isSet := Quote(name), false
	out := append(make(Object, 0, len(o)+len(rawName)+len(value)+len("{:}")), '{')
	for m := range members(o) {
		if string(m.name()) != name {
			out = out.add(m.rawName, m.value)
		} else if !isSet {
			out, isSet = out.add(rawName, value), true
		}
	}
	if !isSet {
		out = out.add(rawName, value)
	}
	return append(out, '}')
}

// Without returns a copy that lacks the named member.
func (o Object) Without(name string) Object {
	return o.filter(func(m member) bool { return string(m.name()) != name })
}

// JSON returns the object as JSON.
func (o Object) JSON() []byte { return o.filter(func(member) bool { return true }) }

func (o Object) filter(keep func(member) bool) Object {
	out := append(make(Object, 0, len(o)+len("{}")), '{')
	for m := range members(o) {
		if keep(m) {
			out = out.add(m.rawName, m.value)
		}
	}
	return append(out, '}')
}

// add appends a member to an object that is still open.
func (o Object) add(rawName, value []byte) Object {
	if len(o) > len("{") {
		o = append(o, ',')
	}
	return append(append(append(o, rawName...), ':'), value...)
}

// IsArray reports whether data is one valid JSON array.
func IsArray(data []byte) bool {
	start, end := Next(data, 0)
	return string(data[start:end]) == "[" && json.Valid(data)
}

// ParseArray returns the JSON of each item in a JSON array. The list can take twelve times
// the size of the text, so use [Items] for an array that may be long.
func ParseArray(data []byte) ([][]byte, bool) {
	if !IsArray(data) {
		return nil, false
	}
	return slices.AppendSeq([][]byte{}, Items(data)), true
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
