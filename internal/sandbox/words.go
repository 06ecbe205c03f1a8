package sandbox

import (
	"slices"
	"strings"
	"unicode"
)

// words returns the distinct words of text in lower case, sorted. Those under
// four letters say too little to match on.
func words(text string) []string {
	all := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) })
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(word string) bool { return len(word) < 4 })
}

func overlap(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(word string) bool { return !slices.Contains(b, word) })
}
