package screen

import "strings"

// URLPasswords returns the passwords in URLs such as scheme://user:password@host.
// A finding spans the password alone, so that a caller can tell a placeholder.
func URLPasswords(text string) []Finding { return collect(eachURLPassword, text) }

func eachURLPassword(text string, found func(Finding)) {
	for start := 0; ; {
		n := strings.Index(text[start:], "://")
		if n < 0 {
			return
		}
		hasScheme := isAlnum(at(text, start+n-1))
		start += n + len("://")
		n = strings.IndexFunc(text[start:], func(r rune) bool { return r == '@' || r == '/' || (r <= ' ' || r > '~') && IsSpace(r) })
		if !hasScheme || n < 0 || text[start+n] != '@' {
			continue
		}
		if _, password, _ := strings.Cut(text[start:start+n], ":"); password != "" && !isPortAndQuery(password) {
			found(Finding{URLPassword, start + n - len(password), start + n})
		}
	}
}

// isPortAndQuery tells https://host:8443?to=a@b from a URL with a password.
func isPortAndQuery(s string) bool {
	end := skip(s, 0, isDigit)
	return 0 < end && end <= 5 && at(s, end) == '?' && strings.Contains(s, "=")
}
