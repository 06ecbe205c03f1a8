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
	"sidesign/internal/guard/shell"
	"sidesign/internal/screen"
	"sidesign/internal/text/rawjson"
)

// checkMatch refuses what would load and never match, since the call would then run unchecked.
func checkMatch(pointer, expression string) error {
	switch err := cmp.Or(mask.CheckPointers(pointer), screen.CheckExpression(expression)); {
	case err != nil:
		return err
	case strings.Contains(expression, "\b"):
		return errors.New(`between double quotes, \b is a backspace; put the expression in 'single quotes'`)
	case strings.Contains(expression, "\n"):
		return errors.New(`a line break would have to match too; write the expression on one line`)
	}
	if _, err := regexp.Compile(expression); err != nil {
		return fmt.Errorf("%w; the syntax is RE2's, which has no look-around or back-references", err)
	}
	return checkAtoms(atomsOf(expression))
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

// matches says how well all of the rule's expressions match.
func (r *Rule) matches(call ToolCall) shell.Fit {
	fit := shell.Surely
	for pointer, expression := range r.match {
		if pointer == filePointer && r.Commands != nil {
			continue // Each simple command has its own files.
		}
		var found values
		if pointer == filePointer {
			found = filesOf(call)
		} else if found.isMissing = call.Arguments[0] != '{'; !found.isMissing {
			found.add(call.Arguments, rawjson.SplitPointer(pointer))
		}
		found.isMissing = found.isMissing || call.MayBeWithheld && slices.ContainsFunc(found.all, mask.IsWithheld)
		switch found.fit(expression()) {
		case shell.No:
			return shell.No
		case shell.Maybe:
			fit = shell.Maybe
		case shell.Surely:
		}
	}
	return fit
}

// values are those that some parser could take for the one at a pointer.
type values struct {
	all       [][]byte // JSON
	isMissing bool     // to some parser
	inDoubt   bool     // parsers differ
}

// add finds the values at a path. Only an object or a list has any below it.
func (v *values) add(value []byte, path []string) {
	switch {
	case value == nil:
		v.isMissing = true
	case len(path) == 0:
		v.all, v.isMissing = append(v.all, value), v.isMissing || string(value) == "null"
	case value[0] == '[':
		v.add(itemAt(value, path[0]), path[1:])
	default:
		namesakes, isMissing := 0, true
		for name, member := range rawjson.Members(value) {
			if strings.EqualFold(name, path[0]) {
				v.add(member, path[1:])
				namesakes, isMissing = namesakes+1, isMissing && name != path[0]
			}
		}
		v.isMissing, v.inDoubt = v.isMissing || isMissing, v.inDoubt || namesakes > 1
	}
}

// fit errs towards Maybe, which leads to a check. So a missing value may match, as may any one of several.
func (v *values) fit(expression *regexp.Regexp) shell.Fit {
	isMaybe, isSure := v.isMissing, !v.isMissing && !v.inDoubt
	for _, value := range v.all {
		fit := matchesValue(expression, value)
		isMaybe, isSure = isMaybe || fit != shell.No, isSure && fit == shell.Surely
	}
	switch {
	case isSure:
		return shell.Surely
	case isMaybe:
		return shell.Maybe
	}
	return shell.No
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

// matchesValue reads a string as its text, and anything else as its JSON. It tries each string within that too,
// since an escape such as \n would hide the start of a word. A match in a list or an object says nothing sure of the rest.
func matchesValue(expression *regexp.Regexp, value []byte) shell.Fit {
	if value[0] != '[' && value[0] != '{' {
		if value[0] == '"' && matchesString(expression, value) || value[0] != '"' && expression.Match(value) {
			return shell.Surely
		}
		return shell.No
	}
	compact := make([]byte, 0, len(value))
	for start, end := rawjson.Next(value, 0); start < end; start, end = rawjson.Next(value, end) {
		token := value[start:end]
		if token[0] == '"' && matchesString(expression, token) {
			return shell.Maybe
		}
		if bytes.IndexByte(token, '\\') >= 0 {
			token = rawjson.Quote(rawjson.Unquote(token))
		}
		compact = append(compact, token...)
	}
	if expression.Match(compact) {
		return shell.Maybe
	}
	return shell.No
}

func matchesString(expression *regexp.Regexp, token []byte) bool {
	if bytes.IndexByte(token, '\\') < 0 { // It may be too long to copy lightly.
		return expression.Match(token[1 : len(token)-1])
	}
	return expression.MatchString(rawjson.Unquote(token))
}
