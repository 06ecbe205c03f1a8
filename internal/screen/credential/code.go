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
	case strings.HasPrefix(s.of(name), "self.") || strings.HasPrefix(s.of(name), "this."):
		return true
	case operator == ":" && typeNames[head] && (head == value || isOneOf(next, ")[<|,;=")):
		return true
	case head != "" && isOneOf(next, "(["): // getpass() or form["pw"], but not Summer(2026)
		isNumbered := is(head[0], upper) && is(at(value, len(head)+1), digit)
		return !has(head, upper) || !isNumbered && (isWords(head) || isSpaced && (!has(head, digit) || strings.Contains(head, ".")))
	case operator == "=" && next == ')' && (head == "None" || hasPrefix(head, "self.", "this.")), isSpaced && head == "await":
		return true
	case !isWords(value) || has(value, digit):
		return false
	case at(value, 0) == '&' || isSpaced && strings.Contains(value, "."):
		return true
	case head == "" || strings.Contains(head, "-") || head != value && !isOneOf(next, "),:"):
		return false
	}
	// The value is one name. A file of settings could have a password there, so the rest of the line must tell.
	before := s.text[:skipBack(s.text, name.start, blank)]
	isSecretsName := !is(head[0], upper) && namesSecret(head)
	switch {
	case operator == ":=" && isSpaced, operator == "==", operator == "===":
		return true
	case operator == "=" && isSpaced:
		return isSecretsName || hasSuffix(before, ",", "const", "let", "var") ||
			hasPrefix(s.text[v.end:], " if ", " or ", " + ", " ?? ", " || ")
	case operator == "=": // an argument by name
		return next == ')' && hasSuffix(before, "(", ",") || next == ',' && strings.HasSuffix(before, "(") ||
			isSecretsName && (isOneOf(next, ",)") || strings.Contains(head, "."))
	}
	return isSecretsName && (isOneOf(at(s.text, skip(s.text, v.start+len(head), blank)), ",;)}") || strings.Contains(head, "."))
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
	if !isOneOf(at(s.text, open), "(= ") {
		return
	}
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
