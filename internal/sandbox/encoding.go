package sandbox

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	digits        = "0123456789"
	lowerHex      = digits + "abcdef"
	lowerLetters  = "abcdefghijklmnopqrstuvwxyz"
	alphanumerics = digits + lowerLetters + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// An object is a JSON object whose values are not yet decoded. Decoding into a
// struct would match names in any case and take null for a string, and
// AIgent Sphere does neither.
type object map[string]json.RawMessage

// parseObject returns nil unless data is a JSON object in UTF-8.
func parseObject(data []byte) object {
	var o object
	if !utf8.Valid(data) || json.Unmarshal(data, &o) != nil {
		return nil
	}
	return o
}

// text returns the named field and whether it is a string.
func (o object) text(name string) (string, bool) {
	var s *string
	if json.Unmarshal(o[name], &s) != nil || s == nil {
		return "", false
	}
	return *s, true
}

// except returns the names of all other fields, sorted.
func (o object) except(known ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o)), func(name string) bool {
		return slices.Contains(known, name)
	})
}

// spelled reports whether s has from least to most characters, all in alphabet.
func spelled(s, alphabet string, least, most int) bool {
	return least <= len(s) && len(s) <= most && strings.Trim(s, alphabet) == ""
}

// decodeBase64 decodes a string that has passed checkBase64.
func decodeBase64(s string) []byte {
	b, _ := base64.RawURLEncoding.DecodeString(s)
	return b
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

func newToken() string { return base64.RawURLEncoding.EncodeToString(randomBytes(32)) }

func newUUID() string {
	b := randomBytes(16)
	b[6] = b[6]&0x0f | 0x40 // version 4
	b[8] = b[8]&0x3f | 0x80 // RFC 9562 variant
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func isUUID(s string) bool {
	return slices.EqualFunc(strings.Split(s, "-"), []int{8, 4, 4, 4, 12}, func(group string, size int) bool {
		return spelled(group, lowerHex, size, size)
	})
}

// isoTime writes t as JavaScript does.
func isoTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
