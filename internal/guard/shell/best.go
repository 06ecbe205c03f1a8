package shell

import "strings"

// BestFit returns the first of some valid patterns that fits the command best.
func (c Command) BestFit(patterns []string) (best string, fit Fit) {
	return c.best(patterns, Pattern.Fit)
}

// BestPermit is BestFit for patterns that let a command run. Such a pattern is not sure of a command with further targets.
func (c Command) BestPermit(patterns []string) (best string, fit Fit) {
	return c.best(patterns, Pattern.permit)
}

// best parses only the patterns that name the command's program, since a hook tries hundreds on each call and most name another.
func (c Command) best(patterns []string, fitOf func(Pattern, Command) Fit) (best string, fit Fit) {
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
		if next := fitOf(p, c); next > fit {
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
