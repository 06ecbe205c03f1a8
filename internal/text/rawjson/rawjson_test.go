package rawjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func parse(t *testing.T, text string) Object {
	t.Helper()
	o, ok := ParseObject([]byte(text))
	if !ok {
		t.Fatalf("%s is no object", text)
	}
	return o
}

func TestAnObjectShowsEveryReadingOfAName(t *testing.T) {
	t.Parallel()
	o := parse(t, "\uFEFF"+` { "ask":1, "\u0061sk":2, "ASK":1, "aſK":3, "Ask":2, "other":{"ask":"a\nb"} } `)
	got := fmt.Sprintf("%s %s %d %d %q", o.Get("ask"), o.Readings("ask"), o.Count("ask"), o.Len(), o.Object("other").Text("ask"))
	if want := `2 [1 2 3] 5 6 "a\nb"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if o.Get("missing") != nil || o.Readings("missing") != nil || o.Object("ask") != nil || o.Text("ask") != "" {
		t.Error("a member that is missing, or of another type, was read")
	}
}

func TestAnEditKeepsEveryOtherByteAndTheOriginal(t *testing.T) {
	t.Parallel()
	const text = `{"a":1.0, "\u0062":[ 1e400 ], "\u0061":2}`
	o := parse(t, text)
	for want, got := range map[string]Object{
		`{"a":0,"\u0062":[ 1e400 ]}`:                      o.With("a", []byte("0")),
		`{"a":1.0,"\u0062":[ 1e400 ],"\u0061":2,"<\"":0}`: o.With(`<"`, []byte("0")),
		`{"\u0062":[ 1e400 ]}`:                            o.Without("a"),
		`{"a":0}`:                                         Object(nil).With("a", []byte("0")),
		`{}`:                                              nil,
	} {
		if string(got.JSON()) != want {
			t.Errorf("got %s, want %s", got.JSON(), want)
		}
	}
	if string(o) != text {
		t.Errorf("the original became %s", o)
	}
}

func TestABrokenObjectHasTheMembersBeforeTheFault(t *testing.T) {
	t.Parallel()
	for _, rest := range []string{``, `,`, `,"b`, `,"b"`, `,"b":`, `,"b":"x`, `,"b":[1}`, `,"b" 2}`, `,"\x":2}`, ` "b":2}`, `,}`, `}{"b":2}`} {
		if o, ok := ParseObject([]byte(`{"a":1` + rest)); ok || string(o.JSON()) != `{"a":1}` {
			t.Errorf("with %s: got %s, %v", rest, o.JSON(), ok)
		}
	}
}

func TestLoneSurrogatesStayApartUntilTheyAreUnquoted(t *testing.T) {
	t.Parallel()
	if Decode(`"\ud800"`) == Decode(`"\ud801"`) || Decode(`"\ud83d\ude00"`) != "😀" || Unquote([]byte(`"a\ud800b"`)) != "a\uFFFDb" {
		t.Error("surrogates are not read as JavaScript reads them")
	}
}

func TestAPointerKeepsItsNames(t *testing.T) {
	t.Parallel()
	names, pointer := []string{"a/b", "~1", "", "~0/"}, ""
	for _, name := range names {
		pointer += "/" + EscapePointer(name)
	}
	if pointer != "/a~1b/~01//~00~1" || !slices.Equal(SplitPointer(pointer), names) {
		t.Errorf("got %s, and from it %q", pointer, SplitPointer(pointer))
	}
}

func TestReadingAWideObjectTakesNoMemoryForEachMember(t *testing.T) {
	data := []byte(`{` + strings.Repeat(`"a":[0],`, 10_000) + `"b":1}`)
	allocations := testing.AllocsPerRun(1, func() {
		if o, _ := ParseObject(data); o.Get("b") == nil || o.Count("a") != 10_000 || len(o.Readings("a")) != 1 {
			t.Error("the members were misread")
		}
	})
	if allocations > 20 {
		t.Errorf("%v allocations", allocations)
	}
}

func tokensOf(data []byte) (tokens []json.Token) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		tokens = append(tokens, token)
	}
	return tokens
}

// appendTokens reads a valid value with this package. Like encoding/json, it makes U+FFFD of each lone surrogate.
func appendTokens(tokens []json.Token, value []byte) []json.Token {
	text := func(s string) string {
		for i := 0; i < len(s); i++ {
			if s[i] == 0xED && s[i+1] >= 0xA0 {
				s = s[:i] + "\uFFFD" + s[i+3:]
			}
		}
		return s
	}
	switch value[0] {
	case '{':
		tokens = append(tokens, json.Delim('{'))
		for name, member := range Members(value) {
			tokens = appendTokens(append(tokens, text(name)), member)
		}
		return append(tokens, json.Delim('}'))
	case '[':
		tokens = append(tokens, json.Delim('['))
		for item := range Items(value) {
			tokens = appendTokens(tokens, item)
		}
		return append(tokens, json.Delim(']'))
	case '"':
		return append(tokens, text(Decode(string(value))))
	case 't', 'f':
		return append(tokens, string(value) == "true")
	case 'n':
		return append(tokens, nil)
	}
	return append(tokens, json.Number(value))
}

func FuzzAgainstEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":1,"\u0061":[true,false,null,-1.5e+3,{}],"b":{"":"}]"}}`, " [ 1 ,\t\"a\\\\\" ,\r\n[ ] ] ", `{"a":1,"b":"x`, `[1,]`,
		`"a long string \"\\\/\b\f\n\r\t\\\" \ud83d\ude00 \ud800\u0041 \udc00"`, `{"a"`, `{"`, "{\"\xff\":0}", "\uFEFF{}", `12`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		o, isObject := ParseObject(data)
		var members map[string]json.RawMessage
		if want := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &members) == nil && members != nil; isObject != want {
			t.Fatalf("an object: got %v", isObject)
		}
		if edited := o.With("a", []byte("7")); !json.Valid(edited) || string(edited.Get("a")) != "7" || edited.Without("a").Get("a") != nil {
			t.Fatalf("an edit gave %s", edited)
		}
		for name, value := range members {
			if !strings.ContainsRune(name, utf8.RuneError) && !bytes.Equal(o.Get(name), value) {
				t.Fatalf("%q is %s, want %s", name, o.Get(name), value)
			}
		}

		items, isArray := ParseArray(data)
		var want []json.RawMessage
		isSame := func(a []byte, b json.RawMessage) bool { return bytes.Equal(a, b) }
		if isArray != (json.Unmarshal(data, &want) == nil && want != nil) || !slices.EqualFunc(items, want, isSame) {
			t.Fatalf("as an array: got %s, %v", items, isArray)
		}
		if isArray && !bytes.Equal(Array(items), EditItems(data, func(item []byte) []byte { return item })) {
			t.Fatal("an edit of nothing changed the items")
		}

		start, end := NextValue(data, 0)
		if textStart, textEnd := NextValue(string(data), 0); start != textStart || end != textEnd {
			t.Fatal("bytes and text are read differently")
		}
		if !utf8.Valid(data) {
			return
		}
		if got := Unquote(Quote(string(data))); got != string(data) {
			t.Fatalf("quoted and unquoted, it is %q", got)
		}
		if json.Valid(data) && !reflect.DeepEqual(appendTokens(nil, data[start:end]), tokensOf(data)) {
			t.Fatalf("got the tokens %v, want %v", appendTokens(nil, data[start:end]), tokensOf(data))
		}
	})
}
