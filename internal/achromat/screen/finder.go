package screen

import (
	"slices"
	"strings"

	"sidesign/internal/rawjson"
)

const (
	// shortestMatch is the length of a@b.cd. No built-in kind is shorter.
	shortestMatch = 6

	// A token or key below these lengths could be a word of any request.
	shortestToken, shortestKey = 16, 8

	// shortestCredential is the length of the shortest Slack token.
	shortestCredential = 15
)

// A finder knows all that one request must not hold.
type finder struct {
	patterns         Patterns
	token, aigentKey string
}

// kinds returns each kind in a piece of text once, or nil. It reads the text as it
// is and then peeled, since either form can hide what the other shows.
func (f *finder) kinds(text string) []Kind {
	if len(text) < shortestMatch && f.patterns == nil {
		return nil
	}
	found := f.appendKinds(nil, text)
	if peeled := peel(text); len(peeled) != len(text) {
		found = f.appendKinds(found, peeled)
	}
	return found
}

func (f *finder) appendKinds(found []Kind, text string) []Kind {
	found = f.patterns.appendKinds(found, text)
	if len(text) < shortestMatch {
		return found
	}
	if len(f.aigentKey) >= shortestKey && strings.Contains(text, f.aigentKey) {
		found = appendOnce(found, AIgentKey)
	}
	if len(text) >= shortestCredential {
		found = f.appendTokens(found, text)
	}
	eachURLPassword(text, func(match Finding) {
		if !slices.Contains(found, match.Kind) && !isPlaceholder(text[match.Start:match.End]) {
			found = append(found, match.Kind)
		}
	})
	eachPersonal(text, func(match Finding) {
		if !slices.Contains(found, match.Kind) && (match.Kind != EmailAddress || isMailbox(text, match)) {
			found = append(found, match.Kind)
		}
	})
	return found
}

// appendTokens looks for the kinds that have at least shortestCredential bytes.
func (f *finder) appendTokens(found []Kind, text string) []Kind {
	add := func(kind Kind, isThere bool) {
		if isThere {
			found = appendOnce(found, kind)
		}
	}
	add(ClientToken, hasClientToken(text) || len(f.token) >= shortestToken && strings.Contains(text, f.token))
	add(GitLabToken, hasGitLabToken(text))
	add(AWSSecretKey, hasAWSSecretKey(text))
	add(BasicLogin, hasBasicLogin(text))
	eachCredential(text, func(match Finding) { add(match.Kind, true) })
	return found
}

func appendOnce(kinds []Kind, kind Kind) []Kind {
	if slices.Contains(kinds, kind) {
		return kinds
	}
	return append(kinds, kind)
}

// isPlaceholder reports whether a URL's password only stands for one.
func isPlaceholder(password string) bool {
	if skip(password, 0, func(c byte) bool { return c == '*' || c == 'x' || c == 'X' || c == '.' }) == len(password) {
		return true
	}
	password = peel(password)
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

// isMailbox tells a person's address from what is only written like one: a Git
// remote, a URL's user and host, an image for dense screens, a systemd unit or a
// Google service account.
func isMailbox(text string, match Finding) bool {
	user, host, _ := strings.Cut(text[match.Start:match.End], "@")
	if user == "git" || isDigit(host[0]) && strings.HasPrefix(host[1:], "x.") && strings.Count(host, ".") == 1 {
		return false
	}
	if strings.HasSuffix(host, ".service") || strings.HasSuffix(host, ".gserviceaccount.com") {
		return false
	}
	start := skipBack(text, match.Start, func(c byte) bool { return c > ' ' && c != '/' && c != '@' && c != '?' && c != ',' && c != '"' })
	inURL := strings.HasSuffix(text[:start], "://")
	return !inURL || strings.HasSuffix(text[:start], "mailto://")
}

// peel undoes the encodings that text keeps inside a JSON string, or in a body that
// is no JSON: backslash and percent escapes, however often they were applied, and
// the zero bytes of UTF-16. It returns text itself if there are none.
func peel(text string) string {
	first := plainRun(text, 0)
	if first == len(text) {
		return text
	}
	text = strings.ReplaceAll(text, "\x00", "")
	plain := append(make([]byte, 0, len(text)), text[:first]...)
	for i := first; i < len(text); {
		c, n := text[i], 0
		switch i++; c {
		case '\\':
			i = skip(text, i, func(c byte) bool { return c == '\\' })
			plain, n = rawjson.AppendEscape(plain, text[i:])
		case '%':
			last := byte('%') // While an escape gives another %, the digits after it go on.
			for b, ok := rawjson.HexByte(text[i:]); ok && last == '%'; b, ok = rawjson.HexByte(text[i+n:]) {
				last, n = b, n+2
			}
			if n > 0 {
				plain = append(plain, last)
			}
		}
		if i += n; n == 0 {
			plain = append(plain, c)
		}
		end := plainRun(text, i)
		plain, i = append(plain, text[i:end]...), end
	}
	return string(plain)
}

func plainRun(text string, i int) int {
	for i < len(text) && text[i] != '\\' && text[i] != '%' && text[i] != 0 {
		i++
	}
	return i
}
