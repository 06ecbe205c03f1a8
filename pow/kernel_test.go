package pow

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

// forRandomBatches calls check with batches for every prefix length up to
// three blocks. Each is used twice, as a worker would, to expose stale state.
func forRandomBatches(check func(*batch)) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := range 3 * sha256.BlockSize {
		prefix := make([]byte, n)
		for i := range prefix {
			prefix[i] = byte(random.Uint32())
		}
		b := newBatch(string(prefix))
		for range 2 {
			b.seek(random.Uint64N(1 << (4 * minStemLen)))
			check(b)
		}
	}
}

func TestPortableKernelMatchesSHA256(t *testing.T) {
	forRandomBatches(func(b *batch) {
		hashPortable(b)
		// The stride takes in the first nonce, the last and every hex digit.
		for i := 0; i < batchSize; i += 13 {
			digest := sha256.Sum256([]byte(b.prefix + b.nonce(i)))
			if want := binary.BigEndian.Uint32(digest[:]); b.heads[i] != want {
				t.Fatalf("%d-byte prefix, nonce %s: head = %08x, want %08x", len(b.prefix), b.nonce(i), b.heads[i], want)
			}
		}
	})
}

func TestUsualPuzzleSuitsTheVectorKernels(t *testing.T) {
	p := published(22)
	if b := newBatch(p.Challenge + p.PublicKey); b.tailAt != vectorTailAt {
		t.Errorf("the tail is at byte %d, want %d", b.tailAt, vectorTailAt)
	}
}

func BenchmarkPortable(b *testing.B) { benchmarkKernel(b, hashPortable) }

// benchmarkKernel measures one whole worker, so the rate is per core and
// includes the work between batches.
func benchmarkKernel(b *testing.B, hash kernel) {
	b.Helper()
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	s := search{puzzle: published(8 * sha256.Size)}
	s.work(ctx, func(next *batch) {
		if b.Loop() {
			hash(next)
		} else {
			stop()
		}
	})
	b.ReportMetric(float64(b.N)*batchSize/1e6/b.Elapsed().Seconds(), "Mhash/s")
}
