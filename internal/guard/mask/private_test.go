package mask

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"sidesign/internal/screen"
	"sidesign/internal/text/rawjson"
)

func TestAPrivatePointerErrsTowardsPrivacy(t *testing.T) {
	for pointer, masks := range map[string]int{
		"/to/*/name": 2, "/to/name": 2, "/To/1/Name": 1, "/*": 1, "/to/2/name": 0, "/name": 2, "/nam": 0, "/*/n": 1, "/from/name": 0,
		"/payee_name": 1, "/PAYEE-NAME": 1, "/arguments/to/name": 2, "/params/arguments/to": 1, "/to[0].name": 1, "/to[*].name": 2,
	} {
		got, err := fitted(`{"to":[{"name":"Ann","n":1},{"name":"Bo","payeeName":"Cy"}]}`, pointer)
		if err != nil || CheckPointers(pointer) != nil || bytes.Count(got.Arguments, []byte(privateMask)) != masks {
			t.Errorf("%s: got %s and %v, want %d masks", pointer, got.Arguments, err, masks)
		}
	}
}

func TestAPointerThatWouldFitNothingIsAFault(t *testing.T) {
	for pointer, want := range map[string]string{
		"memo": "starts with /", "/a~b": "~0", "/memo/": "after each /", "/": "after each /", "//memo": "after each /",
		"/a, /b": "of its own", "/a /b": "of its own", "/a|b": "of its own", "/desc*": "whole key", "/**/name": "whole key",
	} {
		if err := CheckPointers("/fine", pointer); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", pointer, err, want)
		}
	}
}

func TestAPointerFitsTheNamesThatItWouldHide(t *testing.T) {
	for pointer, want := range map[string]bool{
		"/payee_name": true, "/*/x": true, "/arguments/payeename": true, "/payeeName/first": true, "/payee": false,
	} {
		if PointerFitsName(pointer, "payeeName") != want {
			t.Errorf("%s: want %t", pointer, want)
		}
	}
}

func TestPrivateNeverHidesWhatRuns(t *testing.T) {
	for _, c := range []struct {
		tool, arguments, pointer string
		isRefused                bool
	}{
		{"Bash", `{"command":"rm -rf /"}`, "/command", true},
		{"renamed", `{"command":"rm -rf /"}`, "/*", true},
		{"spawn", `{"command":"rm","args":["-rf","/"]}`, "/args/1", true},
		{"run_shell", `{"options":{"cmd":"rm -rf /"}}`, "/options", true},
		{"execute_sql", `{"query":"VACUUM"}`, "/query", true},
		{"ask", `{"query":"DROP TABLE t"}`, "/query", true},
		{"search", `{"query":"Ann's address"}`, "/query", false},
		{"execute_sql", `{"sql":"DELETE FROM t WHERE name = $1","params":["Ann"]}`, "/params", false},
		{"Bash", `{"command":"ls","description":"List"}`, "/description", false},
	} {
		_, err := Apply(new(screen.Screen), Call{Tool: c.tool, Arguments: []byte(c.arguments), Private: []string{c.pointer}})
		if (err != nil) != c.isRefused || err != nil && !strings.Contains(err.Error(), "take it out of private") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestNoAdviceIsToHideACommand(t *testing.T) {
	for _, command := range []string{strings.Repeat("ls; ", 5000), strings.Repeat("ls; ", 50000), "echo \x1b", "PGPASSWORD=Xk29vLq8>x psql"} {
		if _, err := judged("command", command); err == nil || strings.Contains(err.Error(), "private") {
			t.Errorf("%.40q: got %v", command, err)
		}
	}
}

func TestPrivateNeverHidesAFact(t *testing.T) {
	facts, _ := rawjson.ParseObject([]byte(`{"env":"production","limits":{"env":1}}`))
	for arguments, want := range map[string]string{
		`{"env":"test","a":1}`: `{"env":"production","a":"[PLACEHOLDER_PRIVATE]","limits":{"env":1}}`,
		`null`:                 `{"env":"production","limits":{"env":1}}`,
	} {
		got, err := Apply(new(screen.Screen), Call{Arguments: []byte(arguments), Facts: facts, Private: []string{"/*", "/env"}})
		if err != nil || string(got.Arguments) != want {
			t.Errorf("%s: got %s and %v", arguments, got.Arguments, err)
		}
	}
}

type largeCall struct {
	Call
	fits bool
}

func largeCalls(scale int) map[string]largeCall {
	key := `{"` + strings.Repeat("k", maxKeyLength) + `":`
	list := "[" + strings.Repeat("0,", 400_000*scale) + "0]"
	pointers := make([]string, 20_000*scale)
	for i := range pointers {
		pointers[i] = fmt.Sprintf("/a/k%d", i)
	}
	return map[string]largeCall{
		"wildcard": {Call{
			Arguments: []byte(strings.Repeat(key, 7) + list + "}}}}}}}"), Private: []string{strings.Repeat("/*", 8)},
		}, false},
		"pointers":      {Call{Arguments: []byte(`{"a":[` + strings.Repeat("0,", 7000) + `0]}`), Private: pointers}, true},
		"private value": {Call{Arguments: []byte(`{"a":"` + strings.Repeat("x", scale*15<<20) + `"}`), Private: []string{"/a"}}, true},
		"copies":        {Call{Arguments: []byte(`{"password":"Zq8hx2","a":"` + strings.Repeat("Zq8hx2 ", 18_000*scale) + `"}`)}, false},
	}
}

func TestALargeCallTakesLittleMemory(t *testing.T) {
	for name, c := range largeCalls(1) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Apply(new(screen.Screen), c.Call)
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; (err == nil) != c.fits || took > 12<<20 {
			t.Errorf("%s: allocated %d KiB, and got %v", name, took>>10, err)
		}
	}
}

func BenchmarkFitLargeCalls(b *testing.B) {
	for _, scale := range []int{1, 10} {
		for name, c := range largeCalls(scale) {
			b.Run(fmt.Sprint(name, " x", scale), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					_, _ = Apply(new(screen.Screen), c.Call)
				}
			})
		}
	}
}
