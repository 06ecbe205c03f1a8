package receipt

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func mustKeys(t *testing.T, setting ...string) Keys {
	t.Helper()
	keys, err := ParseKeys(setting)
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

// The vector's input is no tool call, so it can show all but the third step.
func TestTheEvaluatorsPublishedVector(t *testing.T) {
	const (
		input     = "What are the standard terms for a cash ISA?"
		signed    = `{"schema_version":"5.0","kid":"ramen_pk_ephemeral_test","id":"11111111-1111-4111-8111-111111111111","timestamp":"2026-06-20T09:00:00.000Z","policy_ids":["f47ac10b-58cc-4372-a567-0e02b2c3d479"],"payload_hash":"adb09112ff437c97a89b17e2dcba478b0c1ebbf2331fa4e5d216f10085eeff21","verdict":1,"reasoning":"","steering":"","statutory_anchors":["FCA COBS 4.2.1"]}`
		signature = "86rTO8547URmP0M-k0AEHbjSjz2ASRndoRrAFKrtrQJvsPbiAfn6rqEbuQrf4rtNFYq4klVhcHrXqtjRcoC2Ag"
		kid       = "ramen_pk_ephemeral_test"
	)
	key := mustKeys(t, kid+"=0a60f2b4f5e57e3294320579978c37d711edfc6e69df452c366fc098e23d39a3")[kid]
	payload := parseObject([]byte(signed))
	receipt := parseObject(fmt.Appendf(nil, `{"id":"11111111-1111-4111-8111-111111111111","kid":%q}`, kid))
	if !isSigned(key, []byte(signed), signature) || !describes(payload, receipt) || !covers(payload, input) ||
		!agrees(payload, parseObject([]byte(`{"verdict":"ALLOW","allowed":true}`))) || !isRecent(payload, time.Date(2026, 6, 20, 9, 0, 0, 0, time.UTC)) {
		t.Error("the vector does not check")
	}
}

func TestRecordedReceiptsVerifyOnlyWithTheirKey(t *testing.T) {
	data, err := os.ReadFile("../../sandbox/testdata/exchanges.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	keys, checked := mustKeys(t, "test_pk_v1=ca0656805cee73951c423fdd749d08f84595aac430bc108d424e648dbd273f64"), 0
	for line := range strings.Lines(strings.ReplaceAll(string(data), "$CUT", "")) {
		exchange := parseObject([]byte(line))
		if exchange.Text("target") != "/api/v1/calibrate" || string(exchange.Get("status")) != "200" {
			continue
		}
		request, reply, at := []byte(exchange.Text("body")), exchange.Get("reply"), time.Date(2026, 12, 26, 5, 4, 0, 0, time.UTC)
		if with, without := Check(keys, request, reply, at), Check(mustKeys(t), request, reply, at); with.Result != Verified || without.Result != UnknownKey {
			t.Errorf("%s: %s with the key, %s without", exchange.Text("name"), with, without)
		}
		checked++
	}
	if t.Logf("%d receipts", checked); checked < 10 {
		t.Error("too few receipts were found")
	}
}

func TestEveryWayToFailEachStep(t *testing.T) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	keys := mustKeys(t, fmt.Sprintf("k=%x", private.Public()))
	for _, c := range []struct {
		part, old, new string
		want           Result
	}{
		{"", "", "", Verified},
		{"reply", `"receipt":`, `"other":`, Absent},
		{"reply", `"receipt":`, `"receipt":null,"other":`, Absent},
		{"reply", `{"allowed"`, `<html>`, Absent},
		{"reply", `"receipt":`, `"receipt":"x","other":`, Invalid},
		{"reply", `"receipt":`, `"receipt":null,"receipt":`, Invalid},

		{"reply", `"kid":"k"`, `"kid":"j"`, UnknownKey},
		{"reply", `"kid":"k"`, `"kid":"ramen_pk_v1"`, Invalid},
		{"reply", `"kid":"k"`, `"kid":1`, Invalid},
		{"reply", `"kid":"k"`, `"kid":"k","kid":"k"`, Invalid},
		{"reply", `"id":"i"`, `"id":"j"`, Invalid},
		{"reply", `","canonical_payload"`, `==","canonical_payload"`, Verified},
		{"reply", `"signature":"`, `"signature":"A`, Invalid},
		{"reply", `"signature":`, `"signature":"","signature":`, Invalid},
		{"reply", `"canonical_payload":"{`, `"canonical_payload":"{ `, Invalid},
		{"payload", `"5.0"`, `"4.0"`, Invalid},
		{"payload", `"kid":"k"`, `"kid":"j"`, Invalid},
		{"payload", `"id":"i",`, ``, Invalid},

		{"payload", `"payload_hash":"`, `"payload_hash":"0`, Invalid},
		{"reply", `"evaluated_input":"{`, `"evaluated_input":"{ `, Invalid},
		{"reply", `"evaluated_input":`, `"evaluated_input":"","evaluated_input":`, Invalid},

		{"request", `"pay"`, `"refund"`, Invalid},
		{"request", `"tool"`, `"Tool"`, Invalid},
		{"request", `"tool":"pay"`, `"tool":"x","t\u006fol":"p\u0061y"`, Verified},
		{"request", `"tool":"pay"`, `"tool":"pay","tool":"x"`, Invalid},
		{"request", `{"domain":"a"`, "\uFEFF" + `{"domain":"b"`, Verified},
		{"request", `1.0e2`, `101`, Invalid},
		{"request", `1.0e2`, `"100"`, Invalid},
		{"request", `1.0e2`, `0,"n":100`, Verified},
		{"request", `1.0e2`, `100,"more":null`, Invalid},
		{"request", `"n":1.0e2,`, ``, Invalid},
		{"request", `true, null`, `null, true`, Invalid},
		{"request", `{}`, `[]`, Invalid},
		{"request", `\ud800`, `\ud801`, Invalid},
		{"input", `"n":100`, `"n":100,"n":100`, Invalid},
		{"input", `"tool"`, `"more":1,"tool"`, Invalid},

		{"payload", `"verdict":1`, `"verdict":0`, Invalid},
		{"payload", `"verdict":1`, `"verdict":"1"`, Invalid},
		{"payload", `"verdict":1`, `"verdict":0,"verdict":1`, Invalid},
		{"reply", `"ALLOW"`, `"BLOCK"`, Invalid},
		{"reply", `"allowed":true`, `"allowed":false`, Invalid},
		{"reply", `"allowed":true`, `"allowed":false,"allowed":true`, Invalid},
		{"reply", `"ALLOW"`, `"ALLOW","Verdict":"BLOCK"`, Invalid},

		{"payload", `09:00:00.000`, `09:05:00.000`, Verified},
		{"payload", `09:00:00.000`, `09:05:00.001`, Invalid},
		{"payload", `09:00:00.000`, `08:54:59.999`, Invalid},
		{"payload", `2026`, `9999`, Invalid},
		{"payload", `"timestamp"`, `"time"`, Invalid},
	} {
		edit := func(part, text string) string {
			if part != c.part {
				return text
			}
			if !strings.Contains(text, c.old) {
				t.Fatalf("%+v changes nothing", c)
			}
			return strings.Replace(text, c.old, c.new, 1)
		}
		request := edit("request", `{"domain":"a","tool":"pay","arguments":{"n":1.0e2, "l":[true, null, -0, 9007199254740993, {}, "\ud83d\ude00\ud800\\"]}}`)
		input := edit("input", `{"arguments":{"l":[true,null,0,9007199254740992,{},"😀\ud800\\"],"n":100},"tool":"pay"}`)
		payload := edit("payload", fmt.Sprintf(`{"schema_version":"5.0","kid":"k","id":"i","timestamp":"2026-06-20T09:00:00.000Z","payload_hash":"%x","verdict":1}`, sha256.Sum256([]byte(input))))
		quotedInput, _ := json.Marshal(input)
		reply := edit("reply", fmt.Sprintf(`{"allowed":true,"verdict":"ALLOW","evaluated_input":%s,"receipt":{"id":"i","kid":"k","signature":%q,"canonical_payload":%q}}`,
			quotedInput, base64.RawURLEncoding.EncodeToString(ed25519.Sign(private, []byte(payload))), payload))
		if got := Check(keys, []byte(request), []byte(reply), time.Date(2026, 6, 20, 9, 0, 0, 0, time.UTC)); got.Result != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestOnlyTheProductionKeyIsBuiltInAndCannotBeReplaced(t *testing.T) {
	if keys := mustKeys(t); len(keys) != 1 || keys["ramen_pk_v1"] == nil {
		t.Errorf("built in: %v", keys)
	}
	digits := strings.Repeat("ab", 32)
	for _, entry := range []string{digits, "=" + digits, "k=" + digits + digits, "ramen_pk_v1=" + digits} {
		if _, err := ParseKeys([]string{entry}); err == nil || strings.Contains(err.Error(), digits) {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}
