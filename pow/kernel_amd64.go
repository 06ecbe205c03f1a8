//go:build !purego

package pow

import (
	"encoding/binary"
	"math"
	"strings"
	"time"

	"golang.org/x/sys/cpu"
)

// bestKernel returns the fastest kernel for this CPU.
func bestKernel() kernel {
	switch {
	case cpu.X86.HasAVX512F:
		return hashAVX512
	case cpu.X86.HasAVX2:
		// The standard library uses the SHA extensions, which can beat AVX2
		// on a core that splits each vector in two. No feature flag says so.
		return faster(hashAVX2, hashPortable)
	default:
		return hashPortable
	}
}

func hashAVX512(b *batch) { hashVector(b, headsAVX512) }
func hashAVX2(b *batch)   { hashVector(b, headsAVX2) }

func hashVector(b *batch, heads func(state *[8]uint32, block *[16]uint32, tails, heads *[batchSize]uint32)) {
	// The assembly is specialized to one place for the tail. A nonce reaches
	// it after the service's 86-byte prefix, but not after every length.
	if b.tailAt != vectorTailAt {
		hashPortable(b)
		return
	}
	var state [8]uint32
	for i := range state {
		state[i] = stateWord(b.midstate, i)
	}
	var block [16]uint32
	for i := range block {
		block[i] = binary.BigEndian.Uint32(b.block[4*i:])
	}
	heads(&state, &block, &b.tails, &b.heads)
}

// faster times two kernels and returns the winner. It goes by the best of a
// few tries, since the process may be paused during any one.
func faster(x, y kernel) kernel {
	b := newBatch(strings.Repeat("x", vectorTailAt-minStemLen))
	b.seek(0)
	bestTime := func(hash kernel) time.Duration {
		best := time.Duration(math.MaxInt64)
		for range 3 {
			start := time.Now()
			hash(b)
			best = min(best, time.Since(start))
		}
		return best
	}
	if bestTime(y) < bestTime(x) {
		return y
	}
	return x
}
