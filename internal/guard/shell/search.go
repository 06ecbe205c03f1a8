package shell

import (
	"slices"
	"strings"
	"unicode"
)

// An index has the distinct words of a text that is not parsed, in lower case and without quotes.
type index struct {
	text     string
	programs []string // sorted
	words    []string
}

func newIndex(text string) *index {
	words, programs := map[string]bool{}, map[string]bool{}
	lower := strings.ToLower(text)
	// Quotes and escapes may join a word or end one, and on Windows a backslash divides a path.
	for _, reading := range []*strings.Replacer{
		strings.NewReplacer("\\\n", "", "`\n", "", `\`, "", "`", "", `$'`, "", `'`, "", `"`, "", "\x00", "", ">", " > "),
		strings.NewReplacer(`\`, "/", "`", " ", `'`, " ", `"`, " ", "=", " ", "\x00", " ", ">", " > "),
	} {
		for w := range strings.FieldsFuncSeq(reading.Replace(lower), endsWord) {
			if !words[w] {
				words[w], programs[plainName(lastElement(w))] = true, true
			}
		}
	}
	x := &index{text: text}
	for w := range words {
		x.words = append(x.words, w)
	}
	for program := range programs {
		x.programs = append(x.programs, program)
	}
	slices.Sort(x.programs)
	return x
}

func endsWord(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(";|&(){}<,", r) }

func (x *index) fit(p Pattern) Fit {
	program := plainName(p.program)
	_, found := slices.BinarySearch(x.programs, program)
	if strings.Contains(program, "*") {
		found = slices.ContainsFunc(x.programs, func(name string) bool { return covers(program, name) })
	}
	if !found ||
		slices.ContainsFunc(p.operands, func(o operand) bool { return o.text != anyOperands && !x.hasOperand(o.text) }) ||
		slices.ContainsFunc(p.options, func(o option) bool { return !x.hasOption(o) }) {
		return No
	}
	return Maybe
}

func (x *index) hasOperand(pattern string) bool {
	pattern = strings.ToLower(pattern)
	return slices.ContainsFunc(x.words, func(w string) bool {
		switch {
		case isOption(w): // it may have the word attached, as -XDELETE has
			return covers(pattern, w[2:])
		case w[0] == '$' && strings.HasPrefix(pattern, "/"):
			return pattern == "/*"
		case len(w) > 2 && w[1:3] == ":/" && covers(pattern, w[2:]): // a path behind a drive's letter
			return true
		}
		return fitOperand(pattern, w, nil) != No
	})
}

func (x *index) hasOption(o option) bool {
	lower := option{name: strings.ToLower(o.name)}
	return (!o.hasValue || x.hasOperand(o.value)) && slices.ContainsFunc(x.words, func(w string) bool {
		if !isOption(w) {
			return false
		}
		named, _, _ := lower.find(argument{word: word{text: w}})
		return named != No
	})
}
