package rules

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"sidesign/internal/guard/mask"
	"sidesign/internal/screen"
	"sidesign/internal/text/rawjson"
)

// compileMatch refuses what would load and never match, since the call would then run unchecked.
func compileMatch(pointer, expression string) (*regexp.Regexp, error) {
	switch err := cmp.Or(mask.CheckPointers(pointer), screen.CheckExpression(expression)); {
	case err != nil:
		return nil, err
	case strings.Contains(expression, "\b"):
		return nil, errors.New(`between double quotes, \b is a backspace; put the expression in 'single quotes'`)
	case strings.Contains(expression, "\n"):
		return nil, errors.New(`a line break would have to match too; write the expression on one line`)
	}
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return nil, fmt.Errorf("%w; the syntax is RE2's, which has no look-around or back-references", err)
	}
	return compiled, checkAtoms(atomsOf(expression))
}

// checkAtoms refuses grep's operators, which RE2 takes for plain text, and what was pasted in unseen.
func checkAtoms(atoms []string) error {
	isWordAt := func(i int, alike ...string) bool {
		if i < 0 || i >= len(atoms) {
			return false
		}
		first, _ := utf8.DecodeRuneInString(atoms[i])
		return unicode.IsLetter(first) || slices.Contains(alike, atoms[i])
	}
	inName := strings.Fields(`\b 0 1 2 3 4 5 6 7 8 9`)
	for i, atom := range atoms {
		first, _ := utf8.DecodeRuneInString(atom)
		switch {
		case atom == `\|` && isWordAt(i-1, inName...) && isWordAt(i+1, inName...):
			return errors.New(`\| is a pipe character here, and not "or" as in grep; write | for "or", or [|] for a pipe`)
		case atom == `\<` && isWordAt(i+1, "("), atom == `\>` && isWordAt(i-1, ")"):
			return fmt.Errorf(`%s is the character %s here, and not a word's edge as in grep; write \b for an edge, or %[2]s alone`,
				atom, atom[1:])
		case len(atom) > len("[::]") && strings.HasPrefix(atom, "[:") && strings.HasSuffix(atom, ":]"):
			return fmt.Errorf("%s is a set of single characters here; write [%[1]s] for the class", atom)
		case (atom == "–" || atom == "—") && i > 0 && atoms[i-1] == " " && isWordAt(i+1):
			return fmt.Errorf("the expression has a long dash (%s) where an option would start; type - or --, or put it in [ ]", atom)
		case pasted(first) != "" && (i == 0 || !unicode.Is(unicode.Quotation_Mark, first)):
			return fmt.Errorf("the expression has %s in it, which would have to match too; take it out, or put it in [ ]", pasted(first))
		}
	}
	return nil
}

// atomsOf splits a valid expression into quoted runs, classes, escapes and single characters.
// The parser of regexp/syntax would not tell \| from [|].
func atomsOf(expression string) []string {
	return regexp.MustCompile(`\\Q.*?(\\E|$)|\[\^?\]?(\[:\^?\w+:\]|\\.|[^\]])*\]|\\[pP]\w|\\x\w\w|\\.|.`).FindAllString(expression, -1)
}

// matches reports whether every expression matches. Arguments that are no JSON object have no values, and so do.
func (r *Rule) matches(arguments []byte) bool {
	if arguments[0] != '{' {
		return true
	}
	for pointer, expression := range r.match {
		if !matchesAt(expression, arguments, rawjson.SplitPointer(pointer)) {
			return false
		}
	}
	return true
}

// matchesAt errs towards a match, which leads to a check. So a missing value matches,
// as does any of the values that some parser could take for the one at the path.
func matchesAt(expression *regexp.Regexp, value []byte, path []string) bool {
	if len(path) == 0 {
		return matchesValue(expression, value)
	}
	if value[0] == '[' {
		item := itemAt(value, path[0])
		return item == nil || matchesAt(expression, item, path[1:])
	}
	isMissing := true
	for name, member := range rawjson.Members(value) {
		if strings.EqualFold(name, path[0]) && matchesAt(expression, member, path[1:]) {
			return true
		}
		isMissing = isMissing && name != path[0]
	}
	return isMissing
}

func itemAt(list []byte, index string) []byte {
	left, err := strconv.Atoi(index)
	if err != nil {
		return nil
	}
	for item := range rawjson.Items(list) {
		if left == 0 {
			return item
		}
		left--
	}
	return nil
}

// matchesValue reads a string as its text, and anything else as its JSON. It tries each string
// within that too, since an escape such as \n would hide the start of a word.
func matchesValue(expression *regexp.Regexp, value []byte) bool {
	if value[0] == '"' {
		return matchesString(expression, value)
	}
	compact := make([]byte, 0, len(value))
	for start, end := rawjson.Next(value, 0); start < end; start, end = rawjson.Next(value, end) {
		token := value[start:end]
		if token[0] == '"' && matchesString(expression, token) {
			return true
		}
		if bytes.IndexByte(token, '\\') >= 0 {
			token = rawjson.Quote(rawjson.Unquote(token))
		}
		compact = append(compact, token...)
	}
	return string(value) == "null" || expression.Match(compact)
}

func matchesString(expression *regexp.Regexp, token []byte) bool {
	if bytes.IndexByte(token, '\\') < 0 { // It may be too long to copy lightly.
		return expression.Match(token[1 : len(token)-1])
	}
	return expression.MatchString(rawjson.Unquote(token))
}
