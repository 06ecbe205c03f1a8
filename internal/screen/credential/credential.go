// Package credential finds credentials in plain text.
package credential

import (
	"slices"
	"strings"
	"unicode"
)

// A Finding says that text[Start:End] is a secret of some kind.
type Finding struct {
	Start, End int
	Kind       string
}

// Find returns the credentials in text, in order and without overlaps.
func Find(text string) (found []Finding) {
	eachCredential(text, func(f Finding) { found = append(found, f) })
	eachURLPassword(text, func(f Finding) {
		if !isPlaceholder(text[f.Start:f.End]) {
			found = append(found, f)
		}
	})
	slices.SortFunc(found, func(a, b Finding) int { return a.Start - b.Start })
	end := 0
	return slices.DeleteFunc(found, func(f Finding) bool {
		if f.Start < end {
			return true
		}
		end = f.End
		return false
	})
}

// FindInArgs returns the credentials in each argument of a command, or nil if there are none.
func FindInArgs(args []string) (found [][]Finding) {
	for i, arg := range args {
		in := Find(arg)
		if in == nil && i > 0 && strings.HasPrefix(args[i-1], "--") && SecretName(args[i-1]) && SecretValue(args[i-1], arg) {
			in = []Finding{{0, len(arg), "named-secret"}}
		}
		if in != nil && found == nil {
			found = make([][]Finding, len(args))
		}
		if in != nil {
			found[i] = in
		}
	}
	return found
}

// SecretName reports whether the value of a field, variable, flag, header or parameter of this name is a secret.
func SecretName(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"password", "secret", "api_key", "api-key", "apikey", "access_token", "authorization"}, func(end string) bool { return strings.HasSuffix(name, end) })
}

// SecretValue reports whether value, under a secret's name, is a secret and does not only stand for one.
func SecretValue(name, value string) bool {
	return !isPlaceholder(value) && !strings.EqualFold(name, value)
}

func eachCredential(text string, found func(Finding)) {
	for i := 0; i < len(text); i++ {
		var f Finding
		switch text[i] {
		case '-':
			f = keyBlock(text, i)
		case '.':
			f = jwt(text, i)
		case 'A', 'B', 'b', 'g', 'r', 's', 'x':
			if !isWord(at(text, i-1)) {
				f = token(text, i)
			}
		}
		if f.Kind != "" {
			found(f)
			i = f.End - 1
		}
	}
}

func isWord(c byte) bool         { return isAlnum(c) || c == '_' }
func isBase64URL(c byte) bool    { return isWord(c) || c == '-' }
func isUpperOrDigit(c byte) bool { return isUpper(c) || isDigit(c) }
func isAlnumOrDash(c byte) bool  { return isAlnum(c) || c == '-' }

// token matches the credentials that a prefix gives away, at the start of a word.
func token(text string, i int) Finding {
	kind, end := "", 0
	starts := func(prefix string) bool { return strings.HasPrefix(text[i:], prefix) }
	switch text[i] {
	case 'A':
		if starts("AKIA") || starts("ASIA") {
			kind, end = "aws-key-id", exactly(16, isUpperOrDigit, text, i+4)
		} else if starts("AIza") {
			kind, end = "google-api-key", exactly(35, isBase64URL, text, i+4)
		}
	case 'g':
		if starts("github_pat_") {
			kind, end = "github-token", atLeast(20, isWord, text, i+11)
		} else if starts("gh") && at(text, i+3) == '_' && isOneOf(text[i+2], "opsru") {
			kind, end = "github-token", atLeast(20, isWord, text, i+4)
		}
	case 'x':
		if starts("xox") && at(text, i+4) == '-' && isOneOf(text[i+3], "abprs") {
			kind, end = "slack-token", atLeast(10, isAlnumOrDash, text, i+5)
		}
	case 's', 'r':
		if starts("sk-") {
			kind, end = "api-secret-key", atLeast(20, isBase64URL, text, i+3)
		} else if strings.HasPrefix(text[i+1:], "k_live_") {
			kind, end = "stripe-live-key", atLeast(16, isAlnum, text, i+8)
		}
	case 'b', 'B':
		kind, end = "bearer-token", bearer(text, i)
	}
	if end == 0 {
		return Finding{}
	}
	return Finding{i, end, kind}
}

// atWordEdge reports whether a word starts or ends just before text[i].
func atWordEdge(text string, i int) bool { return isWord(at(text, i-1)) != isWord(at(text, i)) }

// atLeast returns the furthest edge of a word that n or more bytes of the class
// lead to from i, or 0.
func atLeast(n int, class func(byte) bool, text string, i int) int {
	for end := skip(text, i, class); end >= i+n; end-- {
		if atWordEdge(text, end) {
			return end
		}
	}
	return 0
}

// exactly returns i+n if n bytes of the class lead from i to the edge of a word, or 0.
func exactly(n int, class func(byte) bool, text string, i int) int {
	if end := i + n; end <= len(text) && atWordEdge(text, end) && skip(text[:end], i, class) == end {
		return end
	}
	return 0
}

// bearer returns the end of the token that "Bearer" at i introduces, or 0.
func bearer(text string, i int) int {
	afterScheme := i + len("bearer")
	if afterScheme > len(text) || !isLetter(text[i+1]) || !strings.EqualFold(text[i:afterScheme], "bearer") {
		return 0
	}
	start := len(text) - len(strings.TrimLeftFunc(text[afterScheme:], isSpace))
	if start == afterScheme {
		return 0
	}
	end := skip(text, start, func(c byte) bool { return isBase64URL(c) || isOneOf(c, ".~+/=") })
	if end-start < 20 {
		return 0
	}
	return end
}

