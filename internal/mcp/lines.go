package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"
)

// MaxLine is the longest line that is read from a client on standard input.
const MaxLine = 16 << 20

// ErrLongLine comes with the start of a line that is over [MaxLine].
var ErrLongLine = errors.New("a line may have up to 16 MiB")

// Lines yields each line with its ending, until in ends or fails. The caller may keep them.
func Lines(in io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		reader := bufio.NewReaderSize(in, 64<<10)
		for {
			var pieces [][]byte // One buffer that grew would leave several times a long line's size behind.
			size, err := 0, bufio.ErrBufferFull
			for errors.Is(err, bufio.ErrBufferFull) {
				var piece []byte
				piece, err = reader.ReadSlice('\n')
				if size = min(size+len(piece), MaxLine+1); size <= MaxLine {
					pieces = append(pieces, bytes.Clone(piece))
				}
			}
			if size > 0 && !yield(join(pieces, size)) || err != nil {
				return
			}
		}
	}
}

func join(pieces [][]byte, size int) ([]byte, error) {
	const keptOfLongLine = 4 << 10 // It may have the id to answer.
	switch {
	case size > MaxLine:
		return pieces[0][:keptOfLongLine], ErrLongLine
	case len(pieces) == 1:
		return pieces[0], nil
	}
	return slices.Concat(pieces...), nil
}
