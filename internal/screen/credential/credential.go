// Package credential finds credentials in plain text, in one linear pass.
//
// A credential is known by its shape, such as a vendor's prefix (vendors.go, shapes.go),
// or by its place: after a secret's name (names.go, places.go), in a command's arguments
// (commands.go), in a program (code.go), in a URL or a connection string (url.go, connection.go)
// or in a Kubernetes Secret (manifest.go). Whether what stands in such a place is a secret, or only
// stands for one, is decided in values.go. What is only near a secret's name is left to guess.go.
package credential

import (
	"slices"
	"strings"
)

// The kinds that are known by their place. Every other kind names a shape.
const (
	NamedSecret      = "named-secret"
	KubernetesSecret = "kubernetes-secret"
)

// A Match says that text[Start:End] is a secret of some kind.
type Match struct {
	Kind       string
	Start, End int
}

// Find returns the credentials in text. They are in no order, and may overlap.
func Find(text string) []Match { return FindNamed("", text) }

// FindNamed is [Find] for the value of a field, a header or a parameter with the given name.
func FindNamed(name, value string) []Match {
	s := scanner{text: value, budget: 4*len(value) + 256}
	if c := certaintyOf(name); c != noSecret {
		s.judgeNamed(name, c, span{0, len(value)})
	}
	s.scanWords()
	if len(value) > shortestToken {
		s.scanMarks()
	}
	s.scanURLs()
	s.scanManifests()
	return s.found
}

// A span is text[start:end].
type span struct{ start, end int }

// A scanner reads one text.
type scanner struct {
	text  string
	found []Match

	command     command // the latest that the current line has named
	hasUser     bool    // that line has had a -u, so a -p may be a password
	hasOperands bool    // that line's command acts on its plain words, so no guess may hide one
	mention     mention // the latest secret that has been spoken of
	shapedTo    int     // the end of the latest finding by shape
	placedTo    int     // the end of the latest finding by place
	unreadKey   bool    // a key's armour has no end line, so no later one has either

	// budget is how many more bytes of values may be judged. A harmless value is read again for
	// the names inside it, so a text that nests them could take quadratic time. It is refused instead.
	budget int
}

func (s *scanner) of(v span) string { return s.text[v.start:v.end] }

func (s *scanner) scanWords() {
	for i := 0; i < len(s.text); {
		c := s.text[i]
		if !is(c, nameByte) {
			if c == '|' || c == ';' || c == '&' && at(s.text, i+1) == '&' || c == '\n' && at(s.text, i-1) != '\\' {
				s.command, s.hasUser, s.hasOperands, s.mention.isPassword = command{}, false, false, false
			} else if c == ':' && i >= s.placedTo {
				s.findInPgpass(i)
			}
			i++
			continue
		}
		word := span{i, skip(s.text, i, nameByte)}
		i = word.end
		s.findShapes(word)
		if c == 'P' && strings.HasPrefix(s.of(word), "PLACEHOLDER_") { // A mask is a secret's value, and never its name.
			s.mention = mention{}
		} else if word.start >= s.placedTo && word.end-word.start > 1 {
			if s.findInCommand(word); word.start < s.placedTo && s.text[word.start] == '-' {
				continue // A password that is glued to its flag is no name.
			}
			if s.mention.end > 0 && word.start < s.mention.end+nearby {
				s.findNearName(word)
			}
			s.findAfterName(word)
			if next := at(s.text, skip(s.text, word.end, blank)); next == '(' || next == '=' {
				s.findInLogin(word)
			}
		}
	}
}

// judge notes v as a finding if it is a secret, given how certain its place is.
func (s *scanner) judge(kind string, c certainty, v span) {
	if s.budget -= v.end - v.start; v.end > v.start && (s.budget < 0 || isSecret(s.of(v), c)) {
		s.found = append(s.found, Match{kind, v.start, v.end})
		s.placedTo = v.end
	}
}

// A class is a set of bytes.
type class uint16

const (
	digit class = 1 << iota
	hexLetter
	lower
	upper
	underscore
	hyphen
	dot
	tilde
	colon
	base64Sign // + / =
	blank      // space and tab
	lineEnd
	quote

	letter    = lower | upper
	alnum     = letter | digit
	hex       = digit | hexLetter
	base64URL = alnum | underscore | hyphen
	base64Std = alnum | base64Sign
	nameByte  = base64URL | dot
	anyToken  = nameByte | base64Sign
	space     = blank | lineEnd
)

var classes = func() (table [256]class) {
	for c, members := range map[class]string{
		digit: "0123456789", hexLetter: "abcdefABCDEF", lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
		underscore: "_", hyphen: "-", dot: ".", tilde: "~", colon: ":", base64Sign: "+/=",
		blank: " \t", lineEnd: "\r\n", quote: "\"'`",
	} {
		for _, b := range []byte(members) {
			table[b] |= c
		}
	}
	return table
}()

func is(b byte, c class) bool { return classes[b]&c != 0 }

// at returns text[i], or 0 outside the text.
func at(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

// skip returns the position of the first byte from i on that is not in the class.
func skip(text string, i int, c class) int {
	for i < len(text) && is(text[i], c) {
		i++
	}
	return i
}

// skipTo returns the position of the first byte from i on that is in the class, or the text's length.
func skipTo(text string, i int, c class) int {
	for i < len(text) && !is(text[i], c) {
		i++
	}
	return i
}

// skipBack returns the start of the bytes of the class that end just before i.
func skipBack(text string, i int, c class) int {
	for i > 0 && is(text[i-1], c) {
		i--
	}
	return i
}

func has(text string, c class) bool     { return skipTo(text, 0, c) < len(text) }
func hasOnly(text string, c class) bool { return skip(text, 0, c) == len(text) }

func isOneOf(b byte, set string) bool { return strings.IndexByte(set, b) >= 0 }

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func hasSuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// setOf makes a set of words that are separated by white space.
func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// An endings knows the last two letters of some words. Every word of a text is
// asked about, and this turns most away far sooner than a map would.
type endings [32]uint32

func endingsOf(words ...string) *endings {
	var e endings
	for _, word := range words {
		e[word[len(word)-1]%32] |= 1 << (at(word, len(word)-2) % 32)
	}
	return &e
}

func (e *endings) mayHave(word string) bool {
	return word != "" && e[word[len(word)-1]%32]&(1<<(at(word, len(word)-2)%32)) != 0
}
