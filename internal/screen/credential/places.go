package credential

import "strings"

// schemes come before the secret in an Authorization header.
var schemes = setOf(`bearer basic token apikey api-key key bot oauth ssws splunk negotiate ntlm`)

// findAfterName judges what follows a word, if that word is a secret's name.
func (s *scanner) findAfterName(word span) {
	name := s.of(word)
	if len(name) == len("identified") && strings.EqualFold(name, "identified") {
		s.findIdentifiedBy(word.end)
		return
	}
	c := certaintyOf(name)
	if c == noSecret {
		return
	}
	before := at(s.text, word.start-1)
	if before == '$' {
		s.findInVariable(name, c, word.end)
		return
	}
	s.noteMention(word, c)
	i, isPair := s.endOfName(word)
	mark := skip(s.text, i, blank)
	switch b := at(s.text, mark); {
	case b == '=' || b == ':':
		s.findAssigned(name, c, word, mark)
	case b == '>' && before == '<': // an XML element
		if end := mark + 1 + strings.IndexByte(s.text[mark+1:], '<'); end > mark && at(s.text, end+1) == '/' {
			s.judgeNamed(name, c, span{mark + 1, end})
		}
	case b == '(' || b == ',' && i > word.end: // setPassword("…"), define("TOKEN", "…")
		if start := skip(s.text, mark+1, blank); is(at(s.text, start), quote) {
			s.judge(NamedSecret, min(c, ifNotWords), s.valueAt(start))
		}
	case mark == i || b == '-':
	case name[0] == '-' || isPair:
		s.judgeNamed(name, c, s.valueAt(mark))
	case c != ifRandom:
		s.findInProse(name, c, word, mark)
	}
}

// findInVariable judges the string in `$password = "…"`. Anywhere else such a variable, which ends at i, is only read.
func (s *scanner) findInVariable(name string, c certainty, i int) {
	mark := skip(s.text, i, blank)
	start := mark
	for at(s.text, start) == '=' {
		start++
	}
	if open := skip(s.text, start, blank); start > mark && isOneOf(at(s.text, open), `"'`) {
		if v := s.valueAt(open); v.start > open && is(at(s.text, v.end), quote) && !is(at(s.text, v.start), blank) {
			s.judgeNamed(name, c, v)
		}
	}
}

// findIdentifiedBy judges the password in SQL's IDENTIFIED [WITH plugin] BY 'password'.
func (s *scanner) findIdentifiedBy(i int) {
	for by := i; by < min(len(s.text), i+48); by++ {
		if hasPrefixFold(s.text[by:], " by ") {
			v, c := s.valueAt(by+len(" by ")), ifNotWords
			if is(at(s.text, v.start-1), quote) {
				c = always
			}
			s.judge(NamedSecret, c, v)
			return
		}
	}
}

// endOfName returns where a name's closing marks end, and whether a word "value" stands in for it.
func (s *scanner) endOfName(word span) (i int, isPair bool) {
	i = s.skipPairing(word.end)
	isPair = i != word.end
	if is(at(s.text, i), quote) && (is(at(s.text, word.start-1), quote) || isPair) {
		i++
	}
	if at(s.text, i) == ']' { // as in env["TOKEN"] = …
		i++
	}
	return i, isPair
}

// skipPairing passes from a name to the word "value", where the two are given apart, as in
// `name: DB_PASSWORD, value: …` or `--name TOKEN --value …`. If they are not, it returns i.
func (s *scanner) skipPairing(i int) int {
	start := skip(s.text, i, space|quote)
	if at(s.text, start) == ',' {
		start = skip(s.text, start+1, space|quote)
	}
	end := skip(s.text[:min(len(s.text), start+16)], start, nameByte)
	switch word := s.text[start:end]; {
	case word == "--value" || word == "--body":
		return end
	case len(word) >= len("value") && strings.EqualFold(word[len(word)-len("value"):], "value") &&
		isOneOf(at(s.text, end), `:="'`):
		return end
	}
	return i
}

