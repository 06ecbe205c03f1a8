package shell

import (
	"errors"
	"fmt"
	"strings"
)

// A Fit says how well a pattern fits a command. The values are in rising order.
type Fit uint8

const (
	// No means that no reading of the command fits.
	No Fit = iota
	// Maybe means that one does: a word is not literal, an option is not known, or the text was only searched.
	Maybe
	// Surely means that every reading fits.
	Surely
)

func (f Fit) String() string { return [...]string{"no", "maybe", "surely"}[f] }

// either joins the fits of two readings.
func either(a, b Fit) Fit {
	if a != b {
		return Maybe
	}
	return a
}

const (
	anyOperands     = "..."
	maxPatternWords = 32
)

// A Pattern is a program, the operands that its command begins with, and options that may stand anywhere.
type Pattern struct {
	text     string
	program  string
	operands []operand
	options  []option
}

type operand struct {
	text  string
	after string // the option before it in the pattern, if it may be that option's value
}

type option struct {
	name, value string
	hasValue    bool
}

// ParsePattern reads a pattern such as "git push", "curl -X DELETE" or "rm -r ... /*".
func ParsePattern(text string) (Pattern, error) {
	words := strings.Fields(text)
	if err := checkPattern(text, words); err != nil {
		return Pattern{}, fmt.Errorf("the pattern %q %w", text, err)
	}
	p := Pattern{text: text, program: lastElement(words[0])}
	g, after := grammarOf(p.program, ""), ""
	for i := 1; i < len(words); i++ {
		if !isOption(words[i]) {
			if len(p.operands) == 0 {
				g = grammarOf(p.program, words[i])
			}
			p.operands, after = append(p.operands, operand{words[i], after}), ""
			continue
		}
		var o option
		o.name, o.value, o.hasValue = strings.Cut(words[i], "=")
		after = ""
		switch next := g.next(words[i]); {
		case next == isValue && i+1 < len(words) && words[i+1] != anyOperands:
			i++
			o.value, o.hasValue = words[i], true
		case next == maybeValue:
			after = o.name
		}
		p.options = append(p.options, g.split(o)...)
	}
	return p, nil
}

func checkPattern(text string, words []string) error {
	switch {
	case len(words) == 0:
		return errors.New(`is empty: name a program, as in "git push"`)
	case len(words) > maxPatternWords:
		return fmt.Errorf("has more than %d words: shorten it", maxPatternWords)
	case isOption(words[0]) || words[0] == anyOperands || lastElement(words[0]) == "" || strings.Contains(words[0], "="):
		return errors.New("must begin with a program, or with * for any")
	case strings.ContainsAny(text, "\"'`"+gaps):
		return errors.New("has a quote or a control character: write plain words, with * for any text within one")
	case words[0] != redirection && strings.Contains(words[0], redirection):
		return errors.New(`must be written "> FILE", which fits every redirection that writes the file`)
	}
	for _, w := range words[1:] {
		if listed("| || && ; & > >> <", w) {
			return fmt.Errorf("has %s, but a pattern fits one simple command: write one pattern for each", w)
		}
	}
	return nil
}

// split takes a cluster of known letters apart, so that -rf also fits -f -r.
func (g grammar) split(o option) []option {
	var options []option
	for i := 1; i < len(o.name) && !listed(g.flags, o.name) && !listed(g.valued, o.name); i++ {
		switch letter, rest := "-"+o.name[i:i+1], o.name[i+1:]; {
		case listed(g.valued, letter) && rest != "" && !o.hasValue:
			return append(options, option{letter, rest, true})
		case listed(g.valued, letter) && rest == "":
			return append(options, option{letter, o.value, o.hasValue})
		case !listed(g.flags, letter):
			return []option{o}
		default:
			options = append(options, option{name: letter})
		}
	}
	if options == nil {
		return []option{o}
	}
	return options
}

// String gives the pattern as it was written.
func (p Pattern) String() string { return p.text }
