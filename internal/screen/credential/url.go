package credential

import "strings"

// scanURLs finds the password before the @ of a URL or of Go's MySQL address, and a token in the user's place.
func (s *scanner) scanURLs() {
	for from := 0; ; {
		n := strings.IndexByte(s.text[from:], '@')
		if n < 0 {
			return
		}
		sign := from + n
		start := sign
		for start > from && !is(s.text[start-1], space) && s.text[start-1] != '/' {
			start--
		}
		host := skip(s.text, sign+1, nameByte)
		for at(s.text, host) == '@' { // The password has an @ in it.
			sign, host = host, skip(s.text, host+1, nameByte)
		}
		switch scheme := strings.LastIndex(s.text[from:start], "://") + from; {
		case strings.HasSuffix(s.text[:start], "://") && is(at(s.text, start-4), alnum):
			s.findInUserInfo(span{start, sign})
		case scheme >= from && at(s.text, start-1) == '/': // The password may be base64, with a slash in it.
			user, password, _ := strings.Cut(s.text[scheme+len("://"):sign], ":")
			if hasOnly(user, nameByte) && hasOnly(password, base64Std) && at(password, skip(password, 0, digit)) != '/' {
				s.judge("url-password", ifNotWords, span{sign - len(password), sign})
			}
		case strings.HasPrefix(s.text[sign:], "@tcp("):
			s.findInUserInfo(span{start + strings.LastIndexAny(s.text[start:sign], `"'=`) + 1, sign})
		case strings.Contains(s.text[max(0, start-64):start], "jdbc:oracle:") && at(s.text, start-1) == '/':
			s.judge("url-password", always, span{start, sign})
		}
		from = sign + 1
	}
}

func (s *scanner) findInUserInfo(info span) {
	user, password, hasPassword := strings.Cut(s.of(info), ":")
	if strings.ContainsAny(user, `"',?#<>`) { // The URL has ended, as in {"url":"https://host","to":"a@b"}.
		return
	}
	if len(user) >= 20 && (password == "" || password == "x-oauth-basic") {
		s.judge("url-password", ifRandom, span{info.start, info.start + len(user)})
	} else if hasPassword && isPassword(password, s.text[info.end:]) && !isPlaceholder(password) && !isDescription(password) {
		s.found = append(s.found, Match{"url-password", info.end - len(password), info.end})
	}
}

// isPassword tells one from a port, as in https://host:8443?to=a@b, and from an
// image's tag, as in docker://alpine:3@sha256:….
func isPassword(s, rest string) bool {
	if s == "" || strings.HasPrefix(rest, "@sha256:") {
		return false
	}
	end := skip(s, 0, digit)
	isPort := 0 < end && end <= 5 && (isOneOf(at(s, end), `"'\,`) || at(s, end) == '?' && strings.Contains(s, "="))
	return !isPort
}
