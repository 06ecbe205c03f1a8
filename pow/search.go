package pow

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A search shares out the batches of one puzzle among workers.
type search struct {
	puzzle Puzzle
	next   atomic.Uint64 // the first batch that no worker has taken
	hashes atomic.Uint64
}

// run searches with one worker per CPU, and returns once all have stopped.
func (s *search) run(ctx context.Context, hash kernel, progress func(hashes uint64)) (string, error) {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	n := runtime.GOMAXPROCS(0)
	solved := make(chan string, n)
	for range n {
		workers.Go(func() {
			if nonce, ok := s.work(ctx, hash); ok {
				solved <- nonce
			}
		})
	}

	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case nonce := <-solved:
			return nonce, nil
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-tick.C:
			if progress != nil {
				progress(s.hashes.Load())
			}
		}
	}
}

// work hashes batch after batch until it finds a solution or ctx ends.
func (s *search) work(ctx context.Context, hash kernel) (nonce string, ok bool) {
	b := newBatch(s.puzzle.Challenge + s.puzzle.PublicKey)
	// A head shows only the first 32 bits of a digest. Verify judges the rest.
	limit := ^uint32(0) >> s.puzzle.Difficulty
	for ctx.Err() == nil {
		b.seek(s.next.Add(1) - 1)
		hash(b)
		s.hashes.Add(batchSize)
		for i := b.nextHead(0, limit); i < batchSize; i = b.nextHead(i+1, limit) {
			if nonce := b.nonce(i); s.puzzle.Verify(nonce) {
				return nonce, true
			}
		}
		// Workers occupy every CPU, so without this the rest of the program
		// would wait out a full time slice whenever it had something to do.
		runtime.Gosched()
	}
	return "", false
}
