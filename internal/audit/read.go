package audit

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// A BadLine is a line that is not what sidesign wrote there.
type BadLine struct {
	File   string
	Number int
	Reason string
}

func (e *BadLine) Error() string { return fmt.Sprintf("%s: line %d: %s", e.File, e.Number, e.Reason) }

// A line is one that is not blank. Its text is valid until the next is read.
type line struct {
	number int
	text   []byte
	torn   bool // it is the last, and its write was interrupted
}

// An Input is one file of records, which is read once.
type Input struct {
	name   string
	closer io.Closer
	next   func() (line, error, bool)
	stop   func()

	// The line that is up, and whether there is one.
	line line
	err  error
	ok   bool
}

func newInput(name string, in io.Reader) *Input {
	input := &Input{name: name, closer: io.NopCloser(nil)}
	input.next, input.stop = iter.Pull2(lines(name, in))
	input.advance()
	return input
}

func (in *Input) advance() { in.line, in.err, in.ok = in.next() }

// Inputs are files in any order, of any number of chains. Close them after use.
type Inputs []*Input

// OpenInputs opens files, and all that are in directories but the hidden ones. A name that ends in .gz is gzip.
func OpenInputs(paths []string) (inputs Inputs, err error) {
	open := func(path string) error {
		input, err := openInput(path)
		if err == nil {
			inputs = append(inputs, input)
		}
		return err
	}
	for _, path := range paths {
		if info, statErr := os.Stat(path); statErr != nil || !info.IsDir() {
			err = open(path)
		} else {
			err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
				switch isOurs := name == "." || entry.Name()[0] != '.' && entry.Name() != "lost+found"; {
				case !isOurs && entry.IsDir():
					return fs.SkipDir
				case err != nil || !isOurs || entry.IsDir():
					return err
				}
				return open(filepath.Join(path, name))
			})
		}
		if err != nil {
			inputs.Close()
			return nil, err
		}
	}
	return inputs, nil
}

// standardInput is the name of the input that has no file.
const standardInput = "standard input"

func openInput(path string) (*Input, error) {
	if path == Stdout {
		return newInput(standardInput, os.Stdin), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	var in io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if in, err = gzip.NewReader(file); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
		}
	}
	input := newInput(path, in)
	input.closer = file
	return input, nil
}

// Empty returns the names of the files that have no line. Call it before any is read.
func (inputs Inputs) Empty() (names []string) {
	for _, in := range inputs {
		if !in.ok {
			names = append(names, in.name)
		}
	}
	return names
}

// Close releases the files.
func (inputs Inputs) Close() {
	for _, in := range inputs {
		in.stop()
		_ = in.closer.Close()
	}
}

// lines reads the named file, and ends after the first error.
func lines(name string, in io.Reader) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		scanner := bufio.NewScanner(in)
		scanner.Buffer(nil, maxLine)
		terminated := false
		scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			advance, token, err := bufio.ScanLines(data, atEOF)
			terminated = bytes.HasSuffix(data[:advance], []byte{'\n'})
			return advance, token, err
		})
		number := 1
		for ; scanner.Scan(); number++ {
			if text := trimLine(scanner.Bytes()); len(text) > 0 && !yield(line{number, text, !terminated && isTorn(text)}, nil) {
				return
			}
		}
		switch err := scanner.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			yield(line{}, &BadLine{name, number, "it is too long to be an audit record"})
		case err != nil:
			yield(line{}, fmt.Errorf("%s: %w", name, err))
		}
	}
}
