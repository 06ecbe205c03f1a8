package logging

import (
	"bytes"
	"cmp"
	"io"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// queueLimit bounds what waits. As much again may be on its way to the reader.
	queueLimit = 1 << 20

	// A pipe keeps a write of this size whole, so that no line is cut by another
	// writer's, such as the command's under `run`.
	atomicWrite = 4096

	// batchPause lets the lines of a busy proxy gather. A quiet one's go out at once.
	batchPause = 2 * time.Millisecond

	flushTimeout = time.Second
)

// A Queue passes lines to a writer that may be slow, hung or gone. It never makes
// its caller wait: a line for which it has no room is dropped, and counted.
type Queue struct {
	out     io.Writer
	dropped prometheus.Counter

	mu         sync.Mutex
	waiting    []byte
	spare      []byte        // the buffer of the last batch, for reuse
	idle       chan struct{} // closed when the writing goroutine ends; nil if there is none
	unreported int
	report     func(dropped int) []byte // may be nil
}

// NewQueue returns a Queue to out. Call [Queue.Flush] before the process exits.
func NewQueue(out io.Writer) *Queue {
	return &Queue{out: out, dropped: prometheus.NewCounter(prometheus.CounterOpts{
		Name: "sidesign_log_lines_dropped_total",
		Help: "Log lines that were lost because standard error was not being read, or could not be written.",
	})}
}

// Collector returns the metric of dropped lines.
func (q *Queue) Collector() prometheus.Collector { return q.dropped }

// Write takes one whole line. It never fails.
func (q *Queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting)+len(line) > queueLimit {
		q.drop(1)
	} else {
		q.waiting = append(q.waiting, line...)
	}
	if q.idle == nil {
		q.idle = make(chan struct{})
		go q.drain()
	}
	return len(line), nil
}

// Flush waits until all that was queued is written, for a second at most.
func (q *Queue) Flush() {
	q.mu.Lock()
	idle := q.idle
	q.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(flushTimeout):
		}
	}
}

func (q *Queue) drop(lines int) {
	q.unreported += lines
	q.dropped.Add(float64(lines))
}

func (q *Queue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		batch, gap, report := q.waiting, q.unreported, q.report
		q.waiting, q.spare = q.spare[:0], batch
		q.mu.Unlock()

		lost := q.write(batch)
		reported := lost == 0 && gap > 0 && report != nil && q.write(report(gap)) == 0
		time.Sleep(batchPause)

		q.mu.Lock()
		q.drop(lost)
		if reported {
			q.unreported -= gap
		}
	}
	close(q.idle)
	q.idle = nil
}

// write returns the number of lines that could not be written.
func (q *Queue) write(lines []byte) (lost int) {
	for len(lines) > 0 {
		end := bytes.LastIndexByte(lines[:min(len(lines), atomicWrite)], '\n') + 1
		if end == 0 { // One long line.
			end = cmp.Or(bytes.IndexByte(lines, '\n')+1, len(lines))
		}
		if n, err := q.out.Write(lines[:end]); err != nil {
			return bytes.Count(lines[n:], []byte("\n"))
		}
		lines = lines[end:]
	}
	return 0
}
