package mask

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"sidesign/internal/text/rawjson"
)

const (
	privateName = "[PLACEHOLDER_PRIVATE]"
	privateMask = `"` + privateName + `"`
	noArguments = `{"no_arguments":true}` // Achromat wants a key.
	usePrivate  = "have what does not bear on the policy listed as private"

	// maxSecret is the size up to which a private value is searched for secrets, whose copies must not leave either.
	maxSecret = 2 << 10
)

// A rewriter writes arguments as compact JSON with the private values hidden, and refuses what Achromat would.
// It copies nothing that it hides, and stops as soon as the rest cannot fit.
type rewriter struct {
	facts rawjson.Object

	out          []byte
	hidden       []string // pointers
	smallHidden  [][]byte // each in an object of its own, with its key
	values       int
	commandBytes int
}

func (w *rewriter) arguments(arguments []byte, top *place, private privacy) error {
	if err := w.object(bytes.TrimSpace(arguments), w.facts, top, private); err != nil {
		return err
	}
	if string(w.out) == "{}" {
		w.out = []byte(noArguments)
	}
	return nil
}

// tooLong gives the advice that fits what has taken the room.
func (w *rewriter) tooLong() error {
	advice := usePrivate
	if w.commandBytes > maxArguments/2 {
		advice = "split the command into shorter ones, or keep its data in a file"
	}
	return errors.New("its arguments are over Achromat's 16 KiB; " + advice)
}

func (w *rewriter) value(value []byte, at *place, private privacy) error {
	if w.values++; w.values > maxValues || len(w.hidden) > maxMasks || len(w.out) > maxUnmasked {
		return w.tooLong()
	}
	switch kind := value[0]; {
	case private.hides():
		return w.hide(value, at)
	case kind != '{' && kind != '[':
		return w.scalar(value, at)
	case at.depth > MaxDepth:
		return errors.New("its arguments nest more than 8 levels; " + usePrivate)
	case kind == '{':
		return w.object(value, nil, at, private)
	}
	return w.list(value, at, private)
}

func (w *rewriter) hide(value []byte, at *place) error {
	if at.holdsCommand(value) {
		return errors.New("private hides the command or statement that would run, so there is nothing to judge; " +
			"take it out of private, and a secret in it is still masked")
	}
	w.out, w.hidden = append(w.out, privateMask...), append(w.hidden, at.pointer())
	if len(value) <= maxSecret {
		w.smallHidden = append(w.smallHidden, rawjson.Object{}.With(at.name, value).JSON())
	}
	return nil
}

func (w *rewriter) scalar(value []byte, at *place) error {
	if at.isCommand {
		w.commandBytes += len(value)
	}
	if len(w.out)+len(value) > maxUnmasked {
		return w.tooLong()
	}
	if value[0] != '"' {
		if _, err := strconv.ParseFloat(string(value), 64); errors.Is(err, strconv.ErrRange) {
			return errors.New("a number is too large for Achromat; send it as a string, or " + usePrivate)
		}
		w.out = append(w.out, value...)
		return nil
	}
	text := rawjson.Decode(string(value))
	if !IsPlainText(text, "\t\r\n") {
		advice := usePrivate
		if at.isCommand {
			advice = `write it as an escape, such as \033`
		}
		return errors.New("a value has a control character, or is not Unicode; " + advice)
	}
	w.out = append(w.out, rawjson.Quote(text)...)
	return nil
}

func (w *rewriter) list(list []byte, at *place, private privacy) error {
	w.out = append(w.out, '[')
	index := 0
	for item := range rawjson.Items(list) {
		if index > 0 {
			w.out = append(w.out, ',')
		}
		below := at.item(index)
		if err := w.value(item, below, private.below(below)); err != nil {
			return err
		}
		index++
	}
	w.out = append(w.out, ']')
	return nil
}

// object writes each fact in the place of its namesake, or else at the end. No pointer hides one.
func (w *rewriter) object(object []byte, facts rawjson.Object, at *place, private privacy) error {
	w.out = append(w.out, '{')
	seen := map[string]bool{}
	for name, value := range rawjson.Members(object) {
		private := private
		if fact := facts.Get(name); fact != nil {
			value, private = fact, nil
		}
		if err := w.member(name, value, seen, at, private); err != nil {
			return err
		}
	}
	for name, fact := range facts.All() {
		if seen[name] {
			continue
		}
		if err := w.member(name, fact, seen, at, nil); err != nil {
			return err
		}
	}
	w.out = append(w.out, '}')
	return nil
}

func (w *rewriter) member(name string, value []byte, seen map[string]bool, object *place, private privacy) error {
	switch {
	case seen[name]:
		return errors.New("a key is given twice, so the tool might read another value than Achromat")
	case object.depth == 1 && len(seen) == maxKeys:
		return fmt.Errorf("it has more than %d arguments", maxKeys)
	case !isLegalKey(name):
		advice := "rename it"
		if object.depth > 1 {
			advice += ", or have the object that holds it listed as private"
		}
		return errors.New("a key is __proto__, is over 128 characters or has a control character; " + advice)
	case len(seen) > 0:
		w.out = append(w.out, ',')
	}
	seen[name] = true
	w.out = append(append(w.out, rawjson.Quote(name)...), ':')
	at := object.member(name, value)
	return w.value(value, at, private.below(at))
}
