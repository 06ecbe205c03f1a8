package rawjson

import "iter"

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

// Members yields the name and the JSON of each member of a valid JSON object, repeats too. It copies
// only the name. It yields nothing for any other value.
func Members(data []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for m := range members(data) {
			if !yield(Decode(string(m.name)), m.value) {
				return
			}
		}
	}
}

// A rawMember is the JSON of a member's name and of its value.
type rawMember struct{ name, value []byte }

// members takes any text. It stops where a name, a colon or a comma is missing.
func members(data []byte) iter.Seq[rawMember] {
	return func(yield func(rawMember) bool) {
		start, end := Next(data, 0)
		for before := byte('{'); start < end && data[start] == before; before = ',' {
			if start, end = Next(data, end); start == end || data[start] != '"' || !IsName(data, end) {
				return
			}
			name := data[start:end:end]
			_, end = Next(data, end) // the colon
			if start, end = NextValue(data, end); !yield(rawMember{name, data[start:end:end]}) {
				return
			}
			start, end = Next(data, end)
		}
	}
}
