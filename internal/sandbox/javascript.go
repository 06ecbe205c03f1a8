package sandbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"sidesign/internal/text/rawjson"
)

// Achromat reads and writes JSON with JavaScript, which shows in what it accepts
// and in what its receipts sign. This file does as JavaScript does. A value is
// nil, a bool, a float64, a string, a []any or a *record.

// A record is a JavaScript object. A repeated name keeps its first place and
// takes its last value.
type record struct {
	names  []string
	fields map[string]any
}

// parseRecord returns nil unless body is a JSON object in UTF-8, with or without
// a byte order mark.
func parseRecord(body []byte) *record {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if !utf8.Valid(body) || !isValidAtAnyDepth(body) {
		return nil
	}
	r, _ := valueOf(bytes.TrimSpace(body), 1).(*record)
	return r
}

// isValidAtAnyDepth is [json.Valid] without its limit on depth, which JavaScript does not have.
func isValidAtAnyDepth(data []byte) bool {
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber()
	for depth := 0; ; {
		switch token, err := tokens.Token(); {
		case err != nil:
			return false
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		}
		if depth == 0 {
			_, err := tokens.Token()
			return errors.Is(err, io.EOF)
		}
	}
}

// valueOf returns the value of valid JSON. Half a surrogate pair, as a cut through an emoji
// leaves, is a character to JavaScript. It is kept as the three bytes that UTF-8 would give it.
func valueOf(data []byte, depth int) any {
	if depth > 100 { // Achromat refuses far less, whatever is below.
		return nil
	}
	switch data[0] {
	case '{':
		r := &record{fields: map[string]any{}}
		for name, member := range rawjson.Members(data) {
			if _, repeated := r.fields[name]; !repeated {
				r.names = append(r.names, name)
			}
			r.fields[name] = valueOf(member, depth+1)
		}
		return r
	case '[':
		items := []any{}
		for item := range rawjson.Items(data) {
			items = append(items, valueOf(item, depth+1))
		}
		return items
	case '"':
		return rawjson.Decode(string(data))
	case 't', 'f':
		return data[0] == 't'
	case 'n':
		return nil
	}
	n, _ := strconv.ParseFloat(string(data), 64) // Beyond a double's range it is infinite, as in JavaScript.
	return n
}

// codePoints is []rune(s) for a string that may hold halves of surrogate pairs.
func codePoints(s string) []rune {
	points := make([]rune, 0, len(s))
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if size == 1 && s[0] == 0xED && len(s) >= 3 {
			r, size = 0xD000|rune(s[1]&0x3F)<<6|rune(s[2]&0x3F), 3
		}
		points, s = append(points, r), s[size:]
	}
	return points
}

// characters is the length that most of Achromat's limits count.
func characters(s string) int { return len(codePoints(s)) }

// codeUnits is s in UTF-16, which is what JavaScript's length and sort go by.
func codeUnits(s string) []uint16 {
	var units []uint16
	for _, r := range codePoints(s) {
		if utf16.IsSurrogate(r) {
			units = append(units, uint16(r))
		} else {
			units = utf16.AppendRune(units, r)
		}
	}
	return units
}

func sortedNames(names []string) []string {
	return slices.SortedFunc(slices.Values(names), func(a, b string) int { return slices.Compare(codeUnits(a), codeUnits(b)) })
}

// stringify writes a value as compact JSON. Its numbers must be finite.
func stringify(value any) string { return string(appendJSON(nil, value, slices.Clone)) }

// canonical is stringify with the names of every object sorted.
func canonical(value any) string { return string(appendJSON(nil, value, sortedNames)) }

func appendJSON(out []byte, value any, order func([]string) []string) []byte {
	switch value := value.(type) {
	case *record:
		out = append(out, '{')
		for _, name := range order(value.names) {
			out = append(appendString(out, name), ':')
			out = append(appendJSON(out, value.fields[name], order), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case []any:
		out = append(out, '[')
		for _, item := range value {
			out = append(appendJSON(out, item, order), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case string:
		return appendString(out, value)
	case float64:
		if value == 0 {
			return append(out, '0') // Go writes numbers as JavaScript does, but for -0.
		}
	}
	return append(out, marshal(value)...)
}

func appendString(out []byte, s string) []byte {
	out = append(out, '"')
	for _, r := range codePoints(s) {
		if i := strings.IndexRune("\"\\\b\f\n\r\t", r); i >= 0 {
			out = append(out, '\\', `"\bfnrt`[i])
		} else if r < ' ' || utf16.IsSurrogate(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}

// descend calls visit on value and on all that it holds. The outermost is at depth 1.
func descend(value any, depth int, visit func(value any, depth int)) {
	visit(value, depth)
	switch value := value.(type) {
	case *record:
		for _, name := range value.names {
			descend(value.fields[name], depth+1, visit)
		}
	case []any:
		for _, item := range value {
			descend(item, depth+1, visit)
		}
	}
}

// valuesOf returns the values of one type in r, at any depth.
func valuesOf[T any](r *record) []T {
	var found []T
	descend(r, 1, func(value any, _ int) {
		if v, is := value.(T); is {
			found = append(found, v)
		}
	})
	return found
}
