package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

// MaxLine is the longest line that is read from a client on standard input.
const MaxLine = 16 << 20

// ErrLongLine comes with the start of a line that is over [MaxLine].
var ErrLongLine = errors.New("a line may have up to 16 MiB")

// Lines yields each line with its ending, until in ends or fails. The caller may keep them.
func Lines(in io.Reader) iter.Seq2[[]byte, error] {
	const keptOfLongLine = 4 << 10 // It may have the id to answer.
	return func(yield func([]byte, error) bool) {
		reader := bufio.NewReaderSize(in, 64<<10)
		for {
			var line []byte
			var tooLong error
			err := bufio.ErrBufferFull
			for errors.Is(err, bufio.ErrBufferFull) {
				var piece []byte
				if piece, err = reader.ReadSlice('\n'); tooLong == nil && len(line)+len(piece) > MaxLine {
					line, tooLong = bytes.Clone(line[:keptOfLongLine]), ErrLongLine
				} else if tooLong == nil {
					line = append(line, piece...)
				}
			}
			if len(line) > 0 && !yield(line, tooLong) || err != nil {
				return
			}
		}
	}
}
