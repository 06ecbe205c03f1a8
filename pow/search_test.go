package pow

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// fruitless returns a kernel that takes d to find nothing.
func fruitless(d time.Duration) kernel {
	return func(b *batch) {
		time.Sleep(d)
		for i := range b.heads {
			b.heads[i] = math.MaxUint32
		}
	}
}

func TestSearchReportsProgressEverySecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3500*time.Millisecond)
		defer cancel()
		type report struct {
			at     time.Duration
			hashes uint64
		}
		var got []report
		start := time.Now()
		s := search{puzzle: published(22)}
		_, err := s.run(ctx, fruitless(450*time.Millisecond), func(hashes uint64) {
			got = append(got, report{time.Since(start), hashes})
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error = %v, want %v", err, context.DeadlineExceeded)
		}
		// Every CPU finishes two more batches between one report and the next.
		step := uint64(2 * batchSize * runtime.GOMAXPROCS(0))
		want := []report{{time.Second, step}, {2 * time.Second, 2 * step}, {3 * time.Second, 3 * step}}
		if !slices.Equal(got, want) {
			t.Errorf("reports = %v, want %v", got, want)
		}
	})
}

func TestSearchStopsAfterTheBatchInHand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		start := time.Now()
		s := search{puzzle: published(22)}
		if _, err := s.run(ctx, fruitless(time.Second), nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error = %v, want %v", err, context.DeadlineExceeded)
		}
		if got := time.Since(start); got != 3*time.Second {
			t.Errorf("returned after %v, want 3s, when the third batches end", got)
		}
	})
}

func TestSearchTriesNoBatchTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		var seen sync.Map
		s := search{puzzle: published(22)}
		_, err := s.run(ctx, func(b *batch) {
			if _, again := seen.LoadOrStore(b.nonce(0), true); again {
				t.Errorf("nonce %s was tried twice", b.nonce(0))
			}
			fruitless(time.Second)(b)
		}, nil)
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error = %v, want %v", err, context.DeadlineExceeded)
		}
	})
}

// searchBatch returns the solution that hash finds in the nth batch, if any.
func searchBatch(t *testing.T, p Puzzle, n uint64, hash kernel) string {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := search{puzzle: p}
	s.next.Store(n)
	nonce, _ := s.work(ctx, func(b *batch) {
		hash(b)
		cancel()
	})
	return nonce
}

func TestSearchDoesNotTrustItsKernel(t *testing.T) {
	allSolved := func(b *batch) { clear(b.heads[:]) }
	if nonce := searchBatch(t, published(22), 0, allSolved); nonce != "" {
		t.Errorf("found %s, in a batch that has no solution", nonce)
	}
}

func TestSearchCountsZeroBitsPastTheHead(t *testing.T) {
	// This nonce's digest starts 0000000039, with 34 zero bits.
	const n, nonce = 0x5192e, "0000000000000000000005192e059b"
	for difficulty, want := range map[int]string{32: nonce, 34: nonce, 35: ""} {
		if got := searchBatch(t, published(difficulty), n, bestKernel()); got != want {
			t.Errorf("difficulty %d: found %q, want %q", difficulty, got, want)
		}
	}
}
