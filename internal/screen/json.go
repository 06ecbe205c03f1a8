package screen

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"sidesign/internal/rawjson"
	"sidesign/internal/screen/credential"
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

// FindJSON returns, in order, the values of a valid JSON document that hold something. It reads repeated fields too.
func (s *Screen) FindJSON(document string) []Value {
	w := walker{screen: s, document: document}
	w.value(0, nil, "", 0)
	slices.SortStableFunc(w.found, func(a, b Value) int { return cmp.Compare(a.start, b.start) })
	var values []Value
	for _, v := range w.found {
		if n := len(values) - 1; n >= 0 && values[n].start == v.start {
			values[n].Findings = merge(append(values[n].Findings, v.Findings...))
		} else {
			values = append(values, v)
		}
	}
	return values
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
	found    []Value
	program  string // the latest "command", whose arguments may follow in a list
}

// value reads the value from i on, and judges it as one that has the given name.
// It returns where the value ends, and its text if it is a string.
func (w *walker) value(i int, at *place, name string, depth int) Value {
	v := Value{place: at}
	switch v.start, v.end = rawjson.Next(w.document, i); w.document[v.start] {
	case '{', '[':
		if depth < maxDepth && w.document[v.start] == '{' {
			return Value{end: w.object(v.end, at, name, depth+1)}
		} else if depth < maxDepth {
			return Value{end: w.array(v.end, at, name, depth+1)}
		}
		v.start, v.end = rawjson.NextValue(w.document, i)
		v.Text = w.document[v.start:v.end]
	case '"':
		v.Text = rawjson.Decode(w.document[v.start:v.end])
	case 't', 'f', 'n':
		return v
	default:
		v.Text = wholeNumber(w.document[v.start:v.end])
	}
	w.note(v, w.screen.findNamed(name, v.Text))
	return v
}

func (w *walker) note(v Value, found []Finding) {
	if v.Findings = found; found != nil {
		w.found = append(w.found, v)
	}
}

func (w *walker) object(i int, at *place, ownName string, depth int) (end int) {
	var isSecret bool
	var data []Value // a Kubernetes Secret's, if this proves to be one
	for start, end := rawjson.Next(w.document, i); ; start, end = rawjson.Next(w.document, end) {
		switch w.document[start] {
		case ',':
			continue
		case '}':
			for _, d := range data {
				if isSecret {
					w.secretData(d)
				}
			}
			return end
		}
		key := Value{IsKey: true, Text: rawjson.Decode(w.document[start:end]), place: at, start: start, end: end}
		member := &place{at, key.Text, -1}
		if found := w.screen.Find(key.Text); found != nil {
			w.note(key, found)
			member.name = "*"
		}
		_, colon := rawjson.Next(w.document, end)
		v := w.value(colon, member, nameOf(key.Text, ownName), depth)
		switch end = v.end; key.Text {
		case "name", "Name", "key", "Key", "ParameterKey", "path", "selector": // as in {"name": "DB_PASSWORD", "value": "…"}
			ownName = v.Text
		case "command", "cmd", "program":
			w.program = v.Text
		case "kind":
			isSecret = isSecret || v.Text == "Secret"
		case "data", "stringData":
			data = append(data, Value{place: member, start: colon, end: end})
		}
	}
}

// nameOf returns the name by which to judge a member's value. Some keys say nothing without their object's own name.
func nameOf(key, ownName string) string {
	switch {
	case key == "value" || key == "Value" || key == "ParameterValue" || key == "text" || key == "year":
		return ownName
	case key == "number":
		return ownName + "_number"
	case ownName == "secrets" && !credential.IsSecretName(key):
		return ownName
	}
	return key
}

// secretData judges each value of a Kubernetes Secret's data as a password, whatever its name.
func (w *walker) secretData(data Value) {
	name := ""
	for start, end := rawjson.Next(w.document, data.start); start < data.end; start, end = rawjson.Next(w.document, end) {
		if w.document[start] != '"' {
			continue
		}
		text := rawjson.Decode(w.document[start:end])
		if rawjson.IsName(w.document, end) {
			if name = text; w.screen.Find(name) != nil {
				name = "*"
			}
		} else if credential.FindNamed("password", text) != nil {
			v := Value{Text: text, place: &place{data.place, name, -1}, start: start, end: end}
			w.note(v, []Finding{{credential.KubernetesSecret, 0, len(text)}})
		}
	}
}

func (w *walker) array(i int, at *place, name string, depth int) (end int) {
	var words []Value
	hasFlag, program := false, w.program
	for index := 0; ; index++ {
		if start, end := rawjson.Next(w.document, i); w.document[start] == ']' {
			if hasFlag {
				w.command(program, words)
			}
			return end
		} else if w.document[start] == ',' {
			i = end
		}
		v := w.value(i, &place{at, "", index}, name, depth)
		if i = v.end; v.Text != "" && w.document[v.start] == '"' && len(words) < 256 {
			words, hasFlag = append(words, v), hasFlag || v.Text[0] == '-' || index == 0 && credential.IsSecretName(v.Text)
		}
	}
}

// command reads a list of strings as the arguments of a program, as in ["--password", "…"].
func (w *walker) command(program string, words []Value) {
	line, starts := []byte(program[max(0, len(program)-64):]), make([]int, len(words))
	for i, word := range words {
		quote := ""
		if strings.Contains(word.Text, " ") && !strings.Contains(word.Text, "'") {
			quote = "'"
		}
		line = append(line, " "+quote...)
		starts[i] = len(line)
		line = append(line, word.Text+quote...)
	}
	for _, c := range credential.Find(string(line)) {
		i, isStart := slices.BinarySearch(starts, c.Start)
		if !isStart {
			i--
		}
		if i >= 0 && c.Start-starts[i] < len(words[i].Text) {
			w.note(words[i], []Finding{{Kind(c.Kind), c.Start - starts[i], min(c.End-starts[i], len(words[i].Text))}})
		}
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
