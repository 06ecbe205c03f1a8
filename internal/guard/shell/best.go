package shell

import "strings"

// BestFit returns the first of some valid patterns that fits the command best. It parses only those
// that name the command's program, since a hook tries hundreds on each call and most name another.
func (c Command) BestFit(patterns []string) (best string, fit Fit) {
	program, isNamed := "", true
	for _, text := range patterns {
		if first := firstWord(text); first != program && !c.IsSearched() {
			program, isNamed = first, Pattern{program: lastElement(first)}.Fit(c) != No
		}
		if !isNamed {
			continue
		}
		p, err := ParsePattern(text)
		if err != nil {
			continue
		}
		if next := p.Fit(c); next > fit {
			best, fit = text, next
		}
		if fit == Surely {
			break
		}
	}
	return best, fit
}

func firstWord(text string) string {
	for word := range strings.FieldsSeq(text) {
		return word
	}
	return ""
}