// keyBlock matches the first line of a private key in PEM or PGP armour.
func keyBlock(text string, i int) Finding {
	const dashes, opening = "-----", "-----BEGIN "
	if !strings.HasPrefix(text[i:], opening) {
		return Finding{}
	}
	start := i + len(opening)
	end := skip(text, start, func(c byte) bool { return isUpper(c) || c == ' ' })
	switch label, closed := text[start:end], strings.HasPrefix(text[end:], dashes); {
	case closed && strings.HasSuffix(label, "PRIVATE KEY"):
		return Finding{i, end + len(dashes), "private-key"}
	case closed && label == "PGP PRIVATE KEY BLOCK":
		return Finding{i, end + len(dashes), "pgp-private-key"}
	}
	return Finding{}
}

// jwt matches a token from the dot after its header. Starting from the header
// instead would read a long run of would-be headers over and over.
func jwt(text string, dot int) Finding {
	const opening = "eyJ" // how a JSON object starts in base64
	const shortest = len(opening) + 10
	if !strings.HasPrefix(text[dot+1:], opening) {
		return Finding{}
	}
	secondDot := skip(text, dot+1, isBase64URL)
	if secondDot-(dot+1) < shortest || at(text, secondDot) != '.' {
		return Finding{}
	}
	if end := atLeast(10, isBase64URL, text, secondDot+1); end != 0 {
		for start := skipBack(text, dot, isBase64URL); dot-start >= shortest; start++ {
			if strings.HasPrefix(text[start:], opening) && atWordEdge(text, start) {
				return Finding{start, end, "jwt"}
			}
		}
	}
	return Finding{}
}

func eachURLPassword(text string, found func(Finding)) {
	if !strings.Contains(text, "://") {
		return
	}
	for sign := -1; ; {
		// Each step passes a slash and an @, so no byte is read more than a few times.
		slash := skip(text, sign+1, func(c byte) bool { return c != '/' })
		if sign = skip(text, slash, func(c byte) bool { return c != '@' }); sign == len(text) {
			return
		}
		start := skipBack(text, sign, func(c byte) bool { return c != '/' })
		if !strings.HasSuffix(text[:start], "://") || !isAlnum(at(text, start-4)) {
			continue
		}
		colon := skip(text[:sign], start, isInUser)
		if password := text[min(colon+1, sign):sign]; text[colon] == ':' && isPassword(password, text[sign:]) {
			found(Finding{colon + 1, sign, "url-password"})
		}
	}
}

// isInUser leaves out what ends a URL that has no path, as in {"url":"https://host","to":"a@b"}.
func isInUser(c byte) bool {
	switch c {
	case ':', '"', '\'', ',', '?', '#', '<', '>':
		return false
	}
	return c > ' '
}

// isPassword tells one from a port, as in https://host:8443?to=a@b, and from an
// image's tag, as in docker://alpine:3@sha256:….
func isPassword(s, rest string) bool {
	if s == "" || strings.HasPrefix(rest, "@sha256:") {
		return false
	}
	if end := skip(s, 0, isDigit); 0 < end && end <= 5 && (isOneOf(at(s, end), `"'\,`) || at(s, end) == '?' && strings.Contains(s, "=")) {
		return false
	}
	return !strings.ContainsFunc(s, isSpace)
}

// at returns text[i], or 0 outside the text.
func at(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

// skip returns the position of the first byte from i on that is not in the class.
func skip(text string, i int, class func(byte) bool) int {
	for i < len(text) && class(text[i]) {
		i++
	}
	return i
}

// skipBack returns the start of the bytes of the class that end just before i.
func skipBack(text string, i int, class func(byte) bool) int {
	for i > 0 && class(text[i-1]) {
		i--
	}
	return i
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isUpper(c &^ ('a' - 'A')) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }

func isOneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

// isSpace reports whether Achromat takes r for white space. It is written in
// JavaScript, where U+FEFF is white space and U+0085 is not.
func isSpace(r rune) bool { return r == '\uFEFF' || unicode.IsSpace(r) && r != '\u0085' }

// isPlaceholder reports whether a URL's password only stands for one.
func isPlaceholder(password string) bool {
	if skip(password, 0, func(c byte) bool { return c == '*' || c == 'x' || c == 'X' || c == '.' }) == len(password) {
		return true
	}
	for _, marks := range [...][2]string{{"[", "]"}, {"<", ">"}, {"${", "}"}, {"$(", ")"}, {"{{", "}}"}, {"{", "}"}, {"%", "%"}} {
		if name, ok := strings.CutPrefix(password, marks[0]); ok && strings.HasSuffix(name, marks[1]) {
			name = strings.TrimSuffix(name, marks[1])
			return isVariable(name) || skip(name, 0, func(c byte) bool { return isLetter(c) || isOneOf(c, "_-.") }) == len(name)
		}
	}
	return password == "%s" || strings.EqualFold(password, "redacted") || strings.EqualFold(password, "placeholder") ||
		at(password, 0) == '$' && isVariable(password[1:]) || strings.HasPrefix(password, "PLACEHOLDER_") && isVariable(password)
}

func isVariable(name string) bool {
	return isUpper(at(name, 0)) && skip(name, 0, func(c byte) bool { return isUpperOrDigit(c) || c == '_' }) == len(name)
}
