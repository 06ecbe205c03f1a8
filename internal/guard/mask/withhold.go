package mask

import (
	"bytes"

	"sidesign/internal/text/rawjson"
)

// IsWithheld reports whether a JSON value is, or holds, what stands for a private value.
func IsWithheld(value []byte) bool { return bytes.Contains(value, []byte(privateName)) }

// HidesMore reports whether the pointers hide a value of the call that its own Private would let leave.
func (c Call) HidesMore(pointers []string) bool {
	top, more, own := &place{depth: 1}, privacyOf(pointers), privacyOf(c.Private)
	for name, value := range rawjson.Members(c.Arguments) {
		if at := top.member(name, value); c.Facts.Get(name) == nil && hidesMore(value, at, more.below(at), own.below(at)) {
			return true
		}
	}
	return false
}

func hidesMore(value []byte, at *place, more, own privacy) bool {
	switch {
	case more.hides() || own.hides():
		return !own.hides()
	case more == nil || at.depth > MaxDepth: // What nests deeper cannot be judged anyway.
		return false
	}
	for below, inner := range at.within(value) {
		if hidesMore(inner, below, more.below(below), own.below(below)) {
			return true
		}
	}
	return false
}

// within yields the members of an object or the items of a list, each with its place.
func (p *place) within(value []byte) func(yield func(*place, []byte) bool) {
	return func(yield func(*place, []byte) bool) {
		for name, member := range rawjson.Members(value) {
			if !yield(p.member(name, member), member) {
				return
			}
		}
		index := 0
		for item := range rawjson.Items(value) {
			if !yield(p.item(index), item) {
				return
			}
			index++
		}
	}
}
