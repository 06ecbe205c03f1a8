package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
)

// EditEvents returns the event stream r with each event's data passed through
// edit, and with an event for each of first ahead of it. Each event is available
// as soon as it is complete. One that edit leaves alone keeps its bytes, and so
// does one over limit bytes, which edit never sees.
func EditEvents(r io.Reader, limit int, first [][]byte, edit func(data []byte) []byte) io.Reader {
	e := &eventEditor{lines: bufio.NewScanner(r), limit: limit, edit: edit}
	e.lines.Buffer(nil, limit)
	e.lines.Split(e.scanLine)
	for _, data := range first {
		e.out.WriteString("event: message\n")
		e.writeData(data)
		e.out.WriteByte('\n')
	}
	return e
}

type eventEditor struct {
	lines *bufio.Scanner
	limit int
	edit  func([]byte) []byte
	out   bytes.Buffer
	err   error

	// The event in progress, from its first data line on.
	raw, data, otherLines []byte

	tooLong bool // the event in progress passes as it comes
	midLine bool // the last piece that was read had no line ending
}

func (e *eventEditor) Read(p []byte) (int, error) {
	for e.out.Len() == 0 && e.err == nil {
		if e.lines.Scan() {
			e.add(e.lines.Bytes())
		} else {
			e.flush() // Some clients act on a last event that lacks its blank line.
			e.err = cmp.Or(e.lines.Err(), io.EOF)
		}
	}
	if e.out.Len() == 0 {
		return 0, e.err
	}
	return e.out.Read(p)
}

func (e *eventEditor) add(line []byte) {
	text := bytes.TrimRight(line, "\r\n")
	field, value, _ := bytes.Cut(text, []byte(":"))
	blank := len(text) == 0 && !e.midLine
	e.midLine = len(text) == len(line)
	switch {
	case e.tooLong || !blank && len(e.raw)+len(line) >= e.limit:
		e.out.Write(e.raw)
		e.out.Write(line)
		e.raw, e.data, e.otherLines, e.tooLong = nil, nil, nil, !blank
	case string(field) == "data":
		e.raw = append(e.raw, line...)
		e.data = append(append(e.data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
	case len(text) > 0 && e.raw != nil:
		e.raw = append(e.raw, line...)
		e.otherLines = append(e.otherLines, line...)
	default:
		e.flush()
		e.out.Write(line)
	}
}

func (e *eventEditor) flush() {
	if e.raw == nil {
		return
	}
	data := e.data[:len(e.data)-1]
	if edited := e.edit(data); bytes.Equal(edited, data) {
		e.out.Write(e.raw)
	} else {
		e.writeData(edited)
		e.out.Write(e.otherLines)
	}
	e.raw, e.data, e.otherLines = nil, nil, nil
}

func (e *eventEditor) writeData(data []byte) {
	// In JSON a line break is only ever white space.
	for line := range bytes.FieldsFuncSeq(data, func(r rune) bool { return r == '\n' || r == '\r' }) {
		e.out.WriteString("data: ")
		e.out.Write(line)
		e.out.WriteByte('\n')
	}
}

// scanLine splits at LF, CRLF or a lone CR, and keeps the ending. A line that
// fills the buffer comes in pieces.
func (e *eventEditor) scanLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n") + 1
	switch {
	case end == 0 && (atEOF && len(data) > 0 || len(data) >= e.limit):
		end = len(data)
	case end >= e.limit: // There is no room to see whether a line feed follows.
		end--
	case end == 0, end == len(data) && data[end-1] == '\r' && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[end-1:], []byte("\r\n")):
		end++
	}
	return end, data[:end], nil
}
