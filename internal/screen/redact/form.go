package redact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A form is a text to look for, and what to write in its place.
type form struct {
	secret, placeholder string
	exact               bool // no byte of it counts when escaped
}

// formsOf returns the forms of a secret. One that could be a word is known only as the value of "key".
func formsOf(secret string) []form {
	if len(secret) >= wordLength {
		return []form{{secret: secret, placeholder: Placeholder}}
	}
	escape := func(s string) string {
		quoted, _ := json.Marshal(s) // A string always marshals.
		return string(quoted[1 : len(quoted)-1])
	}
	from, to := `"key":"`+escape(secret)+`"`, `"key":"`+Placeholder+`"`
	return []form{{from, to, true}, {escape(from), escape(to), true}}
}

// escapes holds the ways in which JSON, a URL and HTML can write each byte, also in a text that is quoted
// in another. The longest come first, so that no backslash of an escape is left behind.
var escapes = sync.OnceValue(func() *[256][]string {
	var table [256][]string
	for c := range table {
		for _, format := range []string{`\\\\u%04x`, `\\u%04x`, `\u%04x`, `%%25%02x`, `%%%02x`, `&#%d;`, `&#x%x;`} {
			table[c] = append(table[c], fmt.Sprintf(format, c))
		}
	}
	for _, c := range `/"\` {
		table[c] = append(table[c], `\\\`+string(c), `\\`+string(c), `\`+string(c))
	}
	table[' '] = append(table[' '], "+")
	return &table
})

// startsEscape reports whether c can be the first byte of one of the escapes.
func startsEscape(c byte) bool { return c == '\\' || c == '%' || c == '&' || c == '+' }

// match returns the length of the spelling of secret that data starts with, or -1. Any of the secret's bytes may be
// escaped, unless the form is exact. Cut says that data ends inside what could be a spelling.
func (f form) match(data []byte, secret string) (length int, cut bool) {
	if secret == "" {
		return 0, false
	}
	if len(data) == 0 {
		return -1, true
	}
	if !f.exact && startsEscape(data[0]) {
		for _, escape := range escapes()[secret[0]] {
			n := min(len(escape), len(data))
			if !strings.EqualFold(string(data[:n]), escape[:n]) {
				continue
			}
			if n < len(escape) {
				cut = true
				continue
			}
			rest, restCut := f.match(data[n:], secret[1:])
			if cut = cut || restCut; rest >= 0 {
				return n + rest, false
			}
		}
	}
	if data[0] != secret[0] {
		return -1, cut
	}
	rest, restCut := f.match(data[1:], secret[1:])
	if rest < 0 {
		return -1, cut || restCut
	}
	return 1 + rest, false
}

// replace returns data with the placeholder for each spelling of the forms. It changes no byte of data itself.
func replace(data []byte, forms []form) []byte {
	for _, f := range slices.Backward(forms) { // The secret in use comes first, in case an older one is part of it.
		var out bytes.Buffer
		done := 0
		for i, c := range data {
			if i < done || c != f.secret[0] && !startsEscape(c) {
				continue
			}
			if length, _ := f.match(data[i:], f.secret); length > 0 {
				out.Write(data[done:i])
				out.WriteString(f.placeholder)
				done = i + length
			}
		}
		if done > 0 {
			data = append(out.Bytes(), data[done:]...)
		}
	}
	return data
}

// unfinished returns the length of the longest end of data that could start one of the forms.
func unfinished(data []byte, forms []form) int {
	for i, c := range data {
		for _, f := range forms {
			if c != f.secret[0] && !startsEscape(c) {
				continue
			}
			if _, cut := f.match(data[i:], f.secret); cut {
				return len(data) - i
			}
		}
	}
	return 0
}