// findAssigned judges the value after the = or : at mark.
func (s *scanner) findAssigned(name string, c certainty, word span, mark int) {
	start, isColon := s.startOfValue(word, mark)
	if start < 0 || strings.HasSuffix(s.text[:word.start], "alias ") {
		return
	}
	if strings.HasPrefix(s.text[word.end:], "= ") {
		s.findAfterGap(word, c, span{mark + 1, start})
		return
	}
	if name == "PASS" && !isColon { // With a colon it is the result of a test.
		c = always
	}
	v := s.valueAt(start)
	isBare := v.start == start
	switch next := skip(s.text, v.end, blank); {
	case !isBare:
	case isCookie(name) || schemes[strings.ToLower(s.of(v))] && next > v.end:
		v.end = skipTo(s.text, start, quote|lineEnd)
	case isColon && at(s.text, next) == '=' && is(at(s.text, next+1), blank): // a type, as in `password: str = "…"`
		if v = s.valueAt(skip(s.text, next+1, blank)); !is(at(s.text, v.start-1), quote) {
			return
		}
	case s.budget >= 0 && s.isCode(word, mark, v):
		return
	case isColon && next > v.end && is(at(s.text, next), letter): // A sentence goes on.
		c = min(c, ifNotWords)
	case !isColon && s.budget >= 0:
		v.end = s.endOfParameter(word, v)
	}
	s.judgeNamed(name, c, v)
}

// endOfParameter returns where a value ends if it is in a query or a form, as in ?api_key=…&pretty.
// Elsewhere an ampersand may be part of a password.
func (s *scanner) endOfParameter(name, v span) int {
	const shortestKey = 16
	value, before := s.of(v), at(s.text, name.start-1)
	end := strings.IndexAny(value, "&#")
	if end < 0 {
		return v.end
	}
	isQuery := before == '?' || before == '&' && at(s.text, name.start-2) != '&'
	if isQuery && value[end] == '&' || end >= shortestKey && has(s.of(name), lower) && hasOnly(value[end+1:], lower|underscore) {
		return v.start + end
	}
	return v.end
}

// startOfValue returns where the value after the = or : at mark starts, or -1 if that mark assigns nothing.
func (s *scanner) startOfValue(word span, mark int) (start int, isColon bool) {
	after := mark + 1
	for after < mark+3 && isOneOf(at(s.text, after), "=>") {
		after++
	}
	start = skip(s.text, after, blank)
	isColon = s.text[after-1] == ':'
	switch b := at(s.text, start); {
	case b == ':': // a scope, as in Token::new
		return -1, false
	case isColon && at(s.text, word.start-1) == '/' && start == after && !is(at(s.text, word.start-2), blank):
		// an image's tag or the user in a URL, but not a flag such as /password:…
		return -1, false
	case isColon && at(s.text, word.start-1) == ':': // a part of an ARN
		return -1, false
	case isColon && (b == '|' || b == '>'): // YAML has the value on the next line.
		start = skip(s.text, skipTo(s.text, start, space), space)
	case isColon && b == '-' && start == after: // a shell's default, as in ${TOKEN:-…}
		start++
	}
	return start, isColon
}

// findInProse judges the word after a name and a space, as in SQL, a .netrc file or a sentence.
func (s *scanner) findInProse(name string, c certainty, word span, start int) {
	isStated := hasPrefix(s.text[start:], "is ", "is: ")
	for _, link := range [...]string{"is ", "is: ", "to "} {
		if strings.HasPrefix(s.text[start:], link) {
			start += len(link)
		}
	}
	v := s.valueAt(start)
	before := s.text[max(0, word.start-64):word.start]
	isQuoted := v.start > start && is(at(s.text, v.end), quote) && !is(at(s.text, v.start), blank)
	isStatement := name == "PASSWORD" && v.start > start || name == "requirepass" ||
		isQuoted && strings.EqualFold(name, "password") && (isStated || !s.hasOperands && !endsInFlag(before) && !strings.HasSuffix(before, "%")) ||
		name == "password" && strings.Contains(before, "login ") && strings.Contains(before, "machine ")
	switch {
	case isStatement:
		s.judge(NamedSecret, always, v)
	case s.hasOperands && !isStated: // as in kubectl delete secret NAME
	case v.start == start: // A full stop is the sentence's.
		s.judge(NamedSecret, c-1, span{start, max(start, skipBack(s.text, v.end, dot))})
	default:
		s.judge(NamedSecret, c-1, v)
	}
}

func endsInFlag(text string) bool {
	return at(text, skipBack(text, skipBack(text, len(text), blank), nameByte)) == '-'
}

