package cache_test

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/cache"
	"sidesign/internal/chain"
)

func cacheKey(publicKey string, body []byte) (cache.Digest, bool) {
	return cache.KeyOf(publicKey, &chain.Request{
		Service: &chain.Service{},
		Route:   chain.Route{Kind: achromat.Recall},
		URL:     new(url.URL),
		Body:    body,
	})
}

func recallBody(description, arguments string) string {
	return `{"domain":"fintech","tool":"wire","task_description":"` + description + `","arguments":` + arguments + `}`
}

// alike lists groups of bodies. The service matches those of one group alike,
// and may tell any two groups apart.
func alike() [][]string {
	const description, arguments = "Pay the café bill", `{"a":1,"b":{"c":2}}`
	return [][]string{
		{
			recallBody(description, arguments),
			recallBody(description, `{"b":{"c":null},"a":"other"}`),
			recallBody(description, `{"a":[1e999,[]],"b":[{"c":1},{"c":2},3]}`),
			recallBody(description, `{"\u0061":{},"b":{"c":"\ud800"}}`),
			recallBody(`Pay the cafe\u0301 bill`, arguments),
			recallBody(` Pay\t\r\nthe \u00a0café\u2028\u3000bill\ufeff`, arguments),
			"\n{ \"arguments\" : " + arguments + ",\r\n\"task_description\":\"" + description + `","tool":"wire","domain":"fintech"} `,
			"\uFEFF" + recallBody(description, arguments),
			`{"tool":"other",` + recallBody(description, arguments)[1:],
			`{"\u0074ool":1,"arguments":{"other":1},` + recallBody(description, arguments)[1:],
		},
		{recallBody("pay the café bill", arguments)},
		{recallBody(`Pay\u0085the café bill`, arguments)},
		{recallBody(`Pay\u200bthe café bill`, arguments)},
		{recallBody("Paythe café bill", arguments)},
		{recallBody(description, `{"a":1,"b":2}`)},
		{recallBody(description, `{"A":1,"b":{"c":2}}`)},
		{recallBody(description, `{"a":1,"b":1,"c":2}`)},
		{recallBody(description, `{"a":1,"b":1,"b/c":2}`)},
		{recallBody(description, `{"a":1,"b":1,"bc":2}`)},
		{recallBody(description, `{"a":{"c":2},"b":1}`)},
		{recallBody(description, `{"a":1,"b":{"0":{"c":2}}}`)},
		{recallBody(description, `{"a":1,"b":{"":{"c":2}}}`)},
		{recallBody(description, `{"a":[[[[[[[1]]]]]]]}`)},
		{strings.Replace(recallBody(description, arguments), "fintech", "robotics", 1)},
		{strings.Replace(recallBody(description, arguments), "wire", "Wire", 1)},
		{strings.Replace(recallBody(description, arguments), `fintech","tool":"w`, `fintechw","tool":"`, 1)},
	}
}

func unkeyable() map[string]string {
	good := recallBody("Pay the bill", `{"a":1}`)
	with := func(field string) string { return "{" + field + "," + good[1:] }
	return map[string]string{
		"empty":                    "",
		"cut short":                good[:len(good)-1],
		"two values":               good + "{}",
		"an array":                 "[" + good + "]",
		"a trap":                   with(`"trap_id":"1"`),
		"another field":            with(`"x":1`),
		"two byte order marks":     "\uFEFF\uFEFF" + good,
		"a lone surrogate in tool": strings.Replace(good, "wire", `\ud800`, 1),
		"a field in capitals":      strings.Replace(good, "tool", "Tool", 1),
		"a missing field":          strings.Replace(good, `"tool":"wire",`, "", 1),
		"a field that is no text":  strings.Replace(good, `"wire"`, `["wire"]`, 1),
		"invalid UTF-8 in a value": recallBody("Pay the bill", "{\"a\":\"\xff\"}"),
		"a lone surrogate":         recallBody(`Pay the \ud800`, `{"a":1}`),
		"a lone surrogate in key":  recallBody("Pay the bill", `{"\udc00":1}`),
		"a repeated argument":      recallBody("Pay the bill", `{"a":{"b":1},"a":2}`),
		"no arguments":             recallBody("Pay the bill", `{}`),
		"arguments in an array":    recallBody("Pay the bill", `[{"a":1}]`),
		"nine levels":              recallBody("Pay the bill", `{"a":[[[[[[[[1]]]]]]]]}`),
	}
}

func TestTheCacheKeyIsWhatTheServiceMatchesOn(t *testing.T) {
	t.Parallel()
	groupOf := map[cache.Digest]int{}
	for group, bodies := range alike() {
		first, _ := cacheKey("me", []byte(bodies[0]))
		if other, taken := groupOf[first]; taken {
			t.Errorf("one key for %s and %s", bodies[0], alike()[other][0])
		}
		groupOf[first] = group
		for _, body := range bodies {
			if key, ok := cacheKey("me", []byte(body)); !ok || key != first {
				t.Errorf("%s: keyed %t, and not like %s", body, ok, bodies[0])
			}
		}
	}
}

func TestABodyThatTheServiceMayReadDifferentlyHasNoKey(t *testing.T) {
	t.Parallel()
	for name, body := range unkeyable() {
		if _, ok := cacheKey("me", []byte(body)); ok {
			t.Errorf("%s: %q has a key", name, body)
		}
	}
}

// FuzzCacheKey checks the token parser against the standard library's other one:
// a body that has a key keeps it when unmarshalled and marshalled again, which
// changes its order, spacing and escapes.
func FuzzCacheKey(f *testing.F) {
	for _, bodies := range alike() {
		for _, body := range bodies {
			f.Add([]byte(body))
		}
	}
	for _, body := range unkeyable() {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		key, ok := cacheKey("me", body)
		if !ok {
			return
		}
		var fields map[string]any
		decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
		decoder.UseNumber()
		if err := decoder.Decode(&fields); err != nil || len(fields) != 4 {
			t.Fatalf("keyed a body of %d fields: %v", len(fields), err)
		}
		fields["task_description"] = " " + fields["task_description"].(string) + "\n"
		again, _ := json.MarshalIndent(fields, "", "\t")
		if got, ok := cacheKey("me", again); !ok || got != key {
			t.Errorf("the key changed for %s", again)
		}

		arguments := fields["arguments"].(map[string]any)
		arguments[string(body)] = 1
		more, _ := json.Marshal(fields)
		if got, _ := cacheKey("me", more); got == key {
			t.Errorf("one more argument left the key alone: %s", more)
		}
	})
}
