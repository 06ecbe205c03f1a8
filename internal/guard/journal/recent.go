package journal

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"

	"sidesign/internal/text/rawjson"
)

// Span is how long an entry can bear on later calls.
const Span = time.Hour

// MaxTurn is how long a call waits for the verdict on its twin. Achromat's evaluator may take 20 seconds,
// and a hook gives up on it after 35.
const MaxTurn = 37 * time.Second

// Recent is what the journal knows that bears on a call. An entry that it does not have is the zero value.
type Recent struct {
	Block    Entry // the POLICY block of the same call, within the span
	Pause    Entry // the failure after which the service is still being left alone
	Failures int   // how many of the latest two requests to the service failed, in a row
}

// Recent looks up the call with a key, and the service that judges it.
func (j *Journal) Recent(service, key string, now time.Time) (Recent, error) {
	type result struct {
		Recent
		err error
	}
	r, err := inTime(j, patience, func() (r result) {
		r.Recent, r.err = j.search(service, key, now)
		return r
	})
	return r.Recent, errors.Join(err, r.err)
}

// search parses only the few lines that count, since parsing them all would take longer than many a check.
func (j *Journal) search(service, key string, now time.Time) (r Recent, err error) {
	isRecent := func(t time.Time) bool { return now.Sub(t).Abs() < Span } // A clock may have been set back.
	ofService, ofKey := append([]byte(`"service":`), rawjson.Quote(service)...), []byte(key)
	var pause, last, lastButOne []byte
	err = j.scan(now.Add(-Span), func(line []byte) {
		if !bytes.Contains(line, []byte(`sent":true`)) {
			return
		}
		last, lastButOne = lastButOne, last // The older buffer is used again.
		last = append(last[:0], line...)
		if bytes.Contains(line, []byte(codePolicy)) && bytes.Contains(line, ofKey) {
			if e, _ := parse(line); e.Sent && e.Key == key && e.Service == service && e.Code == codePolicy && isRecent(e.Time) {
				r.Block = e
			}
		}
		head, _, isPause := bytes.Cut(line, []byte(`_until":`))
		if isPause && bytes.Contains(head, ofService) && !bytes.Contains(head, []byte(`"call":`)) {
			pause = append(pause[:0], line...)
		}
	})
	if e, _ := parse(pause); e.PausedUntil.After(now) && isRecent(e.Time) {
		r.Pause = e
	}
	for _, line := range [][]byte{last, lastButOne} {
		if e, _ := parse(line); e.Decision != unavailable || e.Service != service || !isRecent(e.Time) {
			break
		}
		r.Failures++
	}
	return r, err
}

// TakeTurn waits while another process is deciding the call with the same key, so that
// its entry is there to be found. If none is, others wait for this one until it calls done.
func (j *Journal) TakeTurn(ctx context.Context, key string) (done func()) {
	turn := flock.New(j.dir.Path(turnFile(key)))
	leave := func() error { return errors.Join(turn.Unlock(), os.Remove(turn.Path())) }
	isFirst, err := inTime(j, patience, func() bool {
		j.makeRoom() // On a first start, there is no directory yet.
		isFirst, err := turn.TryLock()
		return isFirst || err != nil
	})
	switch {
	case err != nil:
	case isFirst:
		return func() { _, _ = inTime(j, patience, leave) }
	default:
		limit := MaxTurn
		if deadline, ok := ctx.Deadline(); ok { // A twin that is stuck must leave time to decide without it.
			limit = min(limit, time.Until(deadline)*15/16)
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		_, _ = inTime(j, limit+patience, func() error {
			_, _ = turn.TryRLockContext(ctx, 50*time.Millisecond)
			return leave() // Trying has made the file again.
		})
	}
	return func() {}
}

func turnFile(key string) string { return "." + File + "." + key + ".lock" }

// sweepTurns removes the files of turns that processes were killed in.
func (j *Journal) sweepTurns() {
	names, _ := fs.Glob(os.DirFS(string(j.dir)), turnFile("*")) // The pattern is valid.
	for _, name := range names {
		if info, err := os.Stat(j.dir.Path(name)); err == nil && time.Since(info.ModTime()) > Span {
			_ = os.Remove(j.dir.Path(name)) // The next sweep tries again.
		}
	}
}
