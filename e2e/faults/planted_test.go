//go:build linux

package faults

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"strings"
	"testing"
)

// planted are secrets by name. Each has at least 32 bytes.
type planted map[string][]byte

// without returns those whose names do not start with prefix.
func (p planted) without(prefix string) planted {
	rest := maps.Clone(p)
	maps.DeleteFunc(rest, func(name string, _ []byte) bool { return strings.HasPrefix(name, prefix) })
	return rest
}

// wantHidden fails the test if text has any spelling of any of the secrets. It
// reads text once, as there may be thousands of spellings and hundreds of megabytes.
func (p planted) wantHidden(t *testing.T, place, text string) {
	t.Helper()
	type spelling struct{ name, text string }
	bucket := func(s string) uint16 {
		return uint16((uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24) * 2654435761 >> 16)
	}
	index := make([][]spelling, 1<<16)
	for name, secret := range p {
		for _, s := range spellings(secret) {
			index[bucket(s)] = append(index[bucket(s)], spelling{name, s})
		}
	}
	found := map[string]bool{}
	for at := range len(text) - 3 {
		for _, s := range index[bucket(text[at:])] {
			if strings.HasPrefix(text[at:], s.text) && !found[s.name] {
				found[s.name] = true
				t.Errorf("the %s is in %s: %q", s.name, place, text[max(at-200, 0):at+len(s.text)])
			}
		}
	}
}

// spellings returns either half of secret, in each encoding and at each alignment.
func spellings(secret []byte) (forms []string) {
	for _, half := range [][]byte{secret[:len(secret)/2], secret[len(secret)/2:]} {
		decimal := strings.Trim(fmt.Sprintf("%d", half), "[]")
		forms = append(forms, string(half), hex.EncodeToString(half), fmt.Sprintf("%X", half), decimal, strings.ReplaceAll(decimal, " ", ","),
			strings.Trim(fmt.Sprintf("%q", half), `"`), strings.Trim(strings.TrimPrefix(fmt.Sprintf("%#v", half), "[]byte"), "{}"))
		for skip := range 5 {
			part := half[skip:]
			forms = append(forms, base32.StdEncoding.EncodeToString(part[:len(part)/5*5]),
				base64.StdEncoding.EncodeToString(part[:len(part)/3*3]), base64.URLEncoding.EncodeToString(part[:len(part)/3*3]))
		}
	}
	return forms
}
