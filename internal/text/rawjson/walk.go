package rawjson

import (
	"bytes"
	"iter"
)

// Items yields the JSON of each item of a valid JSON array, as a part of data. It yields nothing for any other value.
func Items(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		start, end := Next(data, 0)
		if string(data[start:end]) != "[" {
			return
		}
		for start, end = NextValue(data, end); start < end && data[start] != ']'; start, end = NextValue(data, end) {
			if data[start] != ',' && !yield(data[start:end:end]) {
				return
			}
		}
	}
}

// EditItems returns a valid JSON array with each item replaced by what edit returns for it. A nil drops it.
func EditItems(data []byte, edit func(item []byte) []byte) []byte {
	edited := append(make([]byte, 0, len(data)), '[')
	for item := range Items(data) {
		if item = edit(item); item != nil && len(edited) > len("[") {
			edited = append(edited, ',')
		}
		edited = append(edited, item...)
	}
	return append(edited, ']')
}

// Members yields the name and the JSON of each member of a valid JSON object, repeats too. It copies
// only the name. It yields nothing for any other value.
func Members(data []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for m := range members(data) {
			if !yield(string(m.name()), m.value) {
				return
			}
		}
	}
}

// A member is the JSON of a name and of its value, which ends at end in the object's text.
type member struct {
	rawName, value []byte
	end            int
}

// name copies nothing unless the name has an escape.
func (m member) name() []byte {
	if bytes.IndexByte(m.rawName, '\\') < 0 {
		return m.rawName[1 : len(m.rawName)-1]
	}
	return []byte(Decode(string(m.rawName)))
}

// members takes any text. It stops where a name, a colon or a comma is missing.
func members(data []byte) iter.Seq[member] {
	return func(yield func(member) bool) {
		start, end := Next(data, 0)
		for before := byte('{'); start < end && data[start] == before; before = ',' {
			if start, end = Next(data, end); start == end || data[start] != '"' || !IsName(data, end) {
				return
			}
			name := data[start:end:end]
			_, end = Next(data, end) // the colon
			if start, end = NextValue(data, end); !yield(member{name, data[start:end:end], end}) {
				return
			}
			start, end = Next(data, end)
		}
	}
}
