package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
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

// lines reads the named file, and ends after the first error.
func lines(name string, in io.Reader) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		scanner := bufio.NewScanner(in)
		scanner.Buffer(make([]byte, 64<<10), maxLine)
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
			yield(line{}, err)
		}
	}
}
