package logging

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestLinesArriveInOrderInFewWholeWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got, want bytes.Buffer
		writes := 0
		q := NewQueue(writerFunc(func(p []byte) (int, error) {
			if writes++; !bytes.HasSuffix(p, []byte("\n")) || len(p) > atomicWrite && bytes.Count(p, []byte("\n")) > 1 {
				t.Errorf("a write of %d bytes could be cut within a line", len(p))
			}
			return got.Write(p)
		}))
		for i := range 1000 {
			fmt.Fprintln(io.MultiWriter(q, &want), i, strings.Repeat("x", 100+i/999*2*atomicWrite))
		}
		q.Flush()
		if got.String() != want.String() || writes > 40 {
			t.Errorf("got %d of %d bytes, in %d writes", got.Len(), want.Len(), writes)
		}
	})
}

func TestEveryLineIsWrittenOrReportedOnce(t *testing.T) {
	for _, fault := range []string{"hung", "failing"} {
		synctest.Test(t, func(t *testing.T) {
			var got bytes.Buffer
			mended := make(chan struct{})
			q := NewQueue(writerFunc(func(p []byte) (int, error) {
				if fault == "hung" {
					<-mended
				}
				select {
				case <-mended:
					return got.Write(p)
				default:
					return 0, errors.New("no space left")
				}
			}))
			log := New(q, "error", "json")
			const sent = 3000
			for range sent - 2 {
				log.Error("line", zap.String("padding", strings.Repeat("x", 1000)))
			}
			start := time.Now()
			if q.Flush(); time.Since(start) > time.Second {
				t.Errorf("%s: the flush took %v", fault, time.Since(start))
			}
			close(mended)
			for range 2 {
				q.Flush()
				log.Error("line")
			}
			q.Flush()

			written := strings.Count(got.String(), `"msg":"line"`)
			if written == sent || strings.Count(got.String(), "dropped") != 1 || !strings.Contains(got.String(), fmt.Sprintf(`"lines":%d}`, sent-written)) {
				t.Errorf("%s: wrote %d of %d, and ended with %s", fault, written, sent, got.Bytes()[max(got.Len()-400, 0):])
			}
		})
	}
}
