package mask

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/screen"
	"sidesign/internal/text/rawjson"
)

// maxPasses is how often the screen may find more in what has been masked, since a mask changes its neighbours' context.
const maxPasses = 3

// A masker masks what the screen finds in compact arguments, and each further copy of a generated secret.
type masker struct {
	screen  *screen.Screen
	tooLong error

	secrets []secret // the longest first
	masked  []string // pointers
	masks   int

	// The pass that is under way.
	document string
	found    map[int]screen.Value // by offset
	out      []byte
}

type secret struct {
	kind screen.Kind
	text string
}

// A span is a finding, or a copy of one.
type span struct {
	screen.Finding
	isCopy bool
}

// arguments returns the document in a form in which the screen finds nothing.
func (m *masker) arguments(document string, top *place) ([]byte, error) {
	for pass := range maxPasses {
		values := m.screen.FindJSON(document)
		if len(values) == 0 && (pass > 0 || m.secrets == nil) {
			if len(document) > maxArguments {
				return nil, m.tooLong
			}
			return []byte(document), nil
		}
		if err := m.learn(values); err != nil {
			return nil, err
		}
		m.document, m.found, m.out = document, map[int]screen.Value{}, nil
		for _, v := range values {
			m.found[v.Offset()] = v
		}
		if _, err := m.value(0, top); err != nil {
			return nil, err
		}
		document = string(m.out)
	}
	return nil, errors.New("it still seems to hold a secret once it is masked; pass each secret by a variable or a file")
}

// learn notes the generated secrets among some findings.
func (m *masker) learn(values []screen.Value) error {
	for _, v := range values {
		for _, f := range v.Findings {
			s := secret{f.Kind, v.Text[f.Start:f.End]}
			if !f.Kind.IsPersonal() && isGenerated(s.text) && !slices.Contains(m.secrets, s) {
				m.secrets = append(m.secrets, s)
			}
			if len(m.secrets) > maxMasks {
				return m.tooLong
			}
		}
	}
	slices.SortStableFunc(m.secrets, func(a, b secret) int { return cmp.Compare(len(b.text), len(a.text)) })
	return nil
}

// isGenerated reports whether a secret is unlikely to stand anywhere else by chance, as postgres or my_app would.
func isGenerated(text string) bool {
	const shortest, longestWord = 6, 16
	if len(text) < shortest || strings.Contains(text, "PLACEHOLDER") {
		return false
	}
	isWord := strings.Trim(text[1:], "abcdefghijklmnopqrstuvwxyz_-") == "" || strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == ""
	return !isWord || len(text) > longestWord
}

// withoutCopies masks the arguments' secrets in a text that does not run.
func (m *masker) withoutCopies(text string) string {
	for _, s := range m.secrets {
		text = strings.ReplaceAll(text, s.text, s.kind.Placeholder())
	}
	return text
}

// value writes the value that starts at i, and returns where it ends.
func (m *masker) value(i int, at *place) (end int, err error) {
	opening := m.document[i]
	if opening != '{' && opening != '[' {
		end, _, err = m.token(i, at)
		return end, err
	}
	m.out = append(m.out, opening)
	i++
	first := i
	for index := 0; m.document[i] != '}' && m.document[i] != ']'; index++ {
		if index > 0 {
			m.out, i = append(m.out, ','), i+1
		}
		if opening == '{' {
			i, err = m.member(i, at)
		} else {
			item := at.item(index)
			item.earlier = m.document[first:i]
			i, err = m.value(i, item)
		}
		if err != nil {
			return 0, err
		}
	}
	m.out = append(m.out, m.document[i])
	return i + 1, nil
}

func (m *masker) member(i int, object *place) (end int, err error) {
	keys := *object
	keys.isCommand = false
	colon, isMasked, err := m.token(i, &keys)
	if err != nil {
		return 0, err
	}
	m.out = append(m.out, ':')
	start, name := colon+1, rawjson.Decode(m.document[i:colon])
	at := object.member(name, []byte(m.document[start:min(start+glimpse, len(m.document))]))
	if isMasked {
		at.name = "*" // A pointer is shown.
	}
	return m.value(start, at)
}

