package receipt

import (
	"bytes"
	"maps"
	"slices"
	"strconv"

	"sidesign/internal/text/rawjson"
)

// parseObject returns nil unless data is one whole JSON object.
func parseObject(data []byte) rawjson.Object {
	if o, ok := rawjson.ParseObject(data); ok {
		return o
	}
	return nil
}

// repeats reports whether one of the names occurs twice, in any case, so that an agent could read another value than was checked.
func repeats(o rawjson.Object, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return o.Count(name) > 1 })
}

// same reports whether JavaScript would read two JSON texts as one value. What was
// sent may repeat a name, and the last counts. What was evaluated may not.
func same(sent, evaluated []byte) bool {
	if sent == nil || evaluated == nil {
		return false
	}
	switch kind := sent[0]; kind {
	case '{':
		return evaluated[0] == kind && sameMembers(parseObject(sent), parseObject(evaluated))
	case '[':
		a, _ := rawjson.ParseArray(sent)
		b, isArray := rawjson.ParseArray(evaluated)
		return isArray && slices.EqualFunc(a, b, same)
	case '"':
		return evaluated[0] == kind && rawjson.Decode(string(sent)) == rawjson.Decode(string(evaluated))
	case 't', 'f', 'n':
		return bytes.Equal(sent, evaluated)
	}
	a, errA := strconv.ParseFloat(string(sent), 64)
	b, errB := strconv.ParseFloat(string(evaluated), 64)
	return errA == nil && errB == nil && a == b
}

func sameMembers(sent, evaluated rawjson.Object) bool {
	unmatched := maps.Collect(sent.All())
	for name, value := range evaluated.All() {
		if !same(unmatched[name], value) {
			return false
		}
		delete(unmatched, name)
	}
	return len(unmatched) == 0
}
