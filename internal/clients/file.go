// Package clients knows who may use a shared sidesign. It reads and edits the
// clients file, and tells whose a token is.
package clients

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"sidesign/internal/service"
	"sidesign/internal/textfile"
)

const (
	// tokenPrefix lets people and secret scanners recognise a token.
	tokenPrefix = "sdsn_"
	hashPrefix  = "sha256:"

	maxNameLength = 64
	alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
)

type tokenHash = [sha256.Size]byte

// A File is the content of a clients file. It never changes.
type File struct {
	names  []string // sorted
	byHash map[tokenHash]string
	lineOf map[string]int // by name, counted from 1
}

// Read returns the clients in the file at path.
func Read(path string) (*File, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the clients file: %w; `sidesign client add NAME` creates it", err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the clients file: %w; it holds only hashes, so it may have mode 0644", err)
	}
	f, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("cannot use the clients file %s: %w", path, err)
	}
	return f, nil
}

// Parse reads a clients file: a name and a token's hash on each line,
// with comments from # on. Errors quote nothing that could be a token.
func Parse(data []byte) (*File, error) {
	f := &File{byHash: map[tokenHash]string{}, lineOf: map[string]int{}}
	for i, line := range splitLines(textfile.Text(data)) {
		if err := f.parseLine(i+1, line); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	f.names = slices.Sorted(maps.Keys(f.lineOf))
	return f, nil
}

func (f *File) parseLine(number int, line string) error {
	line, _, _ = strings.Cut(line, "#")
	fields := strings.Fields(line)
	switch {
	case len(fields) == 0:
		return nil
	case strings.Contains(line, tokenPrefix):
		return errors.New("it holds a token, and this file is for hashes only; delete the line and run `sidesign client add NAME`")
	case len(fields) != 2:
		return errors.New("expected a name and a hash with a space between; start a comment with #, or delete the line and run `sidesign client add NAME`")
	}
	name := fields[0]
	if err := checkName(name); err != nil {
		return err
	}
	digits, labelled := strings.CutPrefix(strings.ToLower(fields[1]), hashPrefix)
	hash, err := hex.DecodeString(digits)
	if !labelled || err != nil || len(hash) != sha256.Size {
		return errors.New("the hash is not " + hashPrefix + " and 64 hex digits; delete the line and run `sidesign client add NAME`")
	}
	if first, taken := f.lineOf[name]; taken {
		return fmt.Errorf("line %d has the same name; rename or delete one of them", first)
	}
	if other, taken := f.byHash[tokenHash(hash)]; taken {
		return fmt.Errorf("line %d has the same hash, and each client needs a token of its own; delete one of them", f.lineOf[other])
	}
	f.byHash[tokenHash(hash)], f.lineOf[name] = name, number
	return nil
}

// checkName admits what needs no escaping in a URL's user part, a shell or a label.
func checkName(name string) error {
	switch {
	case strings.Contains(name, tokenPrefix):
		return errors.New("that looks like a token; give the client's name")
	case name == "" || len(name) > maxNameLength || !strings.Contains(alphanumerics, name[:1]) ||
		strings.Trim(name, alphanumerics+"._-") != "":
		return fmt.Errorf("a client's name is 1 to %d of A-Z, a-z, 0-9, dot, dash and underscore, and starts with a letter or digit", maxNameLength)
	}
	return nil
}

// splitLines returns text's lines with their endings. A lone carriage return
// ends a line too. Otherwise a comment could hide the clients after it.
func splitLines(text string) []string {
	var lines []string
	for text != "" {
		end := strings.IndexAny(text, "\r\n") + 1
		if end == 0 {
			end = len(text)
		} else if strings.HasPrefix(text[end-1:], "\r\n") {
			end++
		}
		lines, text = append(lines, text[:end]), text[end:]
	}
	return lines
}

// Lookup returns the name of the client that token belongs to. Only hashes are
// compared, so the time it takes tells nothing about a token.
func (f *File) Lookup(token string) (name string, ok bool) {
	if token == "" { // A script that hashed an unset variable must not admit everyone.
		return "", false
	}
	name, ok = f.byHash[sha256.Sum256([]byte(token))]
	return name, ok
}

// Names returns the clients' names in order.
func (f *File) Names() []string { return slices.Clone(f.names) }

// Has reports whether the file has a client with that name.
func (f *File) Has(name string) bool { return f.lineOf[name] != 0 }

// Rules returns what the named client may do.
func (f *File) Rules(string) service.Rules { return service.Rules{} }
