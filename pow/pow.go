// Package pow solves the Hashcash puzzle that the service sets before it
// registers a key.
//
// A nonce solves a [Puzzle] when the SHA-256 digest of the challenge, the
// public key and the nonce, joined as text, starts with enough zero bits.
// [Puzzle.Solve] finds one and [Puzzle.Verify] checks one.
//
// On amd64, Solve uses AVX-512 or AVX2 if the CPU has them. Elsewhere, and
// under the purego build tag, it uses the standard library alone.
package pow

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/bits"
	"strings"
)

// Algorithm is the service's name for the puzzle that this package solves.
const Algorithm = "sha256-hashcash-v1"

// MaxDifficulty is the highest difficulty that [Puzzle.Solve] attempts. It
// takes about 10¹² hashes, which is hours of work for a fast core.
const MaxDifficulty = 40

const maxNonceLen = 32

// A Puzzle is a challenge from the service, bound to the key being registered.
type Puzzle struct {
	// Challenge and PublicKey are hashed as the text that is sent, not decoded.
	Challenge, PublicKey string
	// Difficulty is the number of zero bits that the digest must start with.
	// Each one doubles the expected work.
	Difficulty int
}

// Solve returns a nonce that solves the puzzle, not always the same one. It
// uses every CPU that GOMAXPROCS allows. If ctx ends first, it stops promptly
// and returns [context.Cause]. It refuses a difficulty below 0 or over
// [MaxDifficulty].
//
// Unless progress is nil, Solve calls it from the calling goroutine about once
// a second, first after one second, with the number of hashes tried so far.
func (p Puzzle) Solve(ctx context.Context, progress func(hashes uint64)) (nonce string, err error) {
	if p.Difficulty < 0 || p.Difficulty > MaxDifficulty {
		return "", fmt.Errorf("proof-of-work difficulty of %d bits is outside the supported range, 0 to %d",
			p.Difficulty, MaxDifficulty)
	}
	s := search{puzzle: p}
	return s.run(ctx, bestKernel(), progress)
}

// Verify reports whether nonce is 1 to 32 lower-case hex characters that solve
// the puzzle.
func (p Puzzle) Verify(nonce string) bool {
	if nonce == "" || len(nonce) > maxNonceLen || strings.Trim(nonce, "0123456789abcdef") != "" {
		return false
	}
	return leadingZeros(sha256.Sum256([]byte(p.Challenge+p.PublicKey+nonce))) >= p.Difficulty
}

func leadingZeros(digest [sha256.Size]byte) int {
	for i, b := range digest {
		if b != 0 {
			return 8*i + bits.LeadingZeros8(b)
		}
	}
	return 8 * len(digest)
}
