package journal

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const service, key = "judge.example", "00112233445566778899aabbccddeeff"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The fixture is never regenerated.
func TestVersion1ReadsWholeAndItsBlockAndPauseLapse(t *testing.T) {
	j := In("testdata")
	var again []byte
	for _, e := range must(j.Entries()) {
		again = append(again, must(e.Line())...)
	}
	fixture := must(j.dir.Read(File))
	if !bytes.Equal(again, fixture) {
		t.Fatalf("it reads as\n%s", again)
	}
	j = In(t.TempDir())
	began := time.Date(2026, 12, 31, 9, 0, 0, 0, time.UTC)
	if j.dir.Replace(File, fixture, 0o600) != nil || os.Chtimes(j.dir.Path(File), began, began.Add(2*time.Minute)) != nil {
		t.Fatal("cannot copy the fixture")
	}
	for minutes, want := range map[time.Duration][2]bool{5: {true, true}, 59: {true, false}, 61: {false, false}} {
		r := must(j.Recent(service, key, began.Add(minutes*time.Minute)))
		if got := [2]bool{r.Block.Directive == "Get approval.", r.Pause.Code == "RATE_LIMITED"}; got != want {
			t.Errorf("block and pause after %d minutes: %v", minutes, got)
		}
	}
	if r := must(j.Recent("other.example", key, began)); r.Block.Sent || r.Pause.Sent {
		t.Error("another service's entries count")
	}
}

func TestATornLineCostsNoOtherAndWritersAtOnceLoseNone(t *testing.T) {
	dir := t.TempDir()
	if err := In(dir).dir.Replace(File, []byte(`{"v":1,"time":"20`), 0o600); err != nil {
		t.Fatal(err)
	}
	var writers sync.WaitGroup
	for range 200 {
		writers.Go(func() { _ = In(dir).write(must(Entry{Tool: "pay"}.Line())) })
	}
	writers.Wait()
	if n := len(must(In(dir).Entries())); n != 200 {
		t.Errorf("%d entries", n)
	}
}

func TestItStaysBoundedAndKeepsABlockThroughAnHourOfTheLargestCalls(t *testing.T) {
	j := In(t.TempDir())
	large := Entry{Time: time.Now(), Service: service, Sent: true, Call: []byte(`"` + strings.Repeat("a", 16<<10) + `"`)}
	for i := range 500 {
		e := large
		if i == 500-120 {
			e.Key, e.Code = key, codePolicy
		}
		_ = j.write(must(e.Line()))
	}
	if n := len(must(j.Entries())); n > 260 || must(j.search(service, key, time.Now())).Block.Key != key {
		t.Errorf("the block is lost, or %d entries are too many", n)
	}
}

func TestWorkThatHangsIsGivenUpOnAndNoMoreIsStarted(t *testing.T) {
	j, hang := In(t.TempDir()), make(chan bool)
	defer close(hang)
	for n := 1; n <= maxOverdue; n++ {
		if _, err := inTime(j, time.Millisecond, func() bool { return <-hang }); err == nil {
			t.Error("no error")
		}
		if err := j.Append(Entry{}); (err != nil) != (n == maxOverdue) {
			t.Errorf("appending while %d hang: %v", n, err)
		}
	}
}

func TestAHeldLockCostsNoLineAndAbandonedTurnsAreSweptAway(t *testing.T) {
	j, line := In(t.TempDir()), must(Entry{Tool: "pay"}.Line())
	abandoned, taken, long := j.dir.Path(turnFile("0")), j.dir.Path(turnFile(key)), time.Now().Add(-2*Span)
	err := errors.Join(os.WriteFile(j.dir.Path(File), bytes.Repeat([]byte("\n"), maxFile), 0o600),
		os.WriteFile(abandoned, nil, 0o600), os.Chtimes(abandoned, long, long), os.WriteFile(taken, nil, 0o600))
	unlock := must(j.dir.Lock(t.Context(), File))
	err = errors.Join(err, j.write(line))
	unlock()
	if err = errors.Join(err, j.write(line)); err != nil || len(must(j.Entries())) != 2 {
		t.Fatalf("a line is lost: %v", err)
	}
	if os.Remove(abandoned) == nil || os.Remove(taken) != nil {
		t.Error("only the abandoned turn's file should be gone")
	}
}

func BenchmarkACheckWithAFullJournal(b *testing.B) {
	j := In(b.TempDir())
	e := Entry{
		Time: time.Now(), Service: service, Key: strings.Repeat("f", 32), Sent: true, Decision: allow,
		Why: strings.Repeat("why ", 50), Call: []byte(`{"command":"kubectl -n shop delete pod web"}`),
	}
	line := must(e.Line())
	full := bytes.Repeat(line, maxFile/len(line)-200)
	for b.Loop() {
		b.StopTimer()
		if os.WriteFile(j.dir.Path(olderFile), full, 0o600) != nil || os.WriteFile(j.dir.Path(File), full, 0o600) != nil {
			b.Fatal("cannot fill the journal")
		}
		b.StartTimer()
		done := j.TakeTurn(b.Context(), key)
		must(j.Recent(service, key, time.Now()))
		if err := j.Append(e); err != nil {
			b.Fatal(err)
		}
		done()
	}
}

func TestATurnIsTakenOnAFirstStartAndATwinWaitsWithinItsDeadline(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	defer In(dir).TakeTurn(t.Context(), key)()
	if _, err := os.Stat(filepath.Join(dir, turnFile(key))); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 400*time.Millisecond)
	defer cancel()
	began := time.Now()
	In(dir).TakeTurn(ctx, key)()
	if took := time.Since(began); took < 100*time.Millisecond || took >= MaxTurn {
		t.Errorf("the twin waited for %s", took)
	}
}
