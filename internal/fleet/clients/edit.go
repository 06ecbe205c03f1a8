package clients

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"sidesign/internal/text/textfile"
)

// Add appends a new client to the file at path, which it creates if need be,
// and returns the client's token. The token is stored nowhere.
func Add(ctx context.Context, path, name string, options ...string) (token string, err error) {
	return addToken(ctx, path, name, refusing(name), options)
}

// AddToken gives a client one more token, and returns it.
func AddToken(ctx context.Context, path, name string, options ...string) (token string, err error) {
	return addToken(ctx, path, name, requiring(name), options)
}

func addToken(ctx context.Context, path, name string, check edit, options []string) (string, error) {
	if err := CheckName(name); err != nil {
		return "", err
	}
	token := tokenPrefix + rand.Text()
	if err := editFile(ctx, path, check, adding(name, hashOf(token)), setting(name, options)); err != nil {
		return "", err
	}
	return token, nil
}

// AddProof has a client known by proof too. The client and the file may be new.
func AddProof(ctx context.Context, path, name string, proof Proof, options ...string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	return editFile(ctx, path, adding(name, proof), setting(name, options))
}

// Set changes some options of a client, or the [Defaults], and leaves the rest.
// An option with nothing after its = is dropped.
func Set(ctx context.Context, path, name string, options ...string) error {
	if name == Defaults {
		return editFile(ctx, path, setting(name, options))
	}
	return editClient(ctx, path, name, setting(name, options))
}

// Remove deletes all of a client's lines from the file at path.
func Remove(ctx context.Context, path, name string) error {
	return editClient(ctx, path, name, removing(name))
}

// RemoveProof deletes one of a client's lines, given its subject or the start of
// its hash. The client keeps its options for as long as it has another line.
func RemoveProof(ctx context.Context, path, name, proof string) error {
	return editClient(ctx, path, name, dropping(name, proof))
}

// editClient makes an edit to a client that must exist, and creates nothing if it does not.
func editClient(ctx context.Context, path, name string, e edit) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if _, err := os.Stat(path); err != nil {
		return err
	}
	return editFile(ctx, path, requiring(name), e)
}

// An edit changes the lines of a clients file, which still have their endings.
type edit func(clients *File, lines []string) ([]string, error)

func refusing(name string) edit {
	return func(clients *File, lines []string) ([]string, error) {
		if clients.Has(name) {
			return nil, fmt.Errorf("it already has a client named %s; choose another name, "+
				"or give it one more token with `sidesign client add %[1]s token`", name)
		}
		return lines, nil
	}
}

func requiring(name string) edit {
	return func(clients *File, lines []string) ([]string, error) {
		if !clients.Has(name) {
			return nil, fmt.Errorf("it has no client named %s; `sidesign client list` shows the names", name)
		}
		return lines, nil
	}
}

func adding(name string, proof Proof) edit {
	return func(clients *File, lines []string) ([]string, error) {
		if e := clients.byProof[proof]; e != nil {
			return nil, fmt.Errorf("line %d already gives that to %s", e.line, e.name)
		}
		return appendLine(lines, name+" "+string(proof)), nil
	}
}

func removing(name string) edit {
	return func(clients *File, lines []string) ([]string, error) {
		for _, e := range clients.entriesOf(name) {
			lines[e.line-1] = ""
		}
		return lines, nil
	}
}

func dropping(name, proof string) edit {
	whole, _ := ParseProof(proof)
	isMeant := func(e *entry) bool {
		return e.proof == whole ||
			e.proof.isHash() && len(proof) > len(HashLabel) && strings.HasPrefix(string(e.proof), strings.ToLower(proof))
	}
	return func(clients *File, lines []string) ([]string, error) {
		entries := clients.entriesOf(name)
		others := slices.DeleteFunc(slices.Clone(entries), isMeant)
		switch len(entries) - len(others) {
		case 0:
			return nil, fmt.Errorf("%s has no such hash or subject; `sidesign client check` shows what it has", name)
		case 1:
		default:
			return nil, fmt.Errorf("several of %s's hashes start so; give more digits", name)
		}
		gone := entries[slices.IndexFunc(entries, isMeant)]
		lines[gone.line-1] = ""
		if len(gone.options) > 0 && len(others) > 0 {
			others[0].rewrite(lines, gone.options)
		}
		return lines, nil
	}
}

func setting(name string, changes []string) edit {
	return func(clients *File, lines []string) ([]string, error) {
		if len(changes) == 0 {
			return lines, nil
		}
		options, err := changeOptions(clients.optionsOf(name), changes)
		switch entries := clients.entriesOf(name); {
		case err != nil:
			return nil, err
		case len(entries) > 0:
			cmp.Or(clients.options[name], entries[0]).rewrite(lines, options)
		case len(options) > 0:
			lines = appendLine(lines, name+" "+strings.Join(options, " "))
		}
		return lines, nil
	}
}

func changeOptions(options, changes []string) ([]string, error) {
	options = slices.Clone(options)
	var given []string
	for _, change := range changes {
		switch i := slices.IndexFunc(options, sameOption(change)); {
		case slices.Contains([]string{"weight=", "max=", "allow=", "domains="}, change):
			options = slices.DeleteFunc(options, sameOption(change))
			continue
		case i >= 0:
			options[i] = change
		default:
			options = append(options, change)
		}
		given = append(given, change)
	}
	return options, checkOptions(given)
}

// rewrite gives e's line other options, and keeps its spacing and its comment.
func (e *entry) rewrite(lines, options []string) {
	line := lines[e.line-1]
	text, _, _ := strings.Cut(line, "#")
	text = strings.TrimRightFunc(text, unicode.IsSpace)
	head := text
	for _, option := range slices.Backward(e.options) {
		head = strings.TrimSuffix(strings.TrimRightFunc(head, unicode.IsSpace), option)
	}
	if len(options) == 0 {
		head = strings.TrimRightFunc(head, unicode.IsSpace)
	} else if len(e.options) == 0 {
		head += " "
	}
	rest := line[len(text):]
	if strings.HasPrefix(rest, "#") {
		rest = " " + rest // It may now follow a subject.
	}
	lines[e.line-1] = head + strings.Join(options, " ") + rest
}

// appendLine adds a line that ends as the first one does.
func appendLine(lines []string, line string) []string {
	ending := "\n"
	if len(lines) > 0 {
		ending = cmp.Or(lineEnding(lines[0]), ending)
		if last := &lines[len(lines)-1]; lineEnding(*last) == "" {
			*last += ending
		}
	}
	return append(lines, line+ending)
}

func lineEnding(line string) string { return line[len(strings.TrimRight(line, "\r\n")):] }

// apply refuses data that does not parse, before or after: a running proxy would ignore the change.
func (e edit) apply(data []byte) ([]byte, error) {
	clients, err := Parse(data)
	if err != nil {
		return nil, err
	}
	lines, err := e(clients, splitLines(textfile.Text(data)))
	if err != nil {
		return nil, err
	}
	if bom := "\uFEFF"; bytes.HasPrefix(data, []byte(bom)) {
		lines = slices.Insert(lines, 0, bom)
	}
	data = []byte(strings.Join(lines, ""))
	_, err = Parse(data)
	return data, err
}
