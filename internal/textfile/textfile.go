// Package textfile reads files as people's editors and shells save them.
package textfile

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns a file's text, honouring and dropping a byte order mark.
func Text(data []byte) string {
	// The decoders replace bad input, so they cannot fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(text)
}

// Lines returns a file's lines, without surrounding space or blank lines.
func Lines(data []byte) []string {
	var lines []string
	for line := range strings.FieldsFuncSeq(Text(data), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// Clean returns the file as a program would have written it: its [Lines], each
// ending in a line feed.
func Clean(data []byte) []byte {
	return []byte(strings.Join(append(Lines(data), ""), "\n"))
}
