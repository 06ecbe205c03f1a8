// Package state keeps the files of the state directory. Whatever it writes is
// private, whole and synced, and it never writes over a key. Its [Watcher] loads files again when they change.
package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// The names of the services' keys in a state directory.
const (
	AchromatKeyFile = "achromat_agent_key.pem"
	AIgentKeyFile   = "aigent_key"
)

// A Dir is the path of a state directory. It is created by the first write.
type Dir string

// Default returns the directory that is used when none is named, or "" for a user who has none.
func Default() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "sidesign")
}

// UnderRunVariable is set for the command of a `sidesign run` whose keys are not
// the [Default] directory's. That command is not told where they are, so a key
// that it made there would be a second identity.
const UnderRunVariable = "SIDESIGN_UNDER_RUN"

// UnderSandbox is the value of [UnderRunVariable] under `sidesign run --sandbox`.
const UnderSandbox = "sandbox"

// Path returns the path of the named file.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Read returns the named file's content.
func (d Dir) Read(name string) ([]byte, error) { return os.ReadFile(d.Path(name)) }

// ReadOrCreate returns the named file's content, first creating the file from
// generate if there is none. Racing processes all get the same content.
func (d Dir) ReadOrCreate(name string, generate func() ([]byte, error)) ([]byte, error) {
	data, err := d.Read(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	if data, err = generate(); err != nil {
		return nil, err
	}
	if err := d.Create(name, data); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return d.Read(name)
}

// Create makes the named file appear whole. If it exists, it is left alone and
// the error is [fs.ErrExist].
func (d Dir) Create(name string, data []byte) error { return d.create(name, data, os.Link) }

func (d Dir) create(name string, data []byte, link func(from, to string) error) error {
	return d.publish(name, data, 0o600, func(from, to string) error {
		// A link, unlike a rename, fails when the name is taken.
		if err := link(from, to); err == nil || errors.Is(err, fs.ErrExist) {
			return err
		}
		// SMB and some FUSE mounts have no links, and each says so with another error.
		// The lock is not the file's own, which the caller may hold.
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		unlock, err := d.Lock(ctx, name+".create")
		if err != nil {
			return err
		}
		defer unlock()
		if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, fs.ErrExist)
		}
		return os.Rename(from, to)
	})
}

// Replace makes the named file appear whole, in the place of any that exists.
// It is not for keys.
func (d Dir) Replace(name string, data []byte, mode fs.FileMode) error {
	return d.publish(name, data, mode, os.Rename)
}

func (d Dir) publish(name string, data []byte, mode fs.FileMode, place func(from, to string) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot write %s: %w", d.Path(name), bare(err))
		}
	}()
	if err := d.make(); err != nil {
		return err
	}
	temp, err := os.CreateTemp(string(d), "."+name+".*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if mode != 0o600 {
		err = errors.Join(err, temp.Chmod(mode))
	}
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := place(temp.Name(), d.Path(name)); err != nil {
		return err
	}
	return d.sync()
}

// Fill writes data into the named file, which exists and is at least as long,
// so that it succeeds even on a disk that has filled up since.
func (d Dir) Fill(name string, data []byte) error {
	file, err := os.OpenFile(d.Path(name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Truncate(int64(len(data)))
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// Promote moves the file next into the place of the file name. What name held is
// first saved under a dated name, whose path is returned; it is "" if there was
// no such file. At every moment name holds one whole key or the other.
func (d Dir) Promote(next, name string, now time.Time) (kept string, err error) {
	switch old, err := d.Read(name); {
	case err == nil:
		before, after := retiredName(name)
		kept = before + now.UTC().Format(retiredLayout) + after
		if err := d.Create(kept, old); err != nil {
			return "", err
		}
		kept = d.Path(kept)
	case !errors.Is(err, fs.ErrNotExist):
		return "", err
	}
	if err := os.Rename(d.Path(next), d.Path(name)); err != nil {
		return "", err
	}
	return kept, d.sync()
}

const retiredLayout = "20060102T150405.000Z"

// retiredName returns what stands around the time in the names under which a file is kept.
func retiredName(name string) (before, after string) {
	ext := filepath.Ext(name)
	return strings.TrimSuffix(name, ext) + ".retired-", ext
}

// A RetiredFile is one that [Dir.Promote] has replaced.
type RetiredFile struct {
	Path string
	At   time.Time
}

// Retired returns what the named file has held before, from the directory and those below it.
func (d Dir) Retired(name string) (files []RetiredFile, err error) {
	before, after := retiredName(name)
	err = fs.WalkDir(os.DirFS(string(d)), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case path == "lost+found":
			return fs.SkipDir
		case err != nil:
			return fmt.Errorf("%s: %w", d, err)
		}
		stamp, isOurs := strings.CutPrefix(entry.Name(), before)
		if at, err := time.Parse(retiredLayout, strings.TrimSuffix(stamp, after)); isOurs && err == nil {
			files = append(files, RetiredFile{d.Path(path), at})
		}
		return nil
	})
	return files, err
}

// Remove deletes the named file, if it exists. It is not for keys.
func (d Dir) Remove(name string) error {
	if err := os.Remove(d.Path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Lock waits until no other process or goroutine holds the lock that goes with
// the named file. The system releases it if the holder dies.
func (d Dir) Lock(ctx context.Context, name string) (unlock func(), err error) {
	lock := flock.New(d.Path("." + name + ".lock"))
	if err = d.make(); err == nil {
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", d.Path(name), bare(err))
	}
	return func() { _ = lock.Unlock() }, nil
}

// make creates the directory durably: a synced file is lost with an unsynced parent.
func (d Dir) make() error {
	if _, err := os.Stat(string(d)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := Dir(filepath.Dir(filepath.Clean(string(d))))
	if parent != d {
		if err := parent.make(); err != nil {
			return err
		}
	}
	if err := os.Mkdir(string(d), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return parent.sync()
}

func (d Dir) sync() error {
	if runtime.GOOS == "windows" { // It cannot sync a directory, and journals the change itself.
		return nil
	}
	dir, err := os.Open(string(d))
	if err != nil {
		return err
	}
	if err = dir.Sync(); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // SMB, for one, cannot sync a directory, and makes the change on its server at once.
	}
	return errors.Join(err, dir.Close())
}

// bare strips the name of a temporary file, which means nothing to the reader, from err.
func bare(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	if e, ok := errors.AsType[*os.LinkError](err); ok {
		return e.Err
	}
	return err
}
