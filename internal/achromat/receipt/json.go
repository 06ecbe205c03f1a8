package receipt

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sidesign/internal/rawjson"
)

// An object is the members of a JSON object, in order and with their repeats.
type object []member

type member struct{ name, value string }

// parseObject returns nil unless data is a JSON object.
func parseObject(data []byte) (o object) {
	if text, ok := rawjson.Object(data); ok {
		o = object{}
		for name, value := range rawjson.Members(text) {
			o = append(o, member{name, value})
		}
	}
	return o
}

// value returns the JSON text of the last member with the name, or "".
func (o object) value(name string) string {
	for _, m := range slices.Backward(o) {
		if m.name == name {
			return m.value
		}
	}
	return ""
}

// text returns the named member if it is a string, or else "".
func (o object) text(name string) (s string) {
	_ = json.Unmarshal([]byte(o.value(name)), &s)
	return s
}

// object returns the named member if it is an object, or else nil.
func (o object) object(name string) object { return parseObject([]byte(o.value(name))) }

// count returns how many members have the name. Case is ignored, as a Go agent ignores it.
func (o object) count(name string) (n int) {
	for _, m := range o {
		if strings.EqualFold(m.name, name) {
			n++
		}
	}
	return n
}

// repeats reports whether one of the names occurs twice, so that an agent could
// read another value than was checked.
func (o object) repeats(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return o.count(name) > 1 })
}

// same reports whether JavaScript would read two JSON texts as one value. What was
// sent may repeat a name, and the last counts. What was evaluated may not.
func same(sent, evaluated string) bool {
	if sent == "" || evaluated == "" {
		return false
	}
	switch kind := sent[0]; kind {
	case '{':
		return evaluated[0] == kind && sameMembers(sent, evaluated)
	case '[':
		return evaluated[0] == kind && slices.EqualFunc(rawjson.Items(sent), rawjson.Items(evaluated), same)
	case '"':
		return evaluated[0] == kind && rawjson.Unquote(sent) == rawjson.Unquote(evaluated)
	case 't', 'f', 'n':
		return sent == evaluated
	}
	a, errA := strconv.ParseFloat(sent, 64)
	b, errB := strconv.ParseFloat(evaluated, 64)
	return errA == nil && errB == nil && a == b
}

func sameMembers(sent, evaluated string) bool {
	unmatched := maps.Collect(rawjson.Members(sent))
	for name, value := range rawjson.Members(evaluated) {
		if !same(unmatched[name], value) {
			return false
		}
		delete(unmatched, name)
	}
	return len(unmatched) == 0
}
