package credential

import (
	"encoding/base64"
	"strings"
	"unicode"
)

// shortestToken is the length of the shortest token with a prefix, which is Slack's.
const shortestToken = 15

// announcers are the short words that a secret follows.
var announcers = endingsOf("bearer", "basic", "BEGIN")

// findShapes looks for a token at the start of a word, and after each mark of punctuation in it.
func (s *scanner) findShapes(word span) {
	next := at(s.text, word.end)
	if word.end-word.start < shortestToken && !is(next, base64Sign) && next != '~' && !announcers.mayHave(s.of(word)) {
		return
	}
	for i := max(word.start, s.shapedTo); i < word.end && i+shortestToken <= len(s.text); {
		f := s.shapeAt(i, word)
		if f.Kind == "" {
			i = skip(s.text, i, alnum) + 1
			continue
		}
		s.found, s.shapedTo, i = append(s.found, f), f.End, f.End
	}
}

func (s *scanner) shapeAt(i int, word span) Match {
	switch rest := s.text[i:]; {
	case !is(rest[1], nameByte|base64Sign):
		return Match{}
	case strings.HasPrefix(rest, "-----BEGIN "):
		return s.keyBlock(i)
	case strings.HasPrefix(rest, "eyJ") && at(s.text, i-1) == '.':
		if f := jwt(s.text, i-1); f.Kind != "" {
			return f
		}
	case word.end-i == len("bearer") && hasPrefixFold(rest, "bearer"):
		return bearerToken(s.text, word.end)
	case word.end-i == len("basic") && hasPrefixFold(rest, "basic "):
		return basicLogin(s.text, word.end+1)
	}
	for _, v := range vendorsByStart[s.text[i:i+2]] {
		if f := v.match(s.text, i); f.Kind != "" {
			return f
		}
	}
	if i == word.start {
		return prefixedToken(s.text, word)
	}
	return Match{}
}

func (v vendor) match(text string, i int) Match {
	start := i + len(v.prefixes)
	least := start + v.body.length
	if least > len(text) || text[i:start] != v.prefixes || skip(text[:least], start, v.body.alphabet) < least {
		return Match{}
	}
	if v.body.isExact && is(at(text, least), alnum) || v.body.isMixed && isWords(text[start:least]) {
		return Match{}
	}
	if strings.HasSuffix(v.prefixes, "/") {
		i = start
	}
	if v.body.isExact {
		return Match{v.kind, i, least}
	}
	// A full stop is the sentence's.
	return Match{v.kind, i, max(least, skipBack(text, skip(text, least, v.body.alphabet), dot))}
}

// idPrefixes start the ids that are as long and as random as a token.
var idPrefixes = setOf(`id cs txn tx req msg evt obj user org ord order run job file doc item call`)

// prefixedToken matches the form that most vendors now use: a short word or two, an underscore, and
// 32 or more random letters and digits. The ids that look alike are shorter, or are in one case.
func prefixedToken(text string, word span) Match {
	const shortestBody, longestPrefix = 32, 16
	start := skip(text, word.start, lower|underscore)
	start = word.start + strings.LastIndexByte(text[word.start:start], '_') + 1
	end := skip(text, start, alnum)
	if start-word.start < 3 || start-word.start > longestPrefix || end-start < shortestBody {
		return Match{}
	}
	first, _, _ := strings.Cut(text[word.start:start], "_")
	if body := text[start:end]; idPrefixes[first] || !has(body, lower) || !has(body, upper) || isWords(body) {
		return Match{}
	}
	return Match{"prefixed-token", word.start, skip(text, end, base64URL)}
}

// scanMarks finds the tokens that have no prefix.
func (s *scanner) scanMarks() {
	for _, m := range marks {
		for from := 0; len(s.text)-from > m.before+m.after; {
			i := strings.Index(s.text[from:], m.mark)
			if i < 0 {
				break
			}
			rest := s.text[from:] // No byte before it is read again.
			start, after := skipBack(rest, i, m.alphabet), i+len(m.mark)
			if i-start < m.before || skip(rest[:min(len(rest), after+m.after)], after, m.alphabet) < after+m.after {
				from += after
				continue
			}
			end := skip(rest, after, m.alphabet)
			s.found = append(s.found, Match{m.kind, from + start, from + end})
			from += end
		}
	}
}

// bearerToken matches what follows the word Bearer, by Achromat's rule.
func bearerToken(text string, afterScheme int) Match {
	start := len(text) - len(strings.TrimLeftFunc(text[afterScheme:],
		func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }))
	end := skip(text, start, anyToken|tilde)
	if start == afterScheme || end-start < 20 {
		return Match{}
	}
	return Match{"bearer-token", start, end}
}

// basicLogin matches a user and a password in base64, as HTTP's Basic scheme has them.
func basicLogin(text string, start int) Match {
	end := skip(text, start, base64Std)
	login, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text[start:end], "="))
	user, password, hasBoth := strings.Cut(string(login), ":")
	if err != nil || !hasBoth || len(login) < 8 ||
		strings.ContainsFunc(string(login), func(r rune) bool { return !unicode.IsPrint(r) }) {
		return Match{}
	}
	if password == "" && len(user) < 16 || password != "" && isPlaceholder(password) { // Some APIs take their key as the user.
		return Match{}
	}
	return Match{"basic-login", start, end}
}

// keyBlock matches a private key in PEM or PGP armour, to its end line. Without
// one, it takes the lines of base64 that follow.
func (s *scanner) keyBlock(i int) Match {
	const dashes = "-----"
	start := i + len("-----BEGIN ")
	end := skip(s.text, start, upper|digit|blank)
	f, label := Match{"private-key", i, end + len(dashes)}, s.text[start:end]
	switch {
	case !strings.HasPrefix(s.text[end:], dashes):
		return Match{}
	case label == "PGP PRIVATE KEY BLOCK":
		f.Kind = "pgp-private-key"
	case !strings.HasSuffix(label, "PRIVATE KEY"):
		return Match{}
	}
	if !s.unreadKey {
		if n := strings.Index(s.text[f.End:], "-----END "); n >= 0 {
			f.End = skip(s.text, skip(s.text, f.End+n+len("-----END "), upper|digit|blank), hyphen)
			return f
		}
		s.unreadKey = true
	}
	for {
		line := skip(s.text, f.End, space)
		next := skip(s.text, line, base64Std)
		if next-line < 16 {
			return f
		}
		f.End = next
	}
}

// jwt matches a token from the dot after its header. Starting from the header
// instead would read a long run of would-be headers over and over.
func jwt(text string, firstDot int) Match {
	const opening = "eyJ" // how a JSON object starts in base64
	const shortest = len(opening) + 10
	secondDot := skip(text, firstDot+1, base64URL)
	if secondDot-(firstDot+1) < shortest || at(text, secondDot) != '.' {
		return Match{}
	}
	if end := skip(text, secondDot+1, base64URL); end-(secondDot+1) >= 10 {
		for start := skipBack(text, firstDot, base64URL); firstDot-start >= shortest; start++ {
			if strings.HasPrefix(text[start:], opening) && !is(at(text, start-1), alnum) {
				return Match{"jwt", start, end}
			}
		}
	}
	return Match{}
}
