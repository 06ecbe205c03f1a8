package audit

import (
	"errors"
	"fmt"
	"io"
)

// sourceSandbox is the source of every record that a sandbox writes.
const sourceSandbox = "sandbox"

// ErrWrongKind is the error of a sandbox that is given a real audit file, or the other way round. Made-up
// verdicts must not stand among real ones, and a throwaway key's records would fail `audit verify --key` for ever.
var ErrWrongKind = errors.New("made-up verdicts never share a file with real ones; name another file")

// The byte after the hash in the lock file says whose the audit file is while it has no record,
// as after a rotation. A lock file with a hash and no mark is a real file's.
const (
	markOffset  = noteOffset + noteLength
	realMark    = 'r'
	sandboxMark = 's'
)

// A sandboxSink has each record say that it is a sandbox's.
type sandboxSink struct{ sink }

func (s sandboxSink) append(b batch) (written bool, err error) {
	for i := range b.records {
		b.records[i].Source = sourceSandbox
	}
	return s.sink.append(b)
}

// checkKind refuses a file whose last line, if it has one, is of the other kind.
func checkKind(path string, last []byte, sandbox bool) error {
	r, err := parseLine(last)
	switch holdsSandbox := err == nil && r.Source == sourceSandbox; {
	case len(last) == 0, holdsSandbox == sandbox:
		return nil
	case sandbox:
		return fmt.Errorf("%s holds real records, and %w", path, ErrWrongKind)
	default:
		return fmt.Errorf("%s holds a sandbox's records, and %w", path, ErrWrongKind)
	}
}

// claim marks the file as this kind of process's, unless it is the other kind's.
func (f *file) claim(n note, last []byte) error {
	if err := checkKind(f.path, last, f.sandbox); err != nil {
		return err
	}
	noted := make([]byte, noteLength+1)
	length, err := n.ReadAt(noted, noteOffset)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	mark := byte(realMark)
	if f.sandbox {
		mark = sandboxMark
	}
	switch found := noted[noteLength]; {
	case found == mark:
		return nil
	case f.sandbox && len(last) == 0 && length > 0:
		return fmt.Errorf("%s is the audit file of a real sidesign, and %w", f.path, ErrWrongKind)
	case found == sandboxMark: // The sandbox's file is gone, and its chain does not go on.
		if err := n.set(""); err != nil {
			return err
		}
	}
	_, err = n.WriteAt([]byte{mark}, markOffset)
	return err
}
