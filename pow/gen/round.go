package main

import (
	"math"
	"math/big"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const rounds = 64

// variables are the working variables a to h of FIPS 180-4, 6.2.2.
type variables [8]reg.VecVirtual

// round emits one round with constant k and schedule word w. It renames the
// variables instead of moving them along.
func round(set instructionSet, v variables, k operand.Mem, w operand.Op) variables {
	a, b, c, d, e, f, g, h := v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]

	// The terms that wait on the previous round come last.
	add(h, broadcast(set, k))
	add(h, w)
	add(h, set.choose(e, f, g))
	add(h, set.sigma(e, sigma{rotations: []int{6, 11, 25}}))
	add(d, h)
	add(h, set.majority(a, b, c))
	add(h, set.sigma(a, sigma{rotations: []int{2, 13, 22}}))

	return variables{h, a, b, c, d, e, f, g}
}

// roundConstants emits the table of FIPS 180-4, 4.2.2: the first 32 fractional
// bits of the cube roots of the first primes.
func roundConstants() operand.Mem {
	table := build.GLOBL("k", attr.RODATA|attr.NOPTR)
	for t, n := 0, int64(2); t < rounds; n++ {
		if big.NewInt(n).ProbablyPrime(0) {
			_, fraction := math.Modf(math.Cbrt(float64(n)))
			build.DATA(4*t, operand.U32(fraction*(1<<32)))
			t++
		}
	}
	return table
}
