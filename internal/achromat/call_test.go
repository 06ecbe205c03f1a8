package achromat

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"sidesign/internal/service"
)

func TestACallIsReadAsAchromatReadsIt(t *testing.T) {
	for body, want := range map[string]service.Call{
		`{"domain":"a","tool":"b","task_description":"c","trap_id":"d","arguments":{"n": 1.0}}`: {
			Parsed: true, Domain: "a", Tool: "b", Description: "c", TrapID: "d", Arguments: []byte(`{"n": 1.0}`),
		},
		"\uFEFF" + `{"domain":"a"}`:             {Parsed: true, Domain: "a"},
		`{"domain":"a","dom\u0061in":"\u0062"}`: {Parsed: true, Domain: "b"},
		`{"domain":"a","Domain":"b"}`:           {Parsed: true, Domain: "a", Strays: true},
		`{"domain":"a","domain":null}`:          {Parsed: true, Strays: true},
		`{"arguments":[1]}`:                     {Parsed: true, Strays: true},
		`{"trap_id":""}`:                        {Parsed: true, Strays: true},
		`{"domain":"a"} x`:                      {},
		`null`:                                  {},
		`[]`:                                    {},
	} {
		if got := ParseCall([]byte(body)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
}

// FuzzParseCall checks against a map, which also matches names exactly and takes
// the last of a repeated field. A client's domains are only as safe as this reading.
func FuzzParseCall(f *testing.F) {
	f.Add(`{"domain":"a","tool":"\"}","arguments":{"domain":"b","x":["\\",{}]},"dom\u0061in":"\u00e9\ud83d\ude00"}`)
	f.Add("\uFEFF { \"domain\" : 1e3 , \"arguments\" : null } ")
	f.Fuzz(func(t *testing.T, body string) {
		call := ParseCall([]byte(body))
		var fields map[string]json.RawMessage
		parsed := json.Unmarshal([]byte(strings.TrimPrefix(body, "\uFEFF")), &fields) == nil && fields != nil
		var domain string
		_ = json.Unmarshal(fields["domain"], &domain)
		// Parsers differ on how many replacement characters bad text becomes.
		clean := func(s string) string { return strings.ReplaceAll(s, "\uFFFD", "") }
		if call.Parsed != parsed || clean(call.Domain) != clean(domain) || strings.Contains(call.Domain, "\uFFFD") != strings.Contains(domain, "\uFFFD") ||
			call.Arguments != nil && !bytes.Equal(call.Arguments, fields["arguments"]) {
			t.Errorf("got %+v, want the domain %q", call, domain)
		}
	})
}
