package cache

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

// keyOf digests what the service matches a recall on. It returns false if the
// recall must bypass the cache: the agent says so, or the service might read it
// differently than this does.
func keyOf(publicKey string, req *service.Request) (digest, bool) {
	// No query is documented, so there is no telling what one would change.
	if forbidsCaching(req.Header) || req.URL.RawQuery != "" || !utf8.Valid(req.Body) {
		return digest{}, false
	}
	call := req.Call()
	if call.Strays || call.TrapID != "" {
		return digest{}, false
	}
	for _, text := range []string{call.Domain, call.Tool, call.Description} {
		if text == "" || mayBeAltered(text) {
			return digest{}, false
		}
	}
	paths, ok := argumentPaths(call.Arguments)
	if !ok || len(paths) == 0 {
		return digest{}, false
	}

	key := digest{}.then(publicKey).then(call.Domain).then(call.Tool).then(normalizeDescription(call.Description))
	for _, path := range paths {
		key = key.then(string(path[:]))
	}
	return key, true
}

func forbidsCaching(header http.Header) bool {
	for _, value := range header.Values("Cache-Control") {
		for directive := range strings.SplitSeq(strings.ToLower(value), ",") {
			if directive = strings.TrimSpace(directive); directive == "no-cache" || directive == "no-store" {
				return true
			}
		}
	}
	return false
}

// mayBeAltered reports whether decoded text has U+FFFD. Go's decoder turns every
// lone surrogate into that, while the service tells them apart.
func mayBeAltered(text string) bool { return strings.ContainsRune(text, utf8.RuneError) }

// normalizeDescription does as the service does. That is written in JavaScript,
// where U+FEFF is white space and U+0085 is not.
func normalizeDescription(s string) string {
	isSpace := func(r rune) bool { return r == '\uFEFF' || r != '\u0085' && unicode.IsSpace(r) }
	return strings.Join(strings.FieldsFunc(norm.NFC.String(s), isSpace), " ")
}

// argumentPaths returns the sorted, distinct paths of the members of a JSON object,
// at every depth. It returns false if a name is repeated or the nesting too deep.
func argumentPaths(arguments json.RawMessage) ([]digest, bool) {
	p := pathParser{Decoder: json.NewDecoder(bytes.NewReader(arguments))}
	p.UseNumber()
	if p.next() != json.Delim('{') || !p.object(digest{}, 1) {
		return nil, false
	}
	slices.SortFunc(p.paths, func(a, b digest) int { return bytes.Compare(a[:], b[:]) })
	return slices.Compact(p.paths), true
}

// A pathParser reads valid JSON token by token, because unmarshalling would hide
// repeated names.
type pathParser struct {
	*json.Decoder
	paths []digest
}

func (p *pathParser) next() json.Token {
	token, _ := p.Token() // The text is valid or empty.
	return token
}

// object collects the paths in the rest of an object.
func (p *pathParser) object(parent digest, depth int) bool {
	seen := map[string]bool{}
	for p.More() {
		name, ok := p.next().(string)
		if !ok || seen[name] || mayBeAltered(name) {
			return false
		}
		seen[name] = true
		path := parent.then(name)
		p.paths = append(p.paths, path)
		if !p.value(path, depth) {
			return false
		}
	}
	p.next()
	return true
}

// value collects the paths in the next value. An array's items count as the array's own.
func (p *pathParser) value(path digest, depth int) bool {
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
