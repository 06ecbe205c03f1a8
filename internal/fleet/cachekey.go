package fleet

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"sidesign/internal/service"
)

// maxArgumentDepth is the service's limit. Deeper arguments are left for it to refuse.
const maxArgumentDepth = 8

// A digest stands for a sequence of strings. Argument paths are kept as digests
// because, spelled out, a small body's could take a hundred megabytes.
type digest [sha256.Size]byte

// then returns the digest of d's sequence followed by s.
func (d digest) then(s string) digest { return sha256.Sum256(append(d[:], s...)) }

// cacheKeyOf returns the key of a recall, or false if it must bypass the cache.
func cacheKeyOf(identity string, req *http.Request) (digest, bool) {
	for _, value := range req.Header.Values("Cache-Control") {
		for directive := range strings.SplitSeq(strings.ToLower(value), ",") {
			if directive = strings.TrimSpace(directive); directive == "no-cache" || directive == "no-store" {
				return digest{}, false
			}
		}
	}
	if req.URL.RawQuery != "" { // None is documented, so there is no telling what one would change.
		return digest{}, false
	}
	return cacheKey(identity, service.Body(req))
}

// cacheKey digests what the service matches a recall on. It gives up on any body
// that the service might read differently than this does.
func cacheKey(identity string, body []byte) (digest, bool) {
	if !utf8.Valid(body) || !json.Valid(body) {
		return digest{}, false
	}
	p := recallParser{Decoder: json.NewDecoder(bytes.NewReader(body))}
	p.UseNumber()
	var domain, tool, description string
	ok := p.next() == json.Delim('{') && p.members(func(name string) (ok bool) {
		switch name {
		case "domain":
			domain, ok = p.text()
		case "tool":
			tool, ok = p.text()
		case "task_description":
			description, ok = p.text()
		case "arguments":
			ok = p.next() == json.Delim('{') && p.object(digest{}, 1)
		}
		return ok
	})
	if !ok || domain == "" || tool == "" || description == "" || len(p.paths) == 0 {
		return digest{}, false
	}

	key := digest{}.then(identity).then(domain).then(tool).then(normalizeDescription(description))
	slices.SortFunc(p.paths, func(a, b digest) int { return bytes.Compare(a[:], b[:]) })
	for _, path := range slices.Compact(p.paths) {
		key = key.then(string(path[:]))
	}
	return key, true
}

// normalizeDescription does as the service does. That is written in JavaScript,
// where U+FEFF is white space and U+0085 is not.
func normalizeDescription(s string) string {
	isSpace := func(r rune) bool { return r == '\uFEFF' || r != '\u0085' && unicode.IsSpace(r) }
	return strings.Join(strings.FieldsFunc(norm.NFC.String(s), isSpace), " ")
}

// A recallParser reads valid JSON token by token, because unmarshalling would
// hide repeated names and ignore their case.
type recallParser struct {
	*json.Decoder
	paths []digest
}

func (p *recallParser) next() json.Token {
	token, _ := p.Token() // The text is valid.
	return token
}

// text refuses U+FFFD, which is what the decoder makes of every lone surrogate.
func (p *recallParser) text() (string, bool) {
	s, ok := p.next().(string)
	return s, ok && !strings.ContainsRune(s, utf8.RuneError)
}

// members reads the rest of an object, leaving each value to read.
func (p *recallParser) members(read func(name string) bool) bool {
	seen := map[string]bool{}
	for p.More() {
		name, ok := p.text()
		if !ok || seen[name] || !read(name) {
			return false
		}
		seen[name] = true
	}
	p.next()
	return true
}

// object collects the paths in the rest of an object.
func (p *recallParser) object(parent digest, depth int) bool {
	return p.members(func(name string) bool {
		path := parent.then(name)
		p.paths = append(p.paths, path)
		return p.value(path, depth)
	})
}

// value collects the paths in the next value. An array's items count as the array's own.
func (p *recallParser) value(path digest, depth int) bool {
	open, nests := p.next().(json.Delim)
	switch {
	case !nests:
		return true
	case depth == maxArgumentDepth:
		return false
	case open == '{':
		return p.object(path, depth+1)
	}
	for p.More() {
		if !p.value(path, depth+1) {
			return false
		}
	}
	p.next()
	return true
}
