package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A schedule emits the message schedule of FIPS 180-4, 6.2.2, keeping the
// terms that are the same for every tail out of the loop.
type schedule struct {
	set   instructionSet
	stack *frame

	slots [rounds]operand.Mem
	// varying holds the terms of each word that depend on the tail, and fixed
	// the sum of the others, or nil if there are none.
	varying [rounds][]term
	fixed   [rounds]operand.Op
}

// A term is an earlier word, passed through sigma unless that is nil.
type term struct {
	word  int
	sigma *sigma
}

func terms(t int) []term {
	return []term{
		{t - 16, nil},
		{t - 15, &sigma{rotations: []int{7, 18}, shift: 3}},
		{t - 7, nil},
		{t - 2, &sigma{rotations: []int{17, 19}, shift: 10}},
	}
}

// newSchedule starts a schedule with the sixteen words of block.
func newSchedule(set instructionSet, stack *frame, block operand.Mem) *schedule {
	s := &schedule{set: set, stack: stack}
	for t := range 16 {
		if t != tailWord {
			s.slots[t] = stack.save(broadcast(set, block.Offset(4*t)))
		}
	}
	return s
}

// hoist emits the part of the schedule that belongs ahead of the loop.
func (s *schedule) hoist() {
	for t := 16; t < rounds; t++ {
		var fixed []term
		for _, x := range terms(t) {
			if x.word == tailWord || s.varying[x.word] != nil {
				s.varying[t] = append(s.varying[t], x)
			} else {
				fixed = append(fixed, x)
			}
		}
		switch {
		case s.varying[t] == nil:
			s.slots[t] = s.stack.save(s.sum(nil, fixed))
		case fixed != nil:
			s.fixed[t] = s.stack.save(s.sum(nil, fixed))
		}
	}
}

// setTail emits the start of an iteration of the loop.
func (s *schedule) setTail(tails operand.Mem) {
	s.slots[tailWord] = s.stack.save(load(s.set, tails))
}

// word returns word t, first emitting whatever hoist left of it.
func (s *schedule) word(t int) operand.Op {
	if s.varying[t] == nil {
		return s.slots[t]
	}
	w := s.sum(s.fixed[t], s.varying[t])
	s.slots[t] = s.stack.save(w)
	return w
}

// sum adds up start, which may be nil, and terms in a new register.
func (s *schedule) sum(start operand.Op, terms []term) reg.VecVirtual {
	if start == nil {
		start, terms = s.value(terms[0]), terms[1:]
	}
	sum := load(s.set, start)
	for _, x := range terms {
		add(sum, s.value(x))
	}
	return sum
}

func (s *schedule) value(x term) operand.Op {
	if x.sigma == nil {
		return s.slots[x.word]
	}
	return s.set.sigma(load(s.set, s.slots[x.word]), *x.sigma)
}
