package clients

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sidesign/internal/state"
	"sidesign/internal/textfile"
)

// Add appends a client to the file at path, which it creates if need be,
// and returns the client's token. The token is stored nowhere.
func Add(ctx context.Context, path, name string) (token string, err error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	token = tokenPrefix + rand.Text()
	if err := editFile(ctx, path, adding(name, token)); err != nil {
		return "", err
	}
	return token, nil
}

// Remove deletes a client's line from the file at path.
func Remove(ctx context.Context, path, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if _, err := os.Stat(path); err != nil {
		return err
	}
	return editFile(ctx, path, removing(name))
}

// An edit changes the lines of a clients file, which still have their endings.
type edit func(clients *File, lines []string) ([]string, error)

func adding(name, token string) edit {
	return func(clients *File, lines []string) ([]string, error) {
		if clients.Has(name) {
			return nil, fmt.Errorf("it already has a client named %s; choose another name, or remove that client first", name)
		}
		ending := "\n"
		if len(lines) > 0 {
			ending = cmp.Or(lineEnding(lines[0]), ending)
			if last := &lines[len(lines)-1]; lineEnding(*last) == "" {
				*last += ending
			}
		}
		return append(lines, fmt.Sprintf("%s %s%x%s", name, hashPrefix, sha256.Sum256([]byte(token)), ending)), nil
	}
}

func removing(name string) edit {
	return func(clients *File, lines []string) ([]string, error) {
		if !clients.Has(name) {
			return nil, fmt.Errorf("it has no client named %s; `sidesign client list` shows the names", name)
		}
		return slices.Delete(lines, clients.lineOf[name]-1, clients.lineOf[name]), nil
	}
}

func lineEnding(line string) string { return line[len(strings.TrimRight(line, "\r\n")):] }

// apply refuses data that does not parse: a running proxy would ignore the change.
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
	return []byte(strings.Join(lines, "")), nil
}

func editFile(ctx context.Context, path string, e edit) error {
	target, err := followLinks(path)
	if err != nil {
		return err
	}
	dir, file := state.Dir(filepath.Dir(target)), filepath.Base(target)
	unlock, err := dir.Lock(ctx, file)
	if err != nil {
		return err
	}
	defer unlock()

	data, err := dir.Read(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if data, err = e.apply(data); err != nil {
		return fmt.Errorf("cannot change %s: %w", path, err)
	}
	return replaceFile(dir, file, data)
}

// replaceFile swaps in new content, for the same readers as the old.
func replaceFile(dir state.Dir, file string, data []byte) error {
	old, err := os.Stat(dir.Path(file))
	if err != nil {
		return dir.Replace(file, data, 0o600)
	}
	if err := dir.Replace(file, data, old.Mode().Perm()); err != nil {
		return err
	}
	restoreOwner(dir.Path(file), old)
	return nil
}

// followLinks returns the file that a write to path would reach, even if it
// does not exist yet.
func followLinks(path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return target, err
	}
	link, _ := os.Readlink(path)
	if link == "" {
		return path, nil
	}
	if !filepath.IsAbs(link) {
		dir, err := filepath.EvalSymlinks(filepath.Dir(path))
		if err != nil {
			return "", err
		}
		link = filepath.Join(dir, link)
	}
	return followLinks(link)
}
