package mask

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"

	"sidesign/internal/screen"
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
func (p *place) within(value []byte) iter.Seq2[*place, []byte] {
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

// Withhold masks a call's private values and the copies of their secrets, and leaves the rest to a signer.
// The call's Pointers are those of the copies.
func Withhold(s *screen.Screen, call Call) (Masked, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, call.Arguments); err != nil {
		return Masked{}, errors.New("its arguments are not JSON")
	}
	var w withholder
	top := topOf(call)
	w.value(compact.Bytes(), top, privacyOf(call.Private))
	m := masker{screen: s, tooLong: errors.New("its private values hold too many secrets"), document: string(w.out)}
	if err := m.learn(s.FindJSON(string(rawjson.Array(w.smallHidden)))); err != nil {
		return Masked{}, err
	}
	if call.Arguments = w.out; m.secrets == nil {
		return Masked{Call: call}, nil
	}
	_, err := m.value(0, top)
	call.Arguments, call.Task = m.out, m.withoutCopies(call.Task)
	return Masked{Call: call, Pointers: m.masked}, err
}

// A withholder writes compact arguments with their private values masked. It refuses nothing, since no rule may fit the call.
type withholder struct {
	out         []byte
	smallHidden [][]byte // as a rewriter's
}

func (w *withholder) value(value []byte, at *place, private privacy) {
	switch kind := value[0]; {
	case private.hides():
		w.out = append(w.out, standIn(value, at)...)
		if len(value) <= maxSecret && len(w.smallHidden) <= maxMasks { // With more, the call cannot be checked.
			w.smallHidden = append(w.smallHidden, rawjson.Object{}.With(at.name, value).JSON())
		}
	case private == nil || kind != '{' && kind != '[':
		w.out = append(w.out, value...)
	case at.depth > MaxDepth: // It may hold a private value. It still nests too deep to be checked.
		w.out = append(w.out, "["+privateMask+"]"...)
	default:
		w.out = append(w.out, kind)
		separator := ""
		for below, inner := range at.within(value) {
			if w.out, separator = append(w.out, separator...), ","; !below.isItem {
				w.out = append(append(w.out, rawjson.Quote(below.name)...), ':')
			}
			w.value(inner, below, private.below(below))
		}
		w.out = append(w.out, value[len(value)-1])
	}
}

// standIn returns a mask that [place.holdsCommand] takes for a command if it would take the value for one.
func standIn(value []byte, at *place) string {
	for name := range rawjson.Members(value) {
		if isCommandKey(name) {
			return `{"command":` + privateMask + `}`
		}
	}
	switch {
	case at.isCommand && isStatement(value):
		return `"select ` + privateName + `"`
	case at.isCommand && !at.holdsCommand(value):
		return `{"value":` + privateMask + `}`
	}
	return privateMask
}
