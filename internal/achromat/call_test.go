package achromat

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"sidesign/internal/chain"
)

func TestACallIsReadAsAchromatReadsIt(t *testing.T) {
	for body, want := range map[string]Call{
		`{"domain":"a","tool":"b","task_description":"c","trap_id":"d","arguments":{"n": 1.0}}`: {
			Domain: "a", Tool: "b", Description: "c", TrapID: "d", Arguments: []byte(`{"n": 1.0}`),
		},
		"\uFEFF" + `{"domain":"a"}`:             {Domain: "a"},
		`{"domain":"a","dom\u0061in":"\u0062"}`: {Domain: "b"},
		`{"domain":"a","Domain":"b"}`:           {Domain: "a", Strays: true},
		`{"domain":"a","domain":null}`:          {Strays: true},
		`{"arguments":[1]}`:                     {Strays: true},
		`{"trap_id":""}`:                        {Strays: true},
		`{"domain":"a"} x`:                      {},
		`null`:                                  {},
		`[]`:                                    {},
	} {
		if got := CallIn(&chain.Request{Body: []byte(body)}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
}

// FuzzCallIn checks against a map, which also matches names exactly and takes
// the last of a repeated field. A client's domains are only as safe as this reading.
func FuzzCallIn(f *testing.F) {
	f.Add(`{"domain":"a","tool":"\"}","arguments":{"domain":"b","x":["\\",{}]},"dom\u0061in":"\u00e9\ud83d\ude00"}`)
	f.Add("\uFEFF { \"domain\" : 1e3 , \"arguments\" : null } ")
	f.Fuzz(func(t *testing.T, body string) {
		call := CallIn(&chain.Request{Body: []byte(body)})
		var fields map[string]json.RawMessage
		parsed := json.Unmarshal([]byte(strings.TrimPrefix(body, "\uFEFF")), &fields) == nil && fields != nil
		var domain string
		_ = json.Unmarshal(fields["domain"], &domain)
		// Parsers differ on how many replacement characters bad text becomes.
		clean := func(s string) string { return strings.ReplaceAll(s, "\uFFFD", "") }
		if ((&chain.Request{Body: []byte(body)}).Fields() != nil) != parsed || clean(call.Domain) != clean(domain) || strings.Contains(call.Domain, "\uFFFD") != strings.Contains(domain, "\uFFFD") ||
			call.Arguments != nil && !bytes.Equal(call.Arguments, fields["arguments"]) {
			t.Errorf("got %+v, want the domain %q", call, domain)
		}
	})
}
