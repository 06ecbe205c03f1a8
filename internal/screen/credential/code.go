package credential

import "strings"

// typeNames are what a declaration has after a secret's name and a colon.
var typeNames = setOf(`str string String bytes bytearray Bytes Buffer Uint8Array char int number bool boolean any Any object
	AnyStr SecretStr SecretBytes SecretString SecureString Optional Option Union Text None`)

// isCode reports whether the unquoted value v, which the = or : at mark gives to a name,
// is a type or an expression of a program.
func (s *scanner) isCode(name span, mark int, v span) bool {
	value, operator := s.of(v), strings.TrimSpace(s.text[mark:v.start])
	head := value[:skip(value, 0, nameByte)]
	next, isSpaced := at(s.text, v.start+len(head)), mark > name.end
	switch {
	case hasPrefix(s.of(name), "self.", "this."), isSpaced && head == "await":
		return true
	case operator == ":" && typeNames[head] && (head == value || isOneOf(next, ")[<|,;=")):
		return true
	case head != "" && isOneOf(next, "(["):
		return isCall(head, value[len(head):], isSpaced)
	case !isWords(value) || has(value, digit):
		return false
	case at(value, 0) == '&' || isSpaced && strings.Contains(value, "."):
		return true
	case head == "" || strings.Contains(head, "-") || head != value && !isOneOf(next, "),:"):
		return false
	}
	return s.isVariable(name, operator, span{v.start, v.start + len(head)})
}

// isCall tells getpass() and form["pw"] from a password with a bracket in it, such as Summer(2026).
func isCall(function, arguments string, isSpaced bool) bool {
	if is(function[0], upper) && is(at(arguments, 1), digit) {
		return false
	}
	return !has(function, upper) || isWords(function) || isSpaced && (!has(function, digit) || strings.Contains(function, "."))
}

// isVariable reports whether v, which is one word, is a program's variable. A file of settings could
// have a password there, so the rest of the line must tell.
func (s *scanner) isVariable(name span, operator string, v span) bool {
	before, word, after := s.text[:skipBack(s.text, name.start, blank)], s.of(v), s.text[v.end:]
	isSpaced, next := is(at(s.text, name.end), blank), at(after, skip(after, 0, blank))
	isSecretsName := !is(word[0], upper) && namesSecret(word)
	switch {
	case operator == ":=" && isSpaced, operator == "==", operator == "===":
		return true
	case operator == "=" && isSpaced:
		return isSecretsName || hasSuffix(before, ",", "const", "let", "var") || hasPrefix(after, " if ", " or ", " + ", " ?? ", " || ")
	case operator == "=" && next == ')' && (hasSuffix(before, "(", ",") || word == "None" || hasPrefix(word, "self.", "this.")),
		operator == "=" && next == ',' && strings.HasSuffix(before, "("): // an argument by name
		return true
	}
	endsExpression := isOneOf(next, ",)") || operator == ":" && isOneOf(next, ";}")
	return isSecretsName && (endsExpression || strings.Contains(word, "."))
}

// isIdentifier reports whether a word with a number in it is mostly capitalised words, as is SigV4QueryAuth.
func isIdentifier(word string) bool {
	number := skipTo(word, 0, digit)
	if end := skip(word, number, digit); end-number > 3 || has(word[end:], digit) {
		return false
	}
	inWords := 0
	for i := 0; i < len(word); {
		end := skip(word, i+1, lower)
		if (i == 0 || is(word[i], upper)) && end-i >= 3 && strings.ContainsAny(word[i:end], "aeiouyAEIOU") {
			inWords += end - i
		}
		i = end
	}
	return inWords*4 >= len(word)*3
}

// A login is a function that takes a password after a user's name.
type login struct {
	suffix   string // of the function's name, in any case
	argument int    // which is the password, from 0
}

// logins are tried in order.
var logins = []login{
	{"getConnection", 2}, {"ClientSecretCredential", 2}, {"PlainAuth", 2}, {"getCredential", 0}, {"getCredentials", 0},
	{"www_authenticate", 0},
	{"credential", 1}, {"credentials", 1}, {"auth", 1}, {"login", 1}, {"authenticate", 1}, {"authentication", 1},
	{"AuthenticationToken", 1}, {"UserPassword", 1}, {"AndPassword", 1},
}

// findInLogin judges the password in NetworkCredential("ada", "…"), auth=("ada", "…") and their like.
func (s *scanner) findInLogin(name span) {
	open := name.end
	if mark := skip(s.text, open, blank); at(s.text, mark) == '=' {
		open = skip(s.text, mark+1, blank)
	}
	if at(s.text, open) != '(' {
		return
	}
	for _, l := range logins {
		if hasPrefixFold(s.text[max(name.start, name.end-len(l.suffix)):name.end], l.suffix) {
			if v, ok := s.quotedArgument(open, l.argument); ok && l.argument > 0 {
				s.judge(NamedSecret, always, v)
			}
			s.mention = mention{end: name.end}
			return
		}
	}
}

// quotedArgument returns argument n of the call whose parenthesis is at open, if that argument is a string.
func (s *scanner) quotedArgument(open, n int) (v span, ok bool) {
	const longestCall = 512
	call := scanner{text: s.text[:min(len(s.text), open+longestCall)]}
	for i := open + 1; i < len(call.text); i++ {
		switch c := s.text[i]; {
		case c == '"' || c == '\'':
			if v = call.valueAt(i); n == 0 {
				return v, is(at(s.text, v.end), quote)
			}
			i = max(i, v.end)
		case c == ',':
			n--
		case c == '(' || c == ')' || n == 0 && !is(c, space):
			return span{}, false
		}
	}
	return span{}, false
}
