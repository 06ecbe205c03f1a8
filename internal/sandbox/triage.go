package sandbox

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"sidesign/internal/screen"
)

var urlPassword = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\w://[^\s/:@?#]*:[^\s/@]+@`) })

// failsTriage reports whether Achromat would quarantine a lesson for what it says.
func failsTriage(block, fix *call) bool {
	return holdsPersonalData(block) || holdsPersonalData(fix) ||
		onlyTakesAway(block.arguments, fix.arguments) || zeroesTheNumbers(block.arguments, fix.arguments)
}

// holdsPersonalData reads the description, the keys and the strings. Like the
// service, it does not read numbers.
func holdsPersonalData(c *call) bool {
	texts := append(valuesOf[string](c.arguments), c.description)
	for _, r := range valuesOf[*record](c.arguments) {
		texts = append(texts, r.names...)
	}
	return slices.ContainsFunc(texts, func(text string) bool {
		return screen.PersonalData(text) != nil || urlPassword().MatchString(text)
	})
}

// onlyTakesAway is true if every change removes a key or leaves it empty.
func onlyTakesAway(block, fix *record) bool {
	return !slices.ContainsFunc(changes("", block, fix), func(c change) bool { return !isEmpty(c.after) })
}

func isEmpty(value any) bool {
	if s, isString := value.(string); isString {
		return strings.TrimFunc(s, isSpace) == ""
	}
	return slices.Contains([]string{"null", "false", "0", "[]", "{}"}, stringify(value))
}

// zeroesTheNumbers is true if the fix has numbers and, unlike the block's, all are zero.
func zeroesTheNumbers(block, fix *record) bool {
	nonZero := func(n float64) bool { return n != 0 }
	numbers := valuesOf[float64](fix)
	return numbers != nil && !slices.ContainsFunc(numbers, nonZero) && slices.ContainsFunc(valuesOf[float64](block), nonZero)
}
