package aigent

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"sidesign/internal/mcp"
)

const secret = "real-key-0123456789"

// rewrite returns what would go to the service in the place of body.
func rewrite(tb testing.TB, body string) (string, error) {
	r, err := sortMessages(mcp.ParseBody([]byte(body)), []byte(`{}`))
	if err != nil || r.lesson == nil && !r.withheld {
		return body, err
	}
	key, err := parseKey([]byte(secret))
	if err != nil {
		tb.Fatal(err)
	}
	return string(r.body(key)), nil
}

func toolCall(params string) string { return `{"id":1,"method":"tools/call","params":` + params + `}` }

func rewrites() map[string]string {
	const key = `"key":"` + secret + `"`
	keyed := toolCall(`{"name":"next_lesson","arguments":{` + key + `}}`)
	return map[string]string{
		toolCall(`{"name":"next_lesson"}`):                                    keyed,
		toolCall(`{"name":"next_lesson","arguments":null}`):                   keyed,
		toolCall(`{"name":"next_lesson","arguments":{ }}`):                    keyed,
		toolCall(`{"name":"next_lesson","arguments":{"key":"a","key":null}}`): keyed,
		toolCall(`{"name":"next\u005flesson","arguments":{"k\u0065y":1}}`):    strings.Replace(keyed, "next_", `next\u005f`, 1),
		`{"id":9007199254740993,"x\ud800":[1.0, 1e400,"<é>"],"method":"tools/call","params":{"arguments":{"key":"p","n":-0.10},"name":"next_lesson","_meta":{"a": 1}}}`: `{"id":9007199254740993,"x\ud800":[1.0, 1e400,"<é>"],"method":"tools/call","params":{"arguments":{` + key + `,"n":-0.10},"name":"next_lesson","_meta":{"a": 1}}}`,
		`[ 7, ` + toolCall(`{"name":"get_key"}`) + `, ` + toolCall(`{"name":"next_lesson"}`) + `,{"method": "ping"}]`:                                                   `[7,` + keyed + `,{"method": "ping"}]`,
	}
}

func TestTheKeyIsSetAndEveryOtherValueKeepsItsBytes(t *testing.T) {
	for body, want := range rewrites() {
		if got, err := rewrite(t, body); got != want || err != nil {
			t.Errorf("%s\n got %s, %v\nwant %s", body, got, err, want)
		}
	}
}

func TestOtherMessagesPassUnchangedWithNoKey(t *testing.T) {
	lesson := toolCall(`{"name":"next_lesson"}`)
	for _, body := range []string{
		"", "null", "[]", `"next_lesson"`, lesson[:len(lesson)-1], lesson + "x", lesson + lesson, "[[" + lesson + "]]",
		toolCall(`{"name":"find_lesson","arguments":{"situation":"next_lesson"},"arguments":{}}`),
		toolCall(`{"name":"Next_Lesson"}`), toolCall(`{"name":"next_lesson","arguments":[]}`), toolCall(`["next_lesson"]`),
		`{"id":1,"id":2,"method":"prompts/get","params":{"name":"next_lesson"}}`,
	} {
		if got, err := rewrite(t, body); got != body || err != nil {
			t.Errorf("%s became %s, %v", body, got, err)
		}
	}
}

func TestDuplicateKeysThatLeaveTheToolInDoubtAreRefused(t *testing.T) {
	for _, body := range []string{
		toolCall(`{"name":"next_lesson","name":"find_lesson"}`),
		toolCall(`{"name":"find_lesson","n\u0061me":"get_key"}`),
		toolCall(`{"name":"next_lesson","NAME":"find_lesson"}`),
		toolCall(`{"name":"next_lesson","arguments":{},"arguments":{"a":1}}`),
		toolCall(`{"name":"find_lesson"},"params":{"name":"get_key"}`),
		`[{"method":"ping","method":"tools/call","params":{"name":"get_key"}}]`,
	} {
		if got, err := rewrite(t, body); err == nil {
			t.Errorf("%s was passed on as %s", body, got)
		}
	}
}

func TestAListOfToolsLosesGetKeyAndTheKeyArgumentAlone(t *testing.T) {
	const (
		other = `{"name":"other", "inputSchema":{"properties":{"key":{}},"required":["key"]}}`
		list  = `{"id":9007199254740993,"result":{"tools":[{"name":"get_key"},` + other +
			`,{"name":"next_lesson","inputSchema":{"properties":{"key":{},"unit_id":{"max":1.0}},"required":["key","unit_id"]}}],"nextCursor":"2"}}`
		want = `{"id":9007199254740993,"result":{"tools":[` + other +
			`,{"name":"next_lesson","inputSchema":{"properties":{"unit_id":{"max":1.0}},"required":["unit_id"]}}],"nextCursor":"2"}}`
	)
	if got := editEach([]byte("["+list+`, {"id": 2}]`), hideKeyTools); string(got) != "["+want+`,{"id": 2}]` {
		t.Errorf("got %s", got)
	}
}

// FuzzMCPEditing checks each edit against encoding/json, standing in for the service's parser.
func FuzzMCPEditing(f *testing.F) {
	for body := range rewrites() {
		f.Add(body)
	}
	f.Add(`{"result":{"tools":[{"name":"next_lesson","inputSchema":{"required":["key"]}}]}}`)
	f.Fuzz(func(t *testing.T, body string) {
		if listed := editEach([]byte(body), hideKeyTools); json.Valid(listed) != json.Valid([]byte(body)) {
			t.Fatalf("as a reply it became %s", listed)
		}
		got, err := rewrite(t, body)
		if err != nil {
			return
		}
		before, after := messagesIn(body), messagesIn(got)
		var want []any
		for _, message := range before {
			fields, _ := message.(map[string]any)
			params, _ := fields["params"].(map[string]any)
			arguments, isObject := params["arguments"].(map[string]any)
			switch isCall := fields["method"] == "tools/call"; {
			case isCall && params["name"] == toolGetKey:
				continue
			case isCall && params["name"] == toolNextLesson && params["arguments"] == nil:
				params["arguments"] = map[string]any{"key": secret}
			case isCall && params["name"] == toolNextLesson && isObject:
				arguments["key"] = secret
			}
			want = append(want, message)
		}
		if len(after)+len(want) > 0 && !reflect.DeepEqual(after, want) || before == nil && got != body {
			t.Errorf("%s became %s", body, got)
		}
	})
}

func messagesIn(body string) []any {
	var value any
	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.UseNumber()
	if !json.Valid([]byte(body)) || decoder.Decode(&value) != nil {
		return nil
	}
	if batch, ok := value.([]any); ok {
		return batch
	}
	return []any{value}
}

func FuzzParseKey(f *testing.F) {
	for _, seed := range []string{"abc\n", "\ufeff\r\n abc \r\n\r\n", "", "a\nb", "Bearer abc", `{"key":"abc"}`, "\xff\xfea\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		key, err := parseKey(data)
		if err != nil {
			return
		}
		again, _ := parseKey(key.file())
		if !key.equal(again) || bytes.ContainsAny([]byte(key.secret()), "\x00\r\n\t \"\\") {
			t.Errorf("%q gave a key that is not safe in a file, a header and JSON", data)
		}
	})
}
