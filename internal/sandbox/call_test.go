package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestCallShapeIsCheckedToItsBounds(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	good := callBody(description, allowedCall)
	padded := func(prefix string, size int) string { return marshal(prefix + strings.Repeat("x", size-len(prefix))) }
	words := func(character string, n int) string { return `"a b ` + strings.Repeat(character, n) + `"` }
	arrays := func(n int) string { return `{"a":` + strings.Repeat("[", n) + strings.Repeat("]", n) + "}" }
	key := func(character string, n int) string { return `{"a":[{"` + strings.Repeat(character, n) + `":1}]}` }
	// written is how JavaScript writes the value.
	sized := func(value, written string, size int) string {
		return `{ "a": ` + value + `, "b": ` + padded("", size-len(`{"a":,"b":""}`+written)) + " }"
	}
	var manyKeys []string
	for n := range 300 {
		manyKeys = append(manyKeys, fmt.Sprintf(`"k%d":1`, n))
	}
	type bound struct{ field, bad, good string }
	bounds := []bound{
		{"domain", `"f"`, `"robotics"`},
		{"domain", `"-fintech"`, `"fin\u0074ech"`},
		{"tool", `"-pay"`, `"a_.:/-9"`},
		{"tool", `""`, `"a"`},
		{"tool", `"pay now"`, `"payNow"`},
		{"task_description", padded("a   b ", 17), padded("a   b ", 18)},
		{"task_description", words("e\u0301", 997), words("e\u0301", 996)},
		{"task_description", words("😀", 997), words("😀", 996)},
		{"task_description", words("😀", 11), words("😀", 12)},
		{"task_description", words(`\ud83d`, 997), words(`\ud83d`, 996)},
		{"task_description", padded("a b \u0085", 20), padded("a b \v", 20)},
		{"task_description", padded("a b \x7f", 20), padded("a b \u2028", 20)},
		{"task_description", padded("Use it sk-", 30), padded("Use it risk-", 40)},
		{"arguments", "{}", `{"a":null}`},
		{"arguments", "{" + strings.Join(manyKeys, ",") + "}", `{"a":{` + strings.Join(manyKeys, ",") + "}}"},
		{"arguments", arrays(8), arrays(7)},
		{"arguments", key("😀", 65), key("😀", 64)},
		{"arguments", key("é", 129), key("é", 128)},
		{"arguments", key(`\t`, 1), key("", 0)},
		{"arguments", key(`__pr\u006fto__`, 1), key("constructor", 1)},
		{"arguments", `{"a":["\u009f"]}`, `{"a":["\t\r\n\u00a0","__proto__"]}`},
		{"arguments", `{"a":[-1e309]}`, `{"a":[1e308,1e-999]}`},
		{"arguments", `{"a":1,"a":"\u0000"}`, `{"a":"\u0000","a":1}`},
		{"arguments", `{"a":[["\u0078oxb-` + padded("", 10)[1:] + `]]}`, `{"approval_token":"[PLACEHOLDER_CREDENTIAL]"}`},
	}
	for value, written := range map[string]string{`1e20`: "100000000000000000000", "1.500": "1.5", `"\u2028\u00e9<"`: "\"\u2028é<\"", `"\ud83d"`: `"\ud83d"`} {
		bounds = append(bounds, bound{"arguments", sized(value, written, 16385), sized(value, written, 16384)})
	}
	for _, c := range bounds {
		for _, path := range []string{recallPath, calibratePath} {
			f.signed(k, "POST", path, withField(good, c.field, c.good)).want(200)
			f.signed(k, "POST", path, withField(good, c.field, c.bad)).wantFaults(c.field)
		}
	}
	for id, status := range map[string]int{
		"0000000a-0000-4000-b000-000000000000": 200,
		"0000000A-0000-4000-b000-000000000000": 400,
		"0000000a-0000-7000-b000-000000000000": 400,
		"0000000a-0000-4000-c000-000000000000": 400,
	} {
		f.signed(k, "POST", calibratePath, withField(good, "trap_id", marshal(id))).want(status)
	}
}

func TestBodyIsParsedAsJavaScriptDoes(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	good := callBody(description, allowedCall)
	send := func(body string) response { return f.signed(k, "POST", calibratePath, body) }
	send("\ufeff \r\n" + good + "\n").want(200)
	send(`{"domain":7,`+good[1:]).want(200, "domain=fintech")
	send(strings.TrimSuffix(good, "}")+`,"domain":"cooking"}`).want(400, "code=DOMAIN_UNKNOWN")
	send(strings.Replace(good, `"tool"`, `"Tool"`, 1)).wantFaults("tool", "")
	send(`{"x":1,"y":2,"trap_id":7}`).wantFaults("domain", "tool", "arguments", "task_description", "trap_id", "")
	send(callBody(description, `{"a":`+strings.Repeat("[", 30000)+strings.Repeat("]", 30000)+"}")).wantFaults("arguments")
	for _, body := range []string{
		"", "null", `"\ud800"`, good + "}", good + good, good[:len(good)-1], "\ufeff\ufeff" + good, strings.Replace(good, "é", "\xe9", 1),
		`{"a":1,}`, `{"a":[1,]}`, `{"a":[1}}`, `{"a" 1}`, `{"a":}`, `{1:2}`, `{"a":01}`, `{"a":NaN}`, `{"a":1 "b":2}`,
	} {
		send(body).wantFaults("")
	}
}

func TestARefusalNamesAtMostTenFaultsAndQuotesNothing(t *testing.T) {
	f := start(t, Options{})
	secret, long := "AKIA"+strings.Repeat("X", 16), strings.Repeat("x", 200)
	refusal := f.post(recallPath, fmt.Sprintf(`{"domain":%[2]q,"tool":%[2]q,%[1]q:1,"task_description":%[1]q,
		"arguments":{%[1]q:%[1]q,%[2]q:1e999,"__proto__":"\u0000"}}`, secret, long))
	refusal.wantFaults(append([]string{"domain", "domain", "tool", "tool"}, slices.Repeat([]string{"arguments"}, 6)...)...)
	if strings.Contains(refusal.body, secret) || !strings.Contains(refusal.body, "hold a credential") {
		t.Errorf("want word of the credential and not its text: %s", refusal.body)
	}
}
