package achromat

import (
	"reflect"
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
