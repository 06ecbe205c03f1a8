package guard

import (
	"strings"
	"unicode"

	"sidesign/internal/rawjson"
)

// pointerFitsName reports whether a private pointer could hide something at or below a property of that name.
// A pointer may start at any depth, so ask about the names of nested properties too.
func pointerFitsName(pointer, name string) bool {
	path := rawjson.SplitPointer(pointer)
	return len(path) > 0 && (path[0] == "*" || foldName(path[0]) == foldName(name))
}

// foldName returns what payee_name, payee-name and PayeeName have in common.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}
