// Package target puts a request's host and target into the one form that is
// routed on, signed and sent.
//
// Achromat verifies a signature against the URL as its edge and a WHATWG parser
// hand it over, not against the bytes on the wire. The form made here is one
// that neither of them changes.
package target

import (
	"cmp"
	"net/url"
	"path"
	"strconv"
	"strings"
)

// Normalize returns the normal form of an origin-form request target, which
// must start with a slash.
//
// That is RFC 3986's normal form: unreserved escapes decoded, other escapes in
// upper case, illegal bytes escaped, dot segments resolved. In addition,
// backslashes and repeated slashes in the path become one slash, ' is escaped
// in the query, and a fragment or an empty query is dropped.
func Normalize(raw string) (escapedPath, query string) {
	raw, _, _ = strings.Cut(raw, "#")
	escapedPath, query, _ = strings.Cut(raw, "?")
	escapedPath = escape(strings.ReplaceAll(escapedPath, `\`, "/"), "/:@!$&'()*+,;=")
	return clean(escapedPath), escape(query, "/:@!$&()*+,;=?")
}

// URL returns a URL without a host whose RequestURI is exactly the given path
// and query, which must be in normal form.
func URL(escapedPath, query string) *url.URL {
	decoded, _ := url.PathUnescape(escapedPath) // The normal form has no bad escape.
	return &url.URL{Path: decoded, RawPath: escapedPath, RawQuery: query}
}

// Path is EscapedPath for a URL made by [URL], without the cost of checking it again.
func Path(u *url.URL) string { return cmp.Or(u.RawPath, u.Path) }

// Under reports whether p is prefix itself or lies below it. Only whole
// segments match.
func Under(p, prefix string) bool {
	rest, ok := strings.CutPrefix(p, strings.TrimSuffix(prefix, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// Loosely returns the path as the most forgiving router would see it: decoded,
// in lower case and with no final slash. Rules that refuse a route match on
// this, so that no other spelling slips past them.
func Loosely(u *url.URL) string {
	return path.Clean(strings.ToLower(strings.ReplaceAll(u.Path, `\`, "/")))
}

// clean merges slashes and resolves dot segments, keeping a final slash.
func clean(p string) string {
	cleaned := path.Clean(p)
	isDir := strings.HasSuffix(p, "/") || strings.HasSuffix(p, "/.") || strings.HasSuffix(p, "/..")
	if isDir && cleaned != "/" {
		return cleaned + "/"
	}
	return cleaned
}

// escape normalises the escapes in s, and escapes each byte that is neither
// unreserved nor in legal.
func escape(s, legal string) string {
	const digits = "0123456789ABCDEF"
	out := make([]byte, 0, 128)
	for i := 0; i < len(s); i++ {
		c, literal := s[i], strings.IndexByte(legal, s[i]) >= 0
		if c == '%' && i+2 < len(s) {
			if decoded, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				c = byte(decoded)
				i += 2
			}
		}
		if literal || unreserved(c) {
			out = append(out, c)
		} else {
			out = append(out, '%', digits[c>>4], digits[c&15])
		}
	}
	if string(out) == s {
		return s
	}
	return string(out)
}

func unreserved(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' ||
		c == '-' || c == '.' || c == '_' || c == '~'
}
