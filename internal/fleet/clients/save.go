package clients

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"sidesign/internal/keys/state"
)

// editFile makes the edits as one change, which no other editor can undo or see in part.
func editFile(ctx context.Context, path string, edits ...edit) error {
	target, err := followLinks(path)
	if err != nil {
		return err
	}
	dir, file := state.Dir(filepath.Dir(target)), filepath.Base(target)
	unlock, err := dir.Lock(ctx, file)
	if err != nil {
		return explainMount(err)
	}
	defer unlock()

	data, err := dir.Read(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, e := range edits {
		if data, err = e.apply(data); err != nil {
			return fmt.Errorf("cannot change %s: %w", path, err)
		}
	}
	if len(data) == 0 { // Helm takes an empty file for none, and the last client would stay admitted.
		data = []byte("# sidesign's clients\n")
	}
	return explainMount(replaceFile(dir, file, data))
}

// explainMount adds the way out to the errors of a file that is mounted alone:
// nothing can be renamed over it, and the directory around it is often read-only.
func explainMount(err error) error {
	switch {
	case errors.Is(err, syscall.EBUSY):
		return fmt.Errorf("%w; a file that is mounted alone cannot be replaced, so mount its directory instead", err)
	case errors.Is(err, syscall.EROFS), errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; its directory must be writable, so in a container mount the directory and not the file alone", err)
	}
	return err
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
