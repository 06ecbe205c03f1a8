package credential

import "strings"

// nearby is how many bytes after a secret's name a generated password may still be its value.
const nearby = 80

// A mention is a secret's name whose value has not been seen yet.
type mention struct {
	end        int  // of the name, or 0 if there is none
	isPassword bool // and nothing since has looked like a command line
}

func (s *scanner) noteMention(name span, c certainty) {
	if c >= ifNotWords {
		isSpoken := !isOneOf(at(s.text, name.start-1), "/=") && s.text[name.start] != '-' && is(at(s.text, name.end), blank)
		s.mention = mention{end: name.end, isPassword: c == always && isSpoken}
	}
}

// findNearName finds a generated password soon after a secret's name. That covers the many forms
// that have no rule of their own, such as `var password string = "…"`.
//
// It is a guess, and a mask would hide the word from whoever judges the call. So the word must be
// given as a value, or follow the word "password" in what reads as a sentence.
func (s *scanner) findNearName(word span) {
	text := s.text[word.start:max(word.start, skipBack(s.text, word.end, dot))]
	before := at(s.text, word.start-1)
	if s.text[word.start] == '-' || isOneOf(before, "/$") {
		s.mention.isPassword = false
	}
	if len(text) < 12 || !is(before, space|quote) || is(at(s.text, word.end), base64Sign) ||
		!isGenerated(text) || !is(before, quote) && isIdentifier(text) {
		return
	}
	if s.isGivenAsValue(word.start) || s.mention.isPassword && !s.hasOperands {
		s.found = append(s.found, Match{NamedSecret, word.start, word.start + len(text)})
	}
}

func isGenerated(text string) bool {
	return has(text, lower) && has(text, upper) && has(text, digit) && hasOnly(text, alnum) && !isWords(text)
}

// valueWords name a value without saying of what.
var valueWords = setOf(`value default val string str text body data new old`)

// isGivenAsValue reports whether what stands between the latest mention and i leads up to that secret's value.
func (s *scanner) isGivenAsValue(i int) bool {
	gap := strings.TrimRight(s.text[min(s.mention.end, i):i], " \t\r\n\"'`*")
	left := strings.TrimRight(gap, " \t=:>")
	var buffer [24]byte
	last, _ := lastWord(buffer[:0], left)
	switch word := left[skipBack(left, len(left), nameByte):]; {
	case strings.HasSuffix(gap, "<<<"):
		return true
	case strings.Contains(gap[len(left):], "="): // What is assigned to another name is that name's.
		return word == "" || valueWords[string(last)] || typeNames[word]
	case strings.HasSuffix(gap, ":"):
		return !s.hasOperands
	case strings.HasPrefix(word, "--"):
		return valueWords[string(last)]
	case strings.HasPrefix(strings.TrimLeft(gap, " =:"), "("): // an argument of the call that has the name
		return !strings.Contains(gap, ")")
	default:
		return len(left) == len(gap) && (word == "is" || word == "was" || word == "be" || word == "to" && !s.hasOperands)
	}
}
