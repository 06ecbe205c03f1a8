package install

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sidesign/internal/text/rawjson"
)

// A document is a JSON object as a person has saved it. An edit changes only the bytes of what it adds or removes.
type document []byte

// A node is where a value is in a document.
type node struct {
	parent     *node
	name       string // of a member
	from       int    // where its name starts, or else its value
	start, end int
}

const byteOrderMark = "\uFEFF"

func parseDocument(data []byte) (document, error) {
	text := bytes.TrimPrefix(data, []byte(byteOrderMark))
	if len(bytes.TrimSpace(text)) == 0 {
		return slices.Concat(data[:len(data)-len(text)], []byte("{}\n")), nil
	}
	if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		line := 1 + bytes.Count(text[:fault.Offset], []byte("\n"))
		return nil, fmt.Errorf("line %d is not plain JSON (%w); mend it, and take out any comments", line, fault)
	}
	if bytes.TrimSpace(text)[0] != '{' {
		return nil, errors.New("it is not a JSON object; mend it")
	}
	return data, nil
}

func (d document) root() *node {
	start, end := rawjson.NextValue([]byte(d), bytes.IndexByte(d, '{'))
	return &node{from: start, start: start, end: end}
}

func (d document) value(n *node) []byte { return d[n.start:n.end] }

// children returns the members of an object or the items of an array.
func (d document) children(n *node) (all []*node) {
	if d[n.start] != '{' && d[n.start] != '[' {
		return nil
	}
	text := []byte(d[:n.end-1])
	for start, end := rawjson.NextValue(text, n.start+1); start < end; start, end = rawjson.NextValue(text, end) {
		if d[start] == ',' {
			continue
		}
		child := &node{parent: n, from: start}
		if d[n.start] == '{' {
			child.name = rawjson.Unquote(d[start:end])
			_, colon := rawjson.Next(text, end)
			start, end = rawjson.NextValue(text, colon)
		}
		child.start, child.end = start, end
		all = append(all, child)
	}
	return all
}

// member returns an object's member, or nil. Its value must start with the bracket that is given.
func (d document) member(object *node, name string, bracket byte) (*node, error) {
	found := slices.DeleteFunc(d.children(object), func(n *node) bool { return n.name != name })
	switch {
	case len(found) == 0:
		return nil, nil
	case len(found) > 1:
		return nil, fmt.Errorf("it has %q twice; join the two", name)
	case d[found[0].start] != bracket:
		return nil, fmt.Errorf("the value of %q must start with %c; mend it", name, bracket)
	}
	return found[0], nil
}

// add puts compact JSON at the end of an array, or under a name at the end of an object.
func (d document) add(to *node, name string, value []byte) document {
	margin, isSpread := d.marginInside(to)
	text := d.format(value, margin, isSpread)
	if name != "" {
		text = string(rawjson.Quote(name)) + ": " + text
	}
	var before, after string
	if isSpread {
		before, after = d.lineEnd()+margin, d.lineEnd()+d.margin(to.start)
	}
	if siblings := d.children(to); len(siblings) > 0 {
		end := siblings[len(siblings)-1].end
		return d.splice(end, end, ","+before+text)
	}
	return d.splice(to.start+1, to.end-1, before+text+after)
}

// replace puts compact JSON in the place of a value.
func (d document) replace(n *node, value []byte) document {
	return d.splice(n.start, n.end, d.format(value, d.margin(n.start), bytes.Contains(d.value(n), []byte("\n"))))
}

// remove takes out a member or an item, and each object or array that held nothing else, up to the root.
func (d document) remove(n *node) document {
	siblings := d.children(n.parent)
	switch i := slices.IndexFunc(siblings, func(s *node) bool { return s.from == n.from }); {
	case i > 0:
		return d.splice(siblings[i-1].end, n.end, "")
	case len(siblings) > 1:
		return d.splice(n.from, siblings[1].from, "")
	case n.parent.parent != nil:
		return d.remove(n.parent)
	}
	return d.splice(n.parent.start+1, n.parent.end-1, "")
}

func (d document) splice(start, end int, text string) document {
	return slices.Concat(d[:start], document(text), d[end:])
}

func (d document) format(value []byte, margin string, isSpread bool) string {
	if !isSpread {
		return string(value)
	}
	var out bytes.Buffer
	_ = json.Indent(&out, value, margin, d.indent()) // The value is valid.
	return strings.ReplaceAll(out.String(), "\n", d.lineEnd())
}

// marginInside returns the space before each child of n, and whether they have lines of their own.
func (d document) marginInside(n *node) (margin string, isSpread bool) {
	if children := d.children(n); len(children) > 0 {
		return d.margin(children[0].from), bytes.Contains(d[n.start:children[0].from], []byte("\n"))
	}
	return d.margin(n.start) + d.indent(), true
}

// margin returns the space that starts the line of a place.
func (d document) margin(at int) string {
	line := string(d[bytes.LastIndexByte(d[:at], '\n')+1:])
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// indent returns one step of the document's indentation.
func (d document) indent() string {
	first, _ := rawjson.Next([]byte(d), d.root().start+1)
	return cmp.Or(d.margin(first), "  ")
}

func (d document) lineEnd() string {
	if bytes.Contains(d, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// compact returns a value as JSON, with & and > left readable.
func compact[T any](value T) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It is given only strings, numbers and structs of them.
	return bytes.TrimSpace(out.Bytes())
}
