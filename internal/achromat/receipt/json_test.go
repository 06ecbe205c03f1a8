package receipt

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"
)

// FuzzSame checks that two values never count as the same unless encoding/json
// reads them alike, and that no reply verifies without a trusted key.
func FuzzSame(f *testing.F) {
	f.Add(`{"b":[1.0,"\u00e9",null],"a":{"x":1,"x":2}}`, `{"a":{"x":2},"b":[1,"é",null]}`)
	f.Add(`{"tool":"t","arguments":{}}`, `{"verdict":"ALLOW","receipt":{"kid":"k","signature":"","canonical_payload":"{}"}}`)
	f.Fuzz(func(t *testing.T, sent, evaluated string) {
		if Check(Keys{"k": make([]byte, 32)}, []byte(sent), []byte(evaluated), time.Now()).Result == Verified {
			t.Error("an unsigned receipt verified")
		}
		var a, b map[string]any
		if json.Unmarshal([]byte(sent), &a) != nil || json.Unmarshal([]byte(evaluated), &b) != nil || a == nil || b == nil {
			return
		}
		// The evaluator writes each name once, so its side is taken as a program would write it.
		written, _ := json.Marshal(b)
		if same(parseObject([]byte(`{"v":`+sent+`}`)).Get("v"), written) && !reflect.DeepEqual(a, b) {
			t.Errorf("%s passed for %s", sent, written)
		}
	})
}
