package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"
)

// A file is a regular file that other processes may write, rename or empty.
// So each batch opens it by name and reads its last line again, under a lock.
//
// The lock is on a hidden file beside it. That one also notes the hash of the
// latest record, which carries the chain over a rotation or a cut (note.go).
type file struct {
	path    string
	sandbox bool
	lock    *flock.Flock

	torn    []record    // lines that were taken off the end, and are not yet recorded
	written string      // the hash of this process's latest record, in case the lock file is deleted
	linked  fs.FileInfo // the file whose name is known to be on disk
}

func lockPath(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock")
}

func newFile(path string, sandbox bool) (*file, error) {
	f := &file{path: path, sandbox: sandbox}
	out, info, err := f.open()
	if err != nil {
		return nil, err
	}
	defer out.Close()
	f.lock = flock.New(lockPath(path))
	note, err := f.openNote()
	if err != nil {
		return nil, err
	}
	defer note.Close()
	// The start waits for no other writer, and goes on if the disk is full. Each batch claims the file again.
	end, _ := readEnd(out, info.Size())
	if err := f.claim(note, end.last); errors.Is(err, ErrWrongKind) {
		return nil, err
	}
	return f, nil
}

func (f *file) open() (*os.File, fs.FileInfo, error) {
	out, err := os.OpenFile(f.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, err
	}
	info, err := out.Stat()
	if err == nil {
		err = checkIsAuditFile(out, info)
	}
	if err != nil {
		return nil, nil, errors.Join(err, out.Close())
	}
	// A file that all may read was made by a careless umask. One for a group alone was meant.
	if info.Mode().Perm()&0o007 != 0 {
		_ = out.Chmod(0o600) // Only its owner can, and some file systems have no modes.
	}
	return out, info, nil
}

// checkIsAuditFile keeps a mistyped setting from damaging some other file, such as a key.
func checkIsAuditFile(in *os.File, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", in.Name())
	}
	buf := make([]byte, 16)
	n, err := in.ReadAt(buf, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if start := string(bytes.TrimRight(trimLine(buf[:n]), "\x00")); !strings.HasPrefix(start, lineStart) &&
		!strings.HasPrefix(lineStart, start) {
		return fmt.Errorf("%s holds something other than audit records", in.Name())
	}
	return nil
}

func (f *file) append(b batch) (written bool, err error) {
	if err := f.lock.Lock(); err != nil {
		return false, err
	}
	defer func() { _ = f.lock.Unlock() }() // Closing the descriptor releases it in any case.
	out, info, err := f.open()
	if err != nil {
		return false, err
	}
	defer out.Close()
	note, err := f.openNote()
	if err != nil {
		return false, err
	}
	defer note.Close()

	end, err := readEnd(out, info.Size())
	if err != nil {
		return false, err
	}
	if err := f.claim(note, end.last); err != nil {
		return false, err
	}
	previous, err := f.latest(note, io.NewSectionReader(out, 0, info.Size()), end.hash)
	if err != nil || len(b.records) == 0 {
		return false, err
	}
	if err := f.removeTorn(info, end.torn); err != nil {
		return false, err
	}
	b.records = append(f.torn, b.records...)
	lines, last, err := b.seal(previous)
	if err != nil {
		return false, err
	}
	if end.unterminated {
		lines = append([]byte{'\n'}, lines...)
	}

	size := info.Size() - int64(len(end.torn))
	if size == 0 {
		f.linked = nil // A new file can have the inode number of an old one.
	}
	n, err := out.Write(lines)
	if err == nil {
		err = note.set(last)
	}
	if err == nil && b.durable {
		err = f.sync(out, info)
	}
	if err != nil {
		// Take the batch back, so that no record speaks of a calibration that will not be sent.
		if n > 0 && f.cut(info, size+int64(n), size) != nil {
			return n == len(lines), err
		}
		_ = note.set(previous) // The next batch corrects it too.
		return false, err
	}
	f.torn, f.written = nil, last
	return true, nil
}

// removeTorn takes a torn line off the end, so that the file stays JSON Lines,
// and keeps it for a record of its own.
func (f *file) removeTorn(info fs.FileInfo, torn []byte) error {
	if len(torn) == 0 {
		return nil
	}
	if err := f.cut(info, info.Size(), info.Size()-int64(len(torn))); err != nil {
		return fmt.Errorf("cannot remove a torn last line, so move the file away: %w", err)
	}
	r := record{Time: now(), Event: eventTorn, Torn: copyOf(torn)}
	if f.sandbox {
		r.Source = sourceSandbox
	}
	f.torn = append(f.torn, r)
	return nil
}

// cut shortens the file, unless it has been rotated meanwhile. It opens the file
// again because Windows cannot truncate through a handle that appends.
func (f *file) cut(expected fs.FileInfo, from, to int64) error {
	out, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer out.Close()
	if info, err := out.Stat(); err != nil || !os.SameFile(info, expected) || info.Size() != from {
		return errors.Join(err, errors.New(f.path+" changed while it was locked"))
	}
	return out.Truncate(to)
}

// sync puts the file on disk, and the first time its name too.
func (f *file) sync(out *os.File, info fs.FileInfo) error {
	// Windows cannot sync a directory, and journals the change itself.
	if err := out.Sync(); err != nil || os.SameFile(info, f.linked) || runtime.GOOS == "windows" {
		return err
	}
	dir, err := os.Open(filepath.Dir(f.lock.Path()))
	if err != nil {
		return err
	}
	if err = errors.Join(dir.Sync(), dir.Close()); err == nil {
		f.linked = info
	}
	return err
}

// A fileEnd is what the next record has to follow.
type fileEnd struct {
	last         []byte // the last whole line, if there is one
	hash         string // of that line
	unterminated bool   // that line lacks its line end
	torn         []byte // what stands after it
}

func readEnd(in *os.File, size int64) (fileEnd, error) {
	for length := int64(8 << 10); length <= 4*maxLine; length *= 4 {
		tail := make([]byte, min(length, size))
		if _, err := in.ReadAt(tail, size-int64(len(tail))); err != nil {
			return fileEnd{}, fmt.Errorf("cannot read the end of %s: %w", in.Name(), err)
		}
		whole := int64(len(tail)) == size
		var end fileEnd
		if rest := tail[bytes.LastIndexByte(tail, '\n')+1:]; len(trimLine(rest)) > 0 {
			if end.unterminated = !isTorn(trimLine(rest)); !end.unterminated {
				end.torn, tail = rest, tail[:len(tail)-len(rest)]
			}
		}
		tail = bytes.TrimRight(tail, blank)
		if start := bytes.LastIndexByte(tail, '\n'); start >= 0 || whole {
			if last := trimLine(tail[start+1:]); len(last) > 0 {
				end.last, end.hash = last, hashOf(last)
			}
			return end, nil
		}
	}
	return fileEnd{}, fmt.Errorf("the last line of %s is too long to be a record, so move the file away", in.Name())
}
