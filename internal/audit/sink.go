package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"sidesign/signer"
)

// Stdout is the path that stands for standard output, or standard input for a reader.
const Stdout = "-"

// A sink is where records go. One goroutine uses it.
type sink interface {
	// append adds a batch, which may be empty. Written says that the records
	// must not be offered again, and can be true beside an error.
	append(batch) (written bool, err error)
}

// A batch is the records that share one write.
type batch struct {
	records []record
	durable bool // somebody waits for them to be on disk
	key     signer.Signer
}

// seal returns the batch as the lines that follow the one whose hash is previous,
// and the hash of the last.
func (b batch) seal(previous string) (lines []byte, last string, err error) {
	for _, r := range b.records {
		ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
		line, err := r.seal(ctx, b.key, previous)
		cancel()
		if err != nil {
			return nil, "", err
		}
		lines, previous = append(append(lines, line...), '\n'), hashOf(line)
	}
	return lines, previous, nil
}

func openSink(path string, sandbox bool) (sink, error) {
	if path == Stdout {
		signal.Ignore(syscall.SIGPIPE) // Or a reader that exits would end the process.
		return &stream{out: os.Stdout}, nil
	}
	if info, err := os.Stat(path); err == nil && isStream(info) {
		// Without O_NONBLOCK, a named pipe that has no reader would hang the start.
		out, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return &stream{out: out}, err
	}
	return newFile(path, sandbox)
}

func isStream(info fs.FileInfo) bool { return info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0 }

// A stream is a sink that cannot be synced, locked or read back.
type stream struct {
	out      io.Writer
	previous string
	unsent   []byte // the rest of a batch that was written in part
}

func (s *stream) append(b batch) (written bool, err error) {
	if err := s.flush(); err != nil || len(b.records) == 0 {
		return false, err
	}
	b.records[0].NewStream = s.previous == ""
	lines, last, err := b.seal(s.previous)
	if err != nil {
		return false, err
	}
	s.unsent = lines
	if err = s.flush(); len(s.unsent) == len(lines) {
		s.unsent = nil
		return false, err
	}
	s.previous = last
	return true, err
}

func (s *stream) flush() error {
	if len(s.unsent) == 0 {
		return nil
	}
	n, err := s.out.Write(s.unsent)
	s.unsent = s.unsent[n:]
	return err
}

// cannotOpen is the error of a path that stops the start.
func cannotOpen(err error) error {
	if errors.Is(err, ErrWrongKind) {
		return fmt.Errorf("SIDESIGN_AUDIT_FILE: %w", err)
	}
	return fmt.Errorf("SIDESIGN_AUDIT_FILE: %w; name a new file or an audit file, "+
		"in a directory that exists and that this user can write", err)
}
