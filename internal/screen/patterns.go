package screen

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"

	"sidesign/internal/text/textfile"
)

// Patterns are an operator's own things to refuse. Go's regular expressions take
// linear time, so none can hang a request.
type Patterns []pattern

type pattern struct {
	name Kind
	*regexp.Regexp
}

// ParsePatterns reads a file of NAME REGEXP lines. An error gives the line's
// number and quotes none of it, since a pattern may spell out a secret.
func ParsePatterns(data []byte) (Patterns, error) {
	var patterns Patterns
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(textfile.Text(data))
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		p, err := parsePattern(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		patterns = append(patterns, p)
	}
	return patterns, nil
}

func parsePattern(line string) (pattern, error) {
	gap := strings.IndexFunc(line, unicode.IsSpace)
	if gap < 0 {
		return pattern{}, errors.New("write a name, a space and a regular expression")
	}
	name := Kind(line[:gap])
	if gap > 64 || skip(line, 0, func(c byte) bool { return isNameByte(c) || c == '.' }) != gap {
		return pattern{}, errors.New("a name is up to 64 letters, digits, dots, hyphens and underscores")
	}
	if name.IsPersonal() { // It would be taken for that kind, and might be sent.
		name = "own-" + name
	}
	text := strings.TrimSpace(line[gap:])
	if err := checkTyping(text); err != nil {
		return pattern{}, err
	}
	expression, err := regexp.Compile(text)
	if err != nil {
		cause := syntax.ErrInternalError
		if bad, ok := errors.AsType[*syntax.Error](err); ok {
			cause = bad.Code
		}
		return pattern{}, fmt.Errorf("%s; the syntax is RE2's, which has no look-around or back-references", cause)
	}
	if expression.MatchString("") {
		return pattern{}, errors.New("the expression matches empty text, so it would refuse every request")
	}
	return pattern{name, expression}, nil
}

var (
	escapedOrInClass = regexp.MustCompile(`\\Q.*?\\E|\\.|\[\^?\]?(\[:\w+:\]|\\.|[^\]])*\]`)
	quoted           = regexp.MustCompile("^r?[\"'`“‘].*[\"'`”’][,;]?$")
	slashed          = regexp.MustCompile(`^/.*/[a-z]{0,3}$`)
	doublyEscaped    = regexp.MustCompile(`(^|[^\\])\\\\[bdsw]`)
)

// checkTyping refuses what would load as an expression, and then never match what its writer meant.
func checkTyping(text string) error {
	switch {
	case quoted.MatchString(text):
		return errors.New(`write the expression without quotes; a quote that is part of it is \x22 or \x27`)
	case text[0] == '=' || text[0] == ':':
		return errors.New("only spaces go between the name and the expression; a sign that starts it is [=] or [:]")
	case strings.ContainsFunc(escapedOrInClass.ReplaceAllString(text, ""), unicode.IsSpace):
		return errors.New(`a name is one word, a comment needs a line of its own, and a space in the expression is \s or [ ]`)
	}
	return CheckExpression(text)
}

// CheckExpression refuses an expression that is written as in another language's source, and so would never match.
func CheckExpression(text string) error {
	switch {
	case slashed.MatchString(text):
		return errors.New("write the expression without slashes around it; a slash that starts it is [/]")
	case doublyEscaped.MatchString(text):
		return errors.New(`write \d and the like with one backslash; a backslash that is part of the text is [\\]`)
	}
	return nil
}

func (patterns Patterns) appendFindings(found []Finding, text string) []Finding {
	for _, p := range patterns {
		for _, match := range p.FindAllStringIndex(text, -1) {
			found = append(found, Finding{p.name, match[0], match[1]})
		}
	}
	return found
}
