package cache

import (
	"bytes"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"sidesign/internal/achromat"
	"sidesign/internal/chain"
	"sidesign/internal/text/rawjson"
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
func keyOf(publicKey string, req *chain.Request) (digest, bool) {
	// No query is documented, so there is no telling what one would change.
	if forbidsCaching(req.Header) || req.URL.RawQuery != "" || !utf8.Valid(req.Body) {
		return digest{}, false
	}
	call := achromat.CallIn(req)
	if call.Strays || call.TrapID != "" || call.Arguments == nil {
		return digest{}, false
	}
	for _, text := range []string{call.Domain, call.Tool, call.Description} {
		if text == "" || mayBeAltered(text) {
			return digest{}, false
		}
	}
	paths, ok := appendPaths(nil, digest{}, call.Arguments, 1)
	if !ok || len(paths) == 0 {
		return digest{}, false
	}

	key := digest{}.then(publicKey).then(call.Domain).then(call.Tool).then(normalizeDescription(call.Description))
	slices.SortFunc(paths, func(a, b digest) int { return bytes.Compare(a[:], b[:]) })
	for _, path := range slices.Compact(paths) {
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

// appendPaths adds the path of each member within a JSON value, at every depth. An array's items count
// as the array's own. It returns false if a name is repeated or the nesting too deep.
func appendPaths(paths []digest, parent digest, value []byte, depth int) (_ []digest, ok bool) {
	if value[0] != '{' && value[0] != '[' {
		return paths, true
	}
	if depth > maxArgumentDepth {
		return nil, false
	}
	for item := range rawjson.Items(value) {
		if paths, ok = appendPaths(paths, parent, item, depth+1); !ok {
			return nil, false
		}
	}
	seen := map[string]bool{}
	for name, member := range rawjson.Members(value) {
		if seen[name] || !utf8.ValidString(name) || mayBeAltered(name) {
			return nil, false
		}
		seen[name] = true
		path := parent.then(name)
		if paths, ok = appendPaths(append(paths, path), path, member, depth+1); !ok {
			return nil, false
		}
	}
	return paths, true
}
