package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An instructionSet emits the functions of FIPS 180-4, 4.1.2, on vectors of
// 32-bit lanes. Each leaves its arguments alone and returns a new register.
type instructionSet interface {
	choose(x, y, z reg.VecVirtual) reg.VecVirtual
	majority(x, y, z reg.VecVirtual) reg.VecVirtual
	sigma(x reg.VecVirtual, s sigma) reg.VecVirtual

	size() int // of a vector, in bytes
	register() reg.VecVirtual
	move(from, to operand.Op)
}

// A sigma is the exclusive or of three copies of a word: each rotated right,
// or two rotated and one shifted.
type sigma struct {
	rotations []int
	shift     int
}

func add(sum reg.VecVirtual, x operand.Op) {
	build.VPADDD(x, sum, sum)
}

func load(set instructionSet, from operand.Op) reg.VecVirtual {
	r := set.register()
	set.move(from, r)
	return r
}

func broadcast(set instructionSet, word operand.Mem) reg.VecVirtual {
	r := set.register()
	build.VPBROADCASTD(word, r)
	return r
}

// avx2 has eight lanes and no rotation.
type avx2 struct{}

func (avx2) size() int                { return 32 }
func (avx2) register() reg.VecVirtual { return build.YMM() }
func (avx2) move(from, to operand.Op) { build.VMOVDQU(from, to) }

// choose computes (y^z)&x ^ z.
func (avx2) choose(x, y, z reg.VecVirtual) reg.VecVirtual {
	r := build.YMM()
	build.VPXOR(y, z, r)
	build.VPAND(x, r, r)
	build.VPXOR(z, r, r)
	return r
}

// majority computes (y|z)&x | y&z.
func (avx2) majority(x, y, z reg.VecVirtual) reg.VecVirtual {
	r, both := build.YMM(), build.YMM()
	build.VPOR(y, z, r)
	build.VPAND(y, z, both)
	build.VPAND(x, r, r)
	build.VPOR(both, r, r)
	return r
}

func (avx2) sigma(x reg.VecVirtual, s sigma) reg.VecVirtual {
	var parts []reg.VecVirtual
	shift := func(instruction func(...operand.Op), n int) {
		r := build.YMM()
		instruction(operand.U8(n), x, r)
		parts = append(parts, r)
	}
	for _, n := range s.rotations {
		shift(build.VPSRLD, n)
		shift(build.VPSLLD, 32-n)
	}
	if s.shift != 0 {
		shift(build.VPSRLD, s.shift)
	}
	// Combining in pairs makes a shorter dependency chain than a running total.
	for len(parts) > 1 {
		build.VPXOR(parts[1], parts[0], parts[0])
		parts = append(parts[2:], parts[0])
	}
	return parts[0]
}

// avx512 has sixteen lanes, and needs only AVX-512F.
type avx512 struct{}

func (avx512) size() int                { return 64 }
func (avx512) register() reg.VecVirtual { return build.ZMM() }
func (avx512) move(from, to operand.Op) { build.VMOVDQU32(from, to) }

// VPTERNLOGD computes any function of three bits from its truth table, which
// is that function applied to these columns.
const columnX, columnY, columnZ = 0b11110000, 0b11001100, 0b10101010

// ternary overwrites x with the function that table describes.
func ternary(table operand.U8, x, y, z reg.VecVirtual) reg.VecVirtual {
	build.VPTERNLOGD(table, z, y, x)
	return x
}

func (set avx512) choose(x, y, z reg.VecVirtual) reg.VecVirtual {
	return ternary(columnX&columnY|columnZ&^columnX, load(set, x), y, z)
}

func (set avx512) majority(x, y, z reg.VecVirtual) reg.VecVirtual {
	return ternary(columnX&columnY|columnX&columnZ|columnY&columnZ, load(set, x), y, z)
}

func (avx512) sigma(x reg.VecVirtual, s sigma) reg.VecVirtual {
	parts := [3]reg.VecVirtual{build.ZMM(), build.ZMM(), build.ZMM()}
	for i, n := range s.rotations {
		build.VPRORD(operand.U8(n), x, parts[i])
	}
	if s.shift != 0 {
		build.VPSRLD(operand.U8(s.shift), x, parts[2])
	}
	return ternary(columnX^columnY^columnZ, parts[0], parts[1], parts[2])
}