// token writes a key, a string, a number or a constant.
func (m *masker) token(start int, at *place) (end int, isMasked bool, err error) {
	_, end = rawjson.Next(m.document, start)
	token := m.document[start:end]
	v, isFound := m.found[start]
	if !isFound {
		if v.Text = token; token[0] == '"' {
			v.Text = rawjson.Decode(token)
		}
	}
	spans := m.spans(v)
	if len(spans) == 0 {
		m.out = append(m.out, token...)
		return end, false, nil
	}
	if m.masks += len(spans); m.masks > maxMasks {
		return 0, false, m.tooLong
	}
	text, err := maskSpans(v.Text, spans, at)
	m.out, m.masked = append(m.out, rawjson.Quote(text)...), append(m.masked, at.pointer())
	return end, true, err
}

// spans returns a value's findings, and the copies that those do not cover, in order. It stops once there are too many.
func (m *masker) spans(v screen.Value) (spans []span) {
	rest := []byte(v.Text) // with what is spoken for blanked out
	for _, f := range v.Findings {
		spans = append(spans, span{Finding: f})
		clear(rest[f.Start:f.End])
	}
	for _, s := range m.secrets {
		for end := 0; len(spans) <= maxMasks; {
			i := bytes.Index(rest[end:], []byte(s.text))
			if i < 0 {
				break
			}
			start := end + i
			end = start + len(s.text)
			spans = append(spans, span{screen.Finding{Kind: s.kind, Start: start, End: end}, true})
			clear(rest[start:end])
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.Start, b.Start) })
	return spans
}

func maskSpans(text string, spans []span, at *place) (string, error) {
	var masked strings.Builder
	copied := 0
	for _, s := range spans {
		c := cut{kind: s.Kind, before: text[:s.Start], hidden: text[s.Start:s.End], after: text[s.End:], at: at}
		switch {
		case s.isCopy && c.couldBeTarget():
			return "", fmt.Errorf("a secret is also a word of the command in %s, and a mask would hide what that acts on; "+
				"pass the secret by a variable or a file", chain.TextAsData(at.pointer()))
		case !s.isCopy && c.isOnlyCalledSecret():
			return "", fmt.Errorf("a word of the command in %s is called a secret, but the command may act on it, and a mask "+
				"would hide that; give it to an option such as --password, or pass it by a file", chain.TextAsData(at.pointer()))
		case !c.isInert():
			return "", fmt.Errorf("what looks like %s in %s has something in it that could act, such as a second command, "+
				"and a mask would hide that from the check; %s", s.Kind, chain.TextAsData(at.pointer()), c.advice())
		}
		masked.WriteString(text[copied:s.Start] + c.mask())
		copied = s.End
	}
	return masked.String() + text[copied:], nil
}

// mask leaves in sight the two signs that act and yet are common in what is masked: the -- of a random token, which
// starts a comment in SQL, and the apostrophe of a name.
func (c cut) mask() string {
	if c.isField() || strings.HasPrefix(c.hidden, "-----BEGIN ") {
		return c.kind.Placeholder()
	}
	return maskAround(c.hidden, c.kind, "--", "'")
}

func maskAround(text string, kind screen.Kind, signs ...string) string {
	switch {
	case text == "":
		return ""
	case len(signs) == 0:
		return kind.Placeholder()
	}
	parts := strings.Split(text, signs[0])
	for i, part := range parts {
		parts[i] = maskAround(part, kind, signs[1:]...)
	}
	return strings.Join(parts, signs[0])
}

func (c cut) advice() string {
	switch {
	case !c.at.isCommand:
		return "leave it out, or if the tool does not run this value, have it listed as private"
	case c.kind.IsPersonal():
		return "put it in quotes of its own, or pass it by a variable, a parameter or a file"
	}
	return "pass the secret by a variable or a file"
}
