package sandbox

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"testing"
	"unicode/utf8"
)

func FuzzJavaScriptJSON(f *testing.F) {
	f.Add([]byte(`{"b":[1.0,-0,1e21,null,true],"a":{"\u00e9":"\ud83d\ude00"},"b":"again"}`))
	f.Add([]byte("\uFEFF" + `{"half":"\ud83d","\ufffd":"\\ud83d"}`))
	f.Add([]byte(`{"a":1}{}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		r := parseRecord(body)
		text := bytes.TrimPrefix(body, []byte("\uFEFF"))
		isObject := utf8.Valid(text) && json.Valid(text) && bytes.TrimSpace(text)[0] == '{'
		if (r != nil) != isObject {
			t.Fatalf("parsed: %v; is an object: %v", r != nil, isObject)
		}
		if r == nil || slices.ContainsFunc(valuesOf[float64](r), func(n float64) bool { return math.IsInf(n, 0) }) {
			return
		}
		written := stringify(r)
		if again := parseRecord([]byte(written)); again == nil || canonical(again) != canonical(r) {
			t.Fatalf("%s does not read back the same", written)
		}
		// encoding/json takes all halves of surrogate pairs for one character, and so merges names that differ.
		var before, after any
		if json.Unmarshal(text, &before) == nil && !bytes.Contains([]byte(written), []byte(`\ud`)) {
			if err := json.Unmarshal([]byte(written), &after); err != nil || !reflect.DeepEqual(before, after) {
				t.Errorf("it became %s", written)
			}
		}
	})
}
