package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These mirror batchSize and vectorTailAt in package pow, whose build or tests
// fail if they differ.
const (
	batchSize = 4096
	tailWord  = 48 / 4
)

// kernel emits a function that hashes a batch with one nonce in each lane.
// Whatever does not depend on the tail is computed once, ahead of the loop:
// the rounds before tailWord, and much of the early message schedule.
func kernel(name string, set instructionSet, k operand.Mem) {
	build.TEXT(name, 0, fmt.Sprintf("func(state *[8]uint32, block *[16]uint32, tails, heads *[%d]uint32)", batchSize))
	build.Pragma("noescape")
	build.Doc(
		name+" compresses block into state once for each of tails, which stands",
		fmt.Sprintf("in for block[%d], and stores the first word of each result in heads.", tailWord),
	)
	state, block, tails, heads := pointer("state"), pointer("block"), pointer("tails"), pointer("heads")
	stack := newFrame(set)

	build.Comment("Copy the inputs to every lane.")
	w := newSchedule(set, stack, block)
	var v variables
	for i := range v {
		v[i] = broadcast(set, state.Offset(4*i))
	}
	firstWord := stack.save(v[0])

	for t := range tailWord {
		build.Commentf("Round %d", t)
		v = round(set, v, k.Offset(4*t), w.word(t))
	}
	var hoisted [len(v)]operand.Mem
	for i := range v {
		hoisted[i] = stack.save(v[i])
	}
	build.Comment("Sum the terms of the schedule that do not depend on the tail.")
	w.hoist()

	offset := build.GP64()
	build.XORQ(offset, offset)
	build.Label("loop")
	w.setTail(tails.Idx(offset, 1))
	for i := range v {
		v[i] = load(set, hoisted[i])
	}
	for t := tailWord; t < rounds; t++ {
		build.Commentf("Round %d", t)
		v = round(set, v, k.Offset(4*t), w.word(t))
	}
	add(v[0], firstWord)
	set.move(v[0], heads.Idx(offset, 1))
	build.ADDQ(operand.U8(set.size()), offset)
	build.CMPQ(offset, operand.U32(4*batchSize))
	build.JB(operand.LabelRef("loop"))

	build.VZEROUPPER()
	build.RET()
	stack.allocate()
}

// pointer returns the memory that the named parameter points to.
func pointer(param string) operand.Mem {
	return operand.Mem{Base: build.Load(build.Param(param), build.GP64())}
}

// A frame is a kernel's stack space, one vector to a slot.
type frame struct {
	set  instructionSet
	base operand.Mem
	used int
}

// newFrame aligns the slots, because Go aligns the stack to only eight bytes
// and a vector that straddles two cache lines is slow to load.
func newFrame(set instructionSet) *frame {
	base := build.GP64()
	build.LEAQ(operand.NewStackAddr(set.size()-1), base)
	build.ANDQ(operand.I8(-set.size()), base)
	return &frame{set: set, base: operand.Mem{Base: base}}
}

// save stores x in a new slot.
func (f *frame) save(x reg.VecVirtual) operand.Mem {
	slot := f.base.Offset(f.used)
	f.used += f.set.size()
	f.set.move(x, slot)
	return slot
}

// allocate declares the frame's size, once every slot is known.
func (f *frame) allocate() {
	build.AllocLocal(f.used + f.set.size())
}
