package rawjson

import (
	"bytes"
	"strings"
)

// A Field is one member of a JSON object.
type Field struct {
	Value   []byte // the last of that exact name, or nil
	InDoubt bool   // it is repeated or has another case, so parsers differ on it
}

// FieldOf returns a member of a valid JSON object.
func FieldOf(object []byte, name string) (f Field) {
	for key, value := range Members(object) {
		if strings.EqualFold(key, name) {
			f.InDoubt = f.InDoubt || f.Value != nil || key != name
		}
		if key == name {
			f.Value = value
		}
	}
	return f
}

// IsSet reports whether the member is there and is not null.
func (f Field) IsSet() bool { return f.Value != nil && string(f.Value) != "null" }

// IsEmptyObject reports whether a JSON value is an object with no members.
func IsEmptyObject(value []byte) bool {
	return value[0] == '{' && len(bytes.TrimSpace(value[1:])) == len("}")
}
