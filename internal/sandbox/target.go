package sandbox

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// A target is a request's URL after Cloudflare's edge and a WHATWG parser have
// had their way with it. Achromat routes on this and verifies signatures over
// it; the bytes that the client sent never reach it.
type target struct{ host, path, query string }

// parseTarget reports false for a target that the edge would refuse.
func parseTarget(r *http.Request) (target, bool) {
	raw := r.RequestURI
	if !strings.HasPrefix(raw, "/") {
		raw = r.URL.RequestURI() // the absolute form, or a request that crossed no socket
	}
	if strings.ContainsAny(raw, `"<>`) {
		return target{}, false
	}
	raw, _, _ = strings.Cut(raw, "#")
	path, query, _ := strings.Cut(raw, "?")

	defaultPort := ":80"
	if r.TLS != nil {
		defaultPort = ":443"
	}
	return target{
		host:  strings.TrimSuffix(strings.ToLower(r.Host), defaultPort),
		path:  resolveSegments(recode(strings.ReplaceAll(path, `\`, "/"), "!$&'()*+,;=:@/")),
		query: recode(query, "!$&()*+,;=:@/?"),
	}, true
}

func (t target) pathAndQuery() string {
	if t.query == "" {
		return t.path
	}
	return t.path + "?" + t.query
}

// parameters parses the query. Unlike Go, a WHATWG parser takes a semicolon for data.
func (t target) parameters() url.Values {
	values, _ := url.ParseQuery(strings.ReplaceAll(t.query, ";", "%3B")) // recode leaves no bad escape
	return values
}

// recode writes unreserved bytes bare, leaves the delimiters bare or escaped as
// they came, and escapes all else, in upper case.
func recode(s, delimiters string) string {
	var out []byte
	for i := 0; i < len(s); i++ {
		c, escaped := s[i], false
		if c == '%' && i+2 < len(s) {
			if b, err := hex.DecodeString(s[i+1 : i+3]); err == nil {
				c, escaped = b[0], true
				i += 2
			}
		}
		if strings.IndexByte(alphanumerics+"-._~", c) >= 0 || !escaped && strings.IndexByte(delimiters, c) >= 0 {
			out = append(out, c)
		} else {
			out = fmt.Appendf(out, "%%%02X", c)
		}
	}
	return string(out)
}

// resolveSegments merges slashes and resolves dot segments. Unlike path.Clean
// it keeps a final slash, which names another route.
func resolveSegments(path string) string {
	var kept []string
	directory := false
	for segment := range strings.SplitSeq(path, "/") {
		directory = segment == "" || segment == "." || segment == ".."
		if !directory {
			kept = append(kept, segment)
		} else if segment == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
	}
	if directory {
		kept = append(kept, "")
	}
	return "/" + strings.Join(kept, "/")
}
