// Package journal keeps the decisions of hooks and wrappers in a file, for their user and for each other.
//
// It is a help and never a condition: each call that a decision waits for gives up after a moment.
// Nothing is synced, and a line that a kill has torn is passed over.
package journal

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"sidesign/internal/keys/state"
)

// File is the journal's name. When it is full, it takes the place of olderFile.
const File, olderFile = "decisions.jsonl", "decisions.1.jsonl"

const (
	// maxFile holds an hour's quota of the largest calls that Achromat takes, or some 4,000 usual ones.
	maxFile = 2 << 20
	maxLine = 128 << 10

	// patience is how long a decision waits for the disk.
	patience = 2 * time.Second

	// maxOverdue tells a disk that hangs from a busy machine, where one late step must not cost a call its line.
	maxOverdue = 3
)

// A Journal is the files in one directory. It is safe for concurrent use, by processes too.
type Journal struct {
	dir     state.Dir
	overdue atomic.Int32 // how many calls have been given up on, and have yet to end
}

// In returns the journal of a directory, and touches nothing.
func In(dir string) *Journal { return &Journal{dir: state.Dir(dir)} }

// SandboxDir returns the directory of the journal for --sandbox, or "" for a user who has no cache directory.
func SandboxDir() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "sidesign", "sandbox")
}

// Append adds an entry.
func (j *Journal) Append(e Entry) error {
	line, err := e.Line()
	if err != nil {
		return err
	}
	writeErr, err := inTime(j, patience, func() error { return j.write(line) })
	return errors.Join(err, writeErr)
}

func (j *Journal) write(line []byte) error {
	j.makeRoom()
	file, err := openRegular(j.dir.Path(File), os.O_RDWR|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if size >= 2*maxFile {
		return fmt.Errorf("%s is full, and cannot be renamed", file.Name())
	}
	var last [1]byte
	if _, err := file.ReadAt(last[:], size-1); err == nil && last[0] != '\n' { // Its writer was killed.
		line = append([]byte("\n"), line...)
	}
	_, err = file.Write(line)
	return err
}

// Check returns the reason why [Journal.Append] would fail, if it can see one.
// It creates and changes nothing, so it cannot tell that a disk is full.
func (j *Journal) Check() error {
	file, err := openRegular(j.dir.Path(File), os.O_RDWR|os.O_APPEND)
	if err == nil {
		_ = file.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The directory takes the locks and the older file. If it is missing, it is made in the nearest that is there.
	for dir := string(j.dir); ; dir = filepath.Dir(dir) {
		if err := state.CheckWritable(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return err
		}
	}
}

// makeRoom makes the directory, and sets a full file aside. Only that takes the lock: appending is safe without it,
// and a crowd of hooks that queued for it would run out of patience.
func (j *Journal) makeRoom() {
	if info, err := os.Stat(j.dir.Path(File)); err == nil && info.Size() < maxFile {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience/20)
	defer cancel()
	unlock, err := j.dir.Lock(ctx, File)
	if err != nil {
		return // Its holder is making room, or else the next writer tries again.
	}
	defer unlock()
	if info, err := os.Stat(j.dir.Path(File)); err == nil && info.Size() >= maxFile {
		_ = os.Rename(j.dir.Path(File), j.dir.Path(olderFile))
		j.sweepTurns()
	}
}

// openRegular opens nothing but a regular file, since a pipe or a device may never answer.
func openRegular(path string, flag int) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; move it away", path)
	}
	return os.OpenFile(path, flag, 0o600)
}

// Entries returns all that the journal holds, oldest first.
func (j *Journal) Entries() (entries []Entry, err error) {
	err = j.scan(time.Time{}, func(line []byte) {
		if e, ok := parse(bytes.TrimPrefix(line, []byte("\uFEFF"))); ok {
			entries = append(entries, e)
		}
	})
	return entries, err
}

// scan lends each line to visit, from the files that were written to since a time.
func (j *Journal) scan(since time.Time, visit func(line []byte)) error {
	lines := bufio.NewReaderSize(nil, maxLine)
	scanFile := func(path string) error {
		file, err := openRegular(path, os.O_RDONLY)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err != nil || info.ModTime().Before(since) {
			return err
		}
		lines.Reset(io.LimitReader(file, 2*maxFile+maxLine))
		for {
			line, err := lines.ReadSlice('\n')
			if visit(line); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
				return err
			}
		}
	}
	return errors.Join(scanFile(j.dir.Path(olderFile)), scanFile(j.dir.Path(File)))
}

// inTime returns what work does, unless that takes too long. While much earlier work still hangs, it starts none.
func inTime[T any](j *Journal, limit time.Duration, work func() T) (result T, err error) {
	if j.overdue.Load() < maxOverdue {
		done := make(chan T, 1)
		go func() { done <- work() }()
		select {
		case result = <-done:
			return result, nil
		case <-time.After(limit):
		}
		j.overdue.Add(1)
		go func() {
			<-done
			j.overdue.Add(-1)
		}()
	}
	return result, fmt.Errorf("%s does not answer", j.dir.Path(File))
}
