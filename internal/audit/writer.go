package audit

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"sidesign/signer"
)

const (
	// writeTimeout is how long a calibration waits for one of its records.
	writeTimeout = 5 * time.Second

	// retryInterval is how often queued records are offered to a sink that fails.
	retryInterval = time.Second

	// backlogTimeout is how long a stop goes on writing what is queued.
	backlogTimeout = 3 * time.Second
	// maxQueued bounds the records that nobody waits for. More are counted as lost.
	maxQueued = 8192

	// maxQueuedPerBatch bounds how many of those are signed ahead of a calibration that waits.
	maxQueuedPerBatch = 32
)

var errHangs = errors.New("a write has not finished in " + writeTimeout.String() +
	": the disk, the reader, the signer or another writer hangs")

func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// A writer has the one goroutine that touches the sink, so that a sink that hangs
// holds up only those who choose to wait. Records that arrive during a write
// share the next, and its sync.
type writer struct {
	sink sink
	key  func() signer.Signer
	log  *zap.Logger

	wake   chan struct{}
	closed chan struct{}

	mu         sync.Mutex
	queued     []record
	waiting    []*waiter
	unreported uint64    // lost records that no record tells of yet
	busySince  time.Time // zero between batches
	err        error     // of the latest batch
	counts     WriterState
}

type waiter struct {
	records []record
	done    chan error
}

func startWriter(s sink, key func() signer.Signer, log *zap.Logger) *writer {
	w := &writer{
		sink: s, key: key, log: log, wake: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	go w.run()
	w.nudge()
	return w
}

// nudge has a batch written soon, even an empty one.
func (w *writer) nudge() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// add queues r and returns at once.
func (w *writer) add(r record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The one record of a verdict is never dropped. There can be few of those,
	// since no calibration is sent while the sink fails.
	if len(w.queued) >= maxQueued && r.Reply.Size == 0 {
		w.unreported++
		w.counts.Lost++
		return
	}
	if w.queued = append(w.queued, r); w.err == nil {
		w.nudge()
	}
}

// commit returns nil once the next batch, with these records, is on disk. After [errHangs] it may yet get there.
func (w *writer) commit(records ...record) error {
	me := &waiter{records, make(chan error, 1)}
	w.mu.Lock()
	if w.hangs() {
		w.mu.Unlock()
		return errHangs
	}
	w.waiting = append(w.waiting, me)
	w.mu.Unlock()
	w.nudge()

	select {
	case err := <-me.done:
		return err
	case <-time.After(writeTimeout):
		w.mu.Lock()
		defer w.mu.Unlock()
		w.waiting = slices.DeleteFunc(w.waiting, func(other *waiter) bool { return other == me })
		return errHangs
	}
}

func (w *writer) hangs() bool {
	return !w.busySince.IsZero() && time.Since(w.busySince) >= writeTimeout
}

func (w *writer) run() {
	var retry <-chan time.Time
	for {
		select {
		case <-w.wake:
		case <-retry:
		case <-w.closed:
			return
		}
		more, err := w.writeBatch()
		for more && err == nil {
			more, err = w.writeBatch()
		}
		if retry = nil; err != nil {
			retry = time.After(retryInterval)
		}
	}
}

func (w *writer) writeBatch() (more bool, err error) {
	w.mu.Lock()
	waiting, lost, taken := w.waiting, w.unreported, min(len(w.queued), maxQueuedPerBatch)
	b := batch{records: slices.Clone(w.queued[:taken]), durable: len(waiting) > 0, key: w.key()}
	w.waiting, w.busySince = nil, time.Now()
	w.mu.Unlock()
	if lost > 0 {
		b.records = append(b.records, record{Time: now(), Event: eventLost, Lost: lost})
	}
	for _, one := range waiting {
		b.records = append(b.records, one.records...)
	}

	written, err := w.sink.append(b)

	w.mu.Lock()
	if written {
		kept := min(taken, len(w.queued)) // A stop may have counted them as lost meanwhile.
		clear(w.queued[:kept])
		w.queued, w.unreported = w.queued[kept:], w.unreported-lost-uint64(taken-kept)
		w.counts.Records += uint64(len(b.records))
	}
	failed := w.err != nil
	w.err, w.busySince, more = err, time.Time{}, len(w.queued) > 0 || w.unreported > 0
	w.mu.Unlock()
	for _, one := range waiting {
		one.done <- err
	}

	switch {
	case err != nil && !failed:
		w.log.Error("cannot write the audit file, so calibrations are refused until that is mended", zap.Error(err))
	case err == nil && failed:
		w.log.Info("the audit file can be written again")
	}
	return more, err
}

func (w *writer) status() WriterState {
	w.mu.Lock()
	defer w.mu.Unlock()
	status, err := w.counts, w.err
	if w.hangs() {
		err = errHangs
	}
	if status.Writable, status.Queued = err == nil, len(w.queued); err != nil {
		status.Cause = err.Error()
	}
	return status
}

// close writes what is queued. If the sink fails or is too slow for that, the verdicts go
// to the log, the count goes into a lost record if it can, and there is an error.
func (w *writer) close() error {
	defer close(w.closed)
	for deadline := time.Now().Add(backlogTimeout); w.unwritten() > 0 && time.Now().Before(deadline); {
		if w.commit() != nil {
			break
		}
	}
	w.mu.Lock()
	abandoned := w.queued
	w.queued, w.unreported = nil, w.unreported+uint64(len(abandoned))
	lost := w.unreported
	w.mu.Unlock()
	if lost == 0 {
		return nil
	}
	for _, r := range abandoned {
		if r.Reply.Size > 0 {
			w.log.Error("this verdict is not in the audit file", zap.String("id", r.ID), zap.String("client", r.Client),
				zap.String("domain", r.Domain), zap.String("tool", r.Tool), zap.String("verdict", r.Verdict),
				zap.String("receipt_id", r.ReceiptID), zap.String("receipt", r.Receipt))
		}
	}
	if err := w.commit(); err != nil {
		return fmt.Errorf("%d audit records are lost, because the file cannot be written: %w", lost, err)
	}
	return fmt.Errorf("%d audit records were not written in time; a record in the file counts them", lost)
}

func (w *writer) unwritten() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return uint64(len(w.queued)) + w.unreported
}
