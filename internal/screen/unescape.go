package screen

import (
	"strings"

	"sidesign/internal/text/rawjson"
)

// unescapeAll undoes the encodings that text keeps inside a JSON string or a URL: backslash and percent
// escapes, however often they were applied, and the zero bytes of UTF-16. Unless offsets is nil, it gets the
// position in text of each byte of the result, and then len(text).
func unescapeAll(text string, offsets *[]int) string {
	if offsets == nil && strings.IndexByte(text, '\\') < 0 && strings.IndexByte(text, '%') < 0 && strings.IndexByte(text, 0) < 0 {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); {
		start, c, n := i, text[i], 0
		switch i++; c {
		case '\\':
			i = skip(text, i, func(c byte) bool { return c == '\\' })
			plain, n = rawjson.AppendEscape(plain, text[i:])
		case '%':
			// While an escape gives another %, the digits after it go on.
			for b, ok := rawjson.HexByte(text[i:]); ok && c == '%'; b, ok = rawjson.HexByte(text[i:]) {
				c, i = b, i+2
			}
		case 0:
		default:
			if offsets == nil {
				i = skip(text, i, func(c byte) bool { return c != '\\' && c != '%' && c != 0 })
				plain = append(plain, text[start:i]...)
				continue
			}
		}
		if i += n; n == 0 && c != 0 {
			plain = append(plain, c)
		}
		for offsets != nil && len(*offsets) < len(plain) {
			*offsets = append(*offsets, start)
		}
	}
	if offsets != nil {
		*offsets = append(*offsets, len(text))
	}
	return string(plain)
}
