// Package rawjson is the one way to read and edit JSON in place.
//
// Unmarshalling would hide what the screen and the receipt check must see: repeated
// fields, the exact spelling of names, and the bytes that were sent. An [Object] keeps
// all of those. Below it, [Next] walks the tokens of any text.
package rawjson

import (
	"bytes"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Text is JSON in either form, so that neither has to be copied to be read.
type Text interface{ string | []byte }

// Next returns the bounds of the first token from i on: a string with its quotes, a
// number, a literal or one of {}[]:, alone. After the last token, both are len(text).
func Next[T Text](text T, i int) (start, end int) {
	for i < len(text) && text[i] <= ' ' {
		i++
	}
	if i >= len(text) {
		return len(text), len(text)
	}
	end = i + 1
	switch text[i] {
	case '{', '}', '[', ']', ':', ',':
	case '"':
		end = stringEnd(text, end)
	default:
		for end < len(text) && text[end] > ' ' && text[end] != ',' && text[end] != '}' && text[end] != ']' {
			end++
		}
	}
	return i, end
}

// stringEnd returns the position after the first quote from i on that is not escaped, or the text's length.
func stringEnd[T Text](text T, i int) int {
	for stop := min(i+8, len(text)); i < stop && text[i] != '\\'; i++ { // A short string is not worth a search.
		if text[i] == '"' {
			return i + 1
		}
	}
	for {
		quote := i + indexQuote(text[i:])
		if quote < i {
			return len(text)
		}
		escapes := quote
		for text[escapes-1] == '\\' {
			escapes--
		}
		if i = quote + 1; (quote-escapes)%2 == 0 {
			return i
		}
	}
}

func indexQuote[T Text](text T) int {
	if data, ok := any(text).([]byte); ok {
		return bytes.IndexByte(data, '"')
	}
	return strings.IndexByte(string(text), '"')
}

// IsName reports whether the token that ends at end is the name of a member.
func IsName[T Text](text T, end int) bool {
	for end < len(text) && text[end] <= ' ' {
		end++
	}
	return end < len(text) && text[end] == ':'
}

// NextValue is like [Next], but takes an object or an array whole.
func NextValue[T Text](text T, i int) (start, end int) {
	start, end = Next(text, i)
	if start == end || text[start] != '{' && text[start] != '[' {
		return start, end
	}
	for depth := 1; depth > 0 && end < len(text); {
		switch end++; text[end-1] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			end = stringEnd(text, end)
		}
	}
	return start, end
}

// Decode returns the text of a string token. JavaScript tells lone surrogates
// apart, so each becomes its own three bytes, which are not valid UTF-8.
func Decode(token string) string {
	s := token[1 : len(token)-1]
	if strings.IndexByte(s, '\\') < 0 {
		return s
	}
	text := make([]byte, 0, len(s))
	for {
		i := strings.IndexByte(s, '\\')
		if i < 0 {
			return string(append(text, s...))
		}
		var n int
		text, n = AppendEscape(append(text, s[:i]...), s[i+1:])
		s = s[i+1+n:]
	}
}

// AppendEscape appends what s stands for after a backslash, and returns how many
// bytes of s that took. It takes any text, and none of it if it is no JSON escape.
func AppendEscape(text []byte, s string) ([]byte, int) {
	if s == "" {
		return text, 0
	}
	if i := strings.IndexByte(`"\/bfnrt`, s[0]); i >= 0 {
		return append(text, "\"\\/\b\f\n\r\t"[i]), 1
	}
	r, ok := codeUnit(s)
	switch {
	case !ok:
		return text, 0
	case !utf16.IsSurrogate(r):
		return utf8.AppendRune(text, r), 5
	case strings.HasPrefix(s[5:], `\`):
		low, _ := codeUnit(s[6:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return utf8.AppendRune(text, pair), 11
		}
	}
	return append(text, 0xED, 0x80|byte(r>>6&0x3F), 0x80|byte(r&0x3F)), 5
}

// codeUnit reads uXXXX.
func codeUnit(s string) (rune, bool) {
	if len(s) < 5 || s[0] != 'u' {
		return 0, false
	}
	high, isHigh := HexByte(s[1:])
	low, isLow := HexByte(s[3:])
	if !isHigh || !isLow {
		return 0, false
	}
	return rune(high)<<8 | rune(low), true
}

// HexByte reads the two hexadecimal digits that s starts with. Unlike strconv,
// it allocates no error, which text can ask for at every byte.
func HexByte(s string) (b byte, ok bool) {
	if len(s) < 2 {
		return 0, false
	}
	for _, c := range [...]byte{s[0], s[1]} {
		switch lower := c | 0x20; {
		case '0' <= c && c <= '9':
			b = b<<4 | (c - '0')
		case 'a' <= lower && lower <= 'f':
			b = b<<4 | (lower - 'a' + 10)
		default:
			return 0, false
		}
	}
	return b, true
}
