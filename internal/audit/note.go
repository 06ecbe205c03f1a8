package audit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
)

// A note is the hash of the latest record, as the lock file has it.
type note struct{ *os.File }

const (
	noteOffset = 1 // Windows lets nobody else touch the byte that is locked, which is the first.
	noteLength = 64
)

func (f *file) openNote() (note, error) {
	opened, err := os.OpenFile(f.lock.Path(), os.O_RDWR|os.O_CREATE, 0o600)
	return note{opened}, err
}

func (n note) get() (string, error) {
	buf := make([]byte, noteLength)
	length, err := n.ReadAt(buf, noteOffset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return string(bytes.Trim(buf[:length], " \x00")), err
}

func (n note) set(hash string) error {
	_, err := n.WriteAt(fmt.Appendf(nil, "%*s", noteLength, hash), noteOffset)
	return err
}

// latest returns the hash that the next record follows. That is the record last written, even if
// the file no longer ends in it, so that a cut shows. Last is the hash of the file's last line.
func (f *file) latest(n note, in io.Reader, last string) (string, error) {
	noted, err := n.get()
	if noted = cmp.Or(noted, f.written); err != nil || last == "" || last == noted {
		return noted, err
	}
	if noted == "" {
		return last, n.set(last)
	}
	// A kill can leave the note behind the file. Then some line follows the noted one.
	for l, err := range lines(f.path, in) {
		if err == nil && !l.torn && bytes.Contains(l.text, []byte(`,"prev":"`+noted+`"`)) {
			return last, n.set(last)
		}
	}
	return noted, nil
}
