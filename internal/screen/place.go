package screen

import (
	"strconv"

	"sidesign/internal/text/rawjson"
)

// A place is where a value stands in a document. The document's own place is nil.
type place struct {
	parent *place
	name   string // of a member, or "*" if the screen found something in it
	index  int    // of an item, or -1
}

// pointer writes the place as RFC 6901 does.
func (p *place) pointer() string {
	switch {
	case p == nil:
		return ""
	case p.index >= 0:
		return p.parent.pointer() + "/" + strconv.Itoa(p.index)
	}
	return p.parent.pointer() + "/" + rawjson.EscapePointer(p.name)
}

// String writes the place for a message, as arguments.items[2].note, with * for a name that it may not show.
func (p *place) String() string {
	switch {
	case p == nil:
		return "the body"
	case p.index >= 0:
		return p.parent.String() + "[" + strconv.Itoa(p.index) + "]"
	case p.parent == nil:
		return plainName(p.name, "*")
	}
	return p.parent.String() + "." + plainName(p.name, "*")
}

// field returns the top-level field that the place is in, if its name may be shown.
func (p *place) field() string {
	if p == nil {
		return ""
	}
	for p.parent != nil {
		p = p.parent
	}
	return plainName(p.name, "")
}

// plainName returns a name if it is short and simple enough to put in a message.
func plainName(name, otherwise string) string {
	if name == "" || len(name) > 64 || skip(name, 0, isNameByte) < len(name) {
		return otherwise
	}
	return name
}
