package screen

import "strings"

// URLPasswords returns the passwords in URLs such as scheme://user:password@host.
// A finding spans the password alone, so that a caller can tell a placeholder.
func URLPasswords(text string) []Finding { return collect(eachURLPassword, text) }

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
			found(Finding{URLPassword, colon + 1, sign})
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
	return !strings.ContainsFunc(s, IsSpace)
}