// judgeNamed is judge for a value that may have more in it than the secret.
func (s *scanner) judgeNamed(name string, c certainty, v span) {
	value := s.of(v)
	switch scheme := skip(value, 0, base64URL); {
	case strings.HasPrefix(value, "pass:"): // OpenSSL's form
		s.judge(NamedSecret, always, span{v.start + len("pass:"), v.end})
	case isCookie(name) && strings.Contains(value, "="):
		s.judgeCookies(v)
	case is(at(value, scheme), blank) && isScheme(value[:scheme], value[scheme+1:], c):
		s.budget -= len(value)
		token := s.valueAt(v.start + skip(value, scheme, blank))
		s.judge(NamedSecret, max(c, ifNotWords), span{token.start, min(token.end, v.end)})
	case c == ifRandom && isUUID(value) && takesUUID(name):
		s.judge(NamedSecret, always, v)
	case c == ifRandom && hasSuffix(name, "oken", "OKEN") && (len(value) >= 16 || has(value, upper) && has(value, lower)):
		s.judge(NamedSecret, ifNotWords, v)
	case len(value) == 40 && strings.Contains(strings.ReplaceAll(strings.ToLower(name), "_", ""), "secretaccesskey"):
		s.judge("aws-secret-key", always, v)
	default:
		s.judge(NamedSecret, c, v)
	}
}

// isScheme reports whether a value's first word only says what the rest is. A passphrase may start with such a word too.
func isScheme(first, rest string, c certainty) bool {
	if first = strings.ToLower(first); !schemes[first] {
		return false
	}
	token := rest[:skipTo(rest, 0, space)]
	return c != always || token != "" && (isPlaceholder(token) || token == rest && (first == "bearer" || !isWords(token)))
}

func isCookie(name string) bool {
	return strings.Contains(name, "ookie") || strings.Contains(name, "OOKIE")
}

// judgeCookies judges each value in a list such as "theme=dark; sid=…".
func (s *scanner) judgeCookies(list span) {
	start := list.start
	for cookie := range strings.SplitSeq(s.of(list), ";") {
		if name, value, ok := strings.Cut(cookie, "="); ok {
			c, from := max(certaintyOf(name), ifRandom), start+len(name)+1
			if name = strings.ToLower(name); strings.Contains(name, "sess") || strings.HasSuffix(name, "sid") {
				c = ifNotWords
			}
			s.judge(NamedSecret, c, span{from, from + skipTo(value, 0, space)})
		}
		start += len(cookie) + 1
	}
	s.placedTo = list.end
}

// valueAt returns the value that starts at i: what is between its quotes, or else one word of a
// shell, a URL or a connection string. In doubt it takes more, since a mask must leave none of a secret.
func (s *scanner) valueAt(i int) span {
	text := s.text
	if isOneOf(at(text, i), "NEbru@") && isOneOf(at(text, i+1), `"'`) && is(at(text, i+2), alnum) { // as in N'…' and b"…"
		i++
	}
	if q := at(text, i); q == '"' || q == '\'' {
		for end := i + 1; end < len(text) && !is(text[end], lineEnd); end++ {
			if text[end] == q {
				return span{i + 1, end}
			} else if text[end] == '\\' && q == '"' {
				end++
			}
		}
		i++
	}
	end := i
	for end < len(text) && !is(text[end], space) && !endsValue(text, end, end == i) {
		end++
	}
	s.budget -= (end - i) / 2 // Not every value that is read is judged.
	if isOneOf(at(text, i), "[<{") && at(text, i+1) != '{' {
		if n := strings.IndexAny(text[i:min(len(text), i+64)], "]>}"); n > 0 && isPlaceholder(text[i:i+n+1]) {
			return span{i, i + n + 1}
		}
	}
	for end > i && isOneOf(text[end-1], ",;)]}|&") {
		end--
	}
	if at(text, end) == ')' && strings.Count(text[i:end], "(") > strings.Count(text[i:end], ")") { // as in Summer(2026)
		end++
	}
	return span{i, end}
}

// endsValue reports whether an unquoted value ends before text[i].
func endsValue(text string, i int, isFirst bool) bool {
	switch c, next := text[i], at(text, i+1); c {
	case '"', '\'':
		return true
	case '`':
		return !isFirst
	case '\\':
		return isOneOf(next, "nrt\"'\n")
	case '<':
		return next == '/'
	case '&', '|', ';', ',':
		name := skip(text, i+1, nameByte)
		return next == c || name > i+1 && at(text, name) == '=' // The next command or the next pair.
	}
	return false
}
