// Package clients knows who may use a shared sidesign. It reads and edits the
// clients file, and tells whose a token or a certificate is.
//
// Each line of the file has a client's name and one [Proof] by which it is
// known. One of a name's lines may go on with its options, and a line named *
// has the defaults for those:
//
//	billing  sha256:71e1…  weight=6 allow=recall,calibrate domains=fintech
//	billing  sha256:09ac…
//	search   oidc:system:serviceaccount:search:*
//	risk     tls:spiffe://corp.example/ns/risk/sa/scorer
//	*        max=25%
package clients

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/text/textfile"
)

const (
	// Defaults stands in a name's place on the line that has the default options.
	Defaults = "*"

	// tokenPrefix lets people and secret scanners recognise a token.
	tokenPrefix = "sdsn_"

	maxNameLength = 64
	alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
)

// A File is the content of a clients file. It never changes.
type File struct {
	names     []string // sorted
	entries   []*entry // in the file's order
	byProof   map[Proof]*entry
	wildcards []*entry          // those whose proof ends in *
	options   map[string]*entry // by name, the entry that has them
	rules     map[string]chain.Rules
}

// An entry is a line that has more than a comment.
type entry struct {
	line    int // counted from 1
	name    string
	proof   Proof // empty for the defaults
	options []string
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

// Parse reads a clients file, in which comments run from # on. Errors give the
// line's number, and quote nothing that could be a token.
func Parse(data []byte) (*File, error) {
	f := &File{byProof: map[Proof]*entry{}, options: map[string]*entry{}, rules: map[string]chain.Rules{}}
	for i, line := range splitLines(textfile.Text(data)) {
		e, err := parseLine(line)
		if e != nil {
			e.line = i + 1
			err = f.add(e)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	for _, e := range f.byProof {
		f.rules[e.name] = rulesFrom(slices.Concat(f.optionsOf(Defaults), f.optionsOf(e.name)))
	}
	f.names = slices.Sorted(maps.Keys(f.rules))
	return f, nil
}

// parseLine returns nil for a line that is blank or a comment.
func parseLine(line string) (*entry, error) {
	text, _, hasComment := strings.Cut(line, "#")
	fields := strings.Fields(text)
	switch {
	case len(fields) == 0:
		return nil, nil
	case strings.Contains(text, tokenPrefix):
		return nil, errors.New("it holds a token, and this file is for hashes only; " +
			"delete the line and run `sidesign client add NAME`")
	case fields[0] == Defaults:
		if err := checkOptions(fields[1:]); err != nil {
			return nil, fmt.Errorf("the line for * has options only, as it admits nobody: %w", err)
		}
		return &entry{name: Defaults, options: fields[1:]}, nil
	case len(fields) == 1:
		return nil, errors.New("expected a name and a hash with a space between; start a comment with #, " +
			"or delete the line and run `sidesign client add NAME`")
	}
	proof, proofErr := ParseProof(fields[1])
	if err := cmp.Or(CheckName(fields[0]), proofErr, checkOptions(fields[2:])); err != nil {
		return nil, err
	}
	// The part before a # may well be somebody else's whole subject.
	if hasComment && !proof.isHash() && strings.HasSuffix(text, fields[1]) {
		return nil, errors.New("a subject cannot hold #; put a space before a comment")
	}
	return &entry{name: fields[0], proof: proof, options: fields[2:]}, nil
}

func (f *File) add(e *entry) error {
	if other := f.byProof[e.proof]; other != nil && e.proof.isHash() {
		return fmt.Errorf("line %d has the same hash, and each client needs a token of its own; delete one of them", other.line)
	} else if other != nil {
		return fmt.Errorf("line %d has the same subject, which can belong to one client only; delete one of them", other.line)
	}
	if len(e.options) > 0 {
		if other := f.options[e.name]; other != nil {
			return fmt.Errorf("line %d has options for the same name; put them all on one line", other.line)
		}
		f.options[e.name] = e
	}
	f.entries = append(f.entries, e)
	if e.proof != "" {
		f.byProof[e.proof] = e
	}
	if strings.HasSuffix(string(e.proof), "*") {
		f.wildcards = append(f.wildcards, e)
	}
	return nil
}

func (f *File) optionsOf(name string) []string {
	if e := f.options[name]; e != nil {
		return e.options
	}
	return nil
}

func (f *File) entriesOf(name string) []*entry {
	return slices.DeleteFunc(slices.Clone(f.entries), func(e *entry) bool { return e.name != name })
}

// CheckName admits what needs no escaping in a URL's user part, a shell or a label.
func CheckName(name string) error {
	switch {
	case strings.Contains(name, tokenPrefix):
		return errors.New("that looks like a token; give the client's name")
	case name == "" || len(name) > maxNameLength || !strings.Contains(alphanumerics, name[:1]) ||
		strings.Trim(name, alphanumerics+"._-") != "":
		return fmt.Errorf("a client's name is 1 to %d of A-Z, a-z, 0-9, dot, dash and underscore, "+
			"and starts with a letter or digit", maxNameLength)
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
	// A script that hashed an unset variable must not admit everyone.
	if e := f.byProof[hashOf(token)]; e != nil && token != "" {
		return e.name, true
	}
	return "", false
}

// match returns the client whose line matches the most of any of the subjects,
// each of which has its label. Of equal matches, a whole one wins over a wildcard.
func (f *File) match(subjects ...string) (name string, ok bool) {
	longest := 0
	for _, subject := range subjects {
		// A subject that itself ends in * gains nothing from that.
		if e := f.byProof[Proof(subject)]; e != nil && len(subject) > longest && !strings.HasSuffix(subject, "*") {
			name, longest = e.name, len(subject)
		}
	}
	for _, e := range f.wildcards {
		start := string(e.proof[:len(e.proof)-1])
		if len(start) > longest && slices.ContainsFunc(subjects, func(s string) bool { return strings.HasPrefix(s, start) }) {
			name, longest = e.name, len(start)
		}
	}
	return name, longest > 0
}

// Names returns the clients' names in order.
func (f *File) Names() []string { return slices.Clone(f.names) }

// Has reports whether the file has a client with that name.
func (f *File) Has(name string) bool {
	_, ok := f.rules[name]
	return ok
}

// Rules returns what the named client may do, with the defaults filled in. The
// caller must not change their lists.
func (f *File) Rules(name string) chain.Rules { return f.rules[name] }

// Proofs returns all that the named client is known by, in the file's order.
func (f *File) Proofs(name string) []Proof {
	var proofs []Proof
	for _, e := range f.entriesOf(name) {
		proofs = append(proofs, e.proof)
	}
	return proofs
}

// Uses reports whether any client is known by a proof with the given label.
func (f *File) Uses(label string) bool {
	return slices.ContainsFunc(f.entries, func(e *entry) bool { return strings.HasPrefix(string(e.proof), label) })
}

// Warnings says what in a valid file can have no effect, given whether there is an issuer and a client CA.
func (f *File) Warnings(hasIssuer, hasClientCA bool) (warnings []string) {
	if len(f.Names()) == 0 {
		warnings = append(warnings, "the clients file admits nobody; add a client with `sidesign client add NAME`")
	}
	if f.Uses(OIDCLabel) && !hasIssuer {
		warnings = append(warnings, "the clients file's oidc: lines admit nobody until SIDESIGN_OIDC_ISSUER is set")
	}
	if f.Uses(TLSLabel) && !hasClientCA {
		warnings = append(warnings, "the clients file's tls: lines admit nobody until SIDESIGN_TLS_CLIENT_CA_FILE is set")
	}
	return warnings
}
