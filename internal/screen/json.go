package screen

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"sidesign/internal/screen/credential"
	"sidesign/internal/text/rawjson"
)

// maxDepth is how deep a document is followed. Achromat allows 8 levels. What is deeper is read as one text.
const maxDepth = 16

// A Value is a string, a number or a key of a document, with what the screen found in it.
type Value struct {
	IsKey bool
	// Text is the value with its JSON escapes undone. The findings are spans of it.
	Text     string
	Findings []Finding

	place      *place
	start, end int // of its token in the document
}

// Pointer returns the JSON pointer to the value, or to the object that has the key. It holds nothing that was found.
func (v Value) Pointer() string { return v.place.pointer() }

// FindJSON returns, in order, the values of a valid JSON document that hold something. It reads
// repeated fields too, and the order of an object's members makes no difference.
func (s *Screen) FindJSON(document string) (values []Value) {
	s.walk(document, func(v Value) { values = append(values, v) })
	return values
}

// walk is [Screen.FindJSON] for a caller that need not keep every value.
func (s *Screen) walk(document string, found func(Value)) {
	w := walker{s, document, found}
	w.value(0, nil, scope{}, nil)
}

// MaskJSON returns the document with a placeholder for each finding in the values, which
// [Screen.FindJSON] has returned for it. A number becomes a string. All else keeps its bytes.
func MaskJSON(document string, values []Value) string {
	var masked strings.Builder
	copied := 0
	for _, v := range values {
		masked.WriteString(document[copied:v.start])
		masked.Write(rawjson.Quote(mask(v.Text, v.Findings)))
		copied = v.end
	}
	return masked.String() + document[copied:]
}

type walker struct {
	screen   *Screen
	document string
	found    func(Value)
}

// value reads the value from i on, and returns where it ends. What its list has shown of it is in known.
func (w *walker) value(i int, at *place, in scope, known []Finding) (end int) {
	v := Value{place: at}
	switch v.start, v.end = rawjson.Next(w.document, i); w.document[v.start] {
	case '{', '[':
		if in.depth++; in.depth <= maxDepth && w.document[v.start] == '{' {
			return w.object(v.end, at, in)
		} else if in.depth <= maxDepth {
			return w.array(v.end, at, in)
		}
		v.start, v.end = rawjson.NextValue(w.document, i)
		v.Text = w.document[v.start:v.end]
	case '"':
		v.Text = rawjson.Decode(w.document[v.start:v.end])
		if in.isSecretData && credential.FindNamed("password", v.Text) != nil {
			known = append(known, Finding{credential.KubernetesSecret, 0, len(v.Text)})
		}
		known = append(known, w.findEmbedded(v.Text, in.depth)...)
	case 't', 'f', 'n':
		return v.end
	default:
		v.Text = wholeNumber(w.document[v.start:v.end])
	}
	v.Findings = w.screen.findNamed(in.name, v.Text)
	for _, alias := range in.aliases {
		v.Findings = append(v.Findings, w.screen.findNamed(alias, v.Text)...)
	}
	if v.Findings = merge(append(v.Findings, known...)); v.Findings != nil {
		w.found(v)
	}
	return v.end
}

// findEmbedded reads a string that is itself a document, as a model's arguments often are.
func (w *walker) findEmbedded(text string, depth int) (found []Finding) {
	start, end := rawjson.Next(text, 0)
	if first := text[start:end]; first != "{" && first != "[" || depth >= maxDepth || !json.Valid([]byte(text)) {
		return nil
	}
	inner := walker{w.screen, text, func(v Value) {
		start, end := v.start, v.end
		if text[start] == '"' {
			start, end = start+1, end-1
		}
		if text[start:end] != v.Text { // It has escapes, so its spans are not those of the text.
			v.Findings = w.placedOnly(v, end-start)
		}
		for _, f := range v.Findings {
			found = append(found, Finding{f.Kind, start + f.Start, start + f.End})
		}
	}}
	inner.value(0, nil, scope{depth: depth}, nil)
	return found
}

// placedOnly returns one finding of the given length if v's place shows more than its text alone.
// If not, the string that holds v shows the same, with exact spans.
func (w *walker) placedOnly(v Value, length int) (found []Finding) {
	if slices.Equal(w.screen.Find(v.Text), v.Findings) {
		return nil
	}
	for _, f := range v.Findings {
		found = append(found, Finding{f.Kind, 0, length})
	}
	return merge(found)
}

func (w *walker) object(i int, at *place, in scope) (end int) {
	clues := readClues(w.document, i, in)
	for start, end := rawjson.Next(w.document, i); ; start, end = rawjson.Next(w.document, end) {
		switch w.document[start] {
		case ',':
			continue
		case '}':
			return end
		}
		key := Value{IsKey: true, Text: rawjson.Decode(w.document[start:end]), place: at, start: start, end: end}
		member := &place{at, key.Text, -1}
		if key.Findings = w.screen.Find(key.Text); key.Findings != nil {
			w.found(key)
			member.name = "*"
		}
		_, colon := rawjson.Next(w.document, end)
		end = w.value(colon, member, clues.scopeOf(key.Text), nil)
	}
}

func (w *walker) array(i int, at *place, in scope) (end int) {
	inWords := findInArguments(w.document, i, in.programs)
	for index := 0; ; index++ {
		if start, end := rawjson.Next(w.document, i); w.document[start] == ']' {
			return end
		} else if w.document[start] == ',' {
			i = end
		}
		i = w.value(i, &place{at, "", index}, in, inWords[index])
	}
}

// wholeNumber returns a number as Achromat would store it, if that is a long integer
// such as a card's, written as 4.111111111111111e15 perhaps. Any other it returns as it is.
func wholeNumber(token string) string {
	if !strings.ContainsAny(token, ".eE") || len(token) < 13 || len(token) > 32 {
		return token
	}
	if n, err := strconv.ParseFloat(token, 64); err == nil && n >= 1e12 && n < 1e19 {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	return token
}
