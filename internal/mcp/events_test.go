package mcp

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func shout(data []byte) []byte { return bytes.ReplaceAll(data, []byte("old"), []byte("NEW")) }

func TestOnlyEditedEventsChange(t *testing.T) {
	for stream, want := range map[string]string{
		": ping\r\n\r\nid: 1\r\ndata:same\r\n\r\n":      ": ping\r\n\r\nid: 1\r\ndata:same\r\n\r\n",
		"event: message\ndata: old\n\ndata: same\n\n":   "event: message\ndata: NEW\n\ndata: same\n\n",
		"data: [old,\r\nid: 7\r\ndata: old]\r\n\r\n":    "data: [NEW,\ndata: NEW]\nid: 7\r\n\r\n",
		"data: old\r\rdata: same\r\r":                   "data: NEW\n\rdata: same\r\r",
		"database: old\n\ndata\n\ndata: old, cut short": "database: old\n\ndata\n\ndata: NEW, cut short\n",
	} {
		got, err := io.ReadAll(EditEvents(iotest.OneByteReader(strings.NewReader(stream)), 100, nil, shout))
		if string(got) != want || err != nil {
			t.Errorf("%q became %q, %v; want %q", stream, got, err, want)
		}
	}
}

func TestACutStreamEndsInAnError(t *testing.T) {
	cut := errors.New("cut")
	if got, err := io.ReadAll(EditEvents(io.MultiReader(strings.NewReader("data: a\n\n"), iotest.ErrReader(cut)), 100, nil, shout)); !errors.Is(err, cut) {
		t.Errorf("%q looks complete", got)
	}
}

func TestAnEventOverTheLimitPassesUneditedAndTheNextIsEdited(t *testing.T) {
	for n := 95; n < 310; n++ {
		for _, long := range []string{"data: " + strings.Repeat("a", n) + "\r\ndata: old\r\n\r\n", strings.Repeat("data: old\n", n) + "\n"} {
			if got, err := io.ReadAll(EditEvents(strings.NewReader(long+"data: old\n\n"), 100, nil, shout)); string(got) != long+"data: NEW\n\n" || err != nil {
				t.Fatalf("%q became %q, %v", long, got, err)
			}
		}
	}
}

func FuzzAStreamThatNeedsNoEditKeepsItsBytes(f *testing.F) {
	f.Add([]byte("data: a\r\ndata\rid: 1\n\n: note\ndata: b"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		got, err := io.ReadAll(EditEvents(iotest.HalfReader(bytes.NewReader(stream)), len(stream)+2, nil, bytes.Clone))
		if !bytes.Equal(got, stream) || err != nil {
			t.Errorf("%q became %q, %v", stream, got, err)
		}
	})
}
