// Package textfile reads files as people's editors and shells save them.
package textfile

import (
	"errors"
	"slices"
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

// CheckPEM explains a PEM file that does not parse because it has passed through
// a variable or a form that took its line ends. It returns nil for any other file.
func CheckPEM(data []byte) error {
	if slices.ContainsFunc(Lines(data), func(line string) bool {
		_, rest, _ := strings.Cut(line, "-----BEGIN ")
		return strings.Contains(rest, "-----END ") || strings.Contains(rest, `\n`)
	}) {
		return errors.New(`its line ends are missing: the PEM is on one line, with \n typed out or spaces in their place; ` +
			`save it with real line ends`)
	}
	return nil
}
