package sandbox

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

// An exchange is a request and what Achromat's server logic answered.
type exchange struct {
	Name, Method, Target, Body string
	Status                     int
	Reply                      json.RawMessage
}

func recordedExchanges(t *testing.T) []exchange {
	data, err := os.ReadFile("testdata/exchanges.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var exchanges []exchange
	for line := range strings.Lines(strings.ReplaceAll(string(data), "$CUT", "")) {
		var e exchange
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(err)
		}
		exchanges = append(exchanges, e)
	}
	return exchanges
}

// outline lists every field of a reply with its value. Where that is random, or
// the policy's own wording, it gives the value's type.
func outline(t *testing.T, reply string) []string {
	varies := strings.Fields(`public_key agent_key registered_at id kid signature canonical_payload receipt_id trap_id
		lesson_id corroboration_id opened_at expires_at pair_attestation attestation_kid policy_ids statutory_anchor
		statutory_anchors rule_id rule_name reasoning recovery_instruction steering_directive violation_rule`)
	var lines []string
	var add func(path, name string, value any)
	add = func(path, name string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(value)) {
				if name != "error" && name != "message" { // The recording leaves their prose out.
					add(path+"."+name, name, value[name])
				}
			}
		case []any:
			lines = append(lines, fmt.Sprintf("%s has %d items", path, len(value)))
			for i, item := range value {
				add(fmt.Sprint(path, ".", i), name, item)
			}
		default:
			if slices.Contains(varies, name) {
				lines = append(lines, fmt.Sprintf("%s is a %T", path, value))
			} else {
				lines = append(lines, fmt.Sprintf("%s = %#v", path, value))
			}
		}
	}
	var value any
	if err := json.Unmarshal([]byte(reply), &value); err != nil {
		t.Fatalf("%v: %s", err, reply)
	}
	add("", "", value)
	return lines
}

func TestRecordedExchangesGetAchromatsAnswers(t *testing.T) {
	f := start(t, Options{Quotas: true})
	k, trap := f.registered(), ""
	exchanges := recordedExchanges(t)
	if len(exchanges) != 94 {
		t.Fatalf("read %d exchanges, want 94", len(exchanges))
	}
	for _, e := range exchanges {
		reply := f.signed(k, e.Method, e.Target, strings.ReplaceAll(e.Body, "$TRAP", trap))
		if got, want := outline(t, reply.body), outline(t, string(e.Reply)); reply.status != e.Status || !slices.Equal(got, want) {
			t.Errorf("%s:\n got %d %q\nwant %d %q", e.Name, reply.status, got, e.Status, want)
		}
		if reply.status >= 400 && reply.at("error") == absent {
			t.Errorf("%s: the refusal does not say why: %s", e.Name, reply.body)
		}
		if reply.at("verdict") != absent {
			f.wantReceipt(reply)
		}
		if id := reply.at("trap.trap_id"); id != absent {
			trap = id
		}
	}
}
