package sandbox

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
	"time"
)

// wantReceipt checks a calibration's reply by the steps that anybody can follow,
// and returns the input that its receipt covers.
func (f fixture) wantReceipt(r response) string {
	f.Helper()
	id, key := f.sandbox.ReceiptKey()
	payload := response{t: f.T, status: r.status, body: r.at("receipt.canonical_payload")}
	signature, err := base64.RawURLEncoding.DecodeString(r.at("receipt.signature"))
	if err != nil || !ed25519.Verify(key, []byte(payload.body), signature) {
		f.Fatalf("the receipt's signature does not verify: %s", r.body)
	}
	r.want(200, "receipt.kid="+id, "receipt_id="+r.at("receipt.id"), fmt.Sprint("allowed=", r.at("verdict") == "ALLOW"))
	input := r.at("evaluated_input")
	payload.want(200, "schema_version=5.0", "kid="+id, "id="+r.at("receipt.id"),
		fmt.Sprintf("payload_hash=%x", sha256.Sum256([]byte(input))),
		"verdict="+map[string]string{"ALLOW": "1", "BLOCK": "0"}[r.at("verdict")],
		"timestamp="+strings.Replace(time.Unix(f.clock.Load(), 0).UTC().Format(time.RFC3339), "Z", ".000Z", 1))
	return input
}

// The expected texts are Node's, from JSON.parse and JSON.stringify with sorted keys.
func TestReceiptCoversTheCallAsJavaScriptWritesIt(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	for sent, written := range map[string]string{
		`{"b":[1.0,-0,1e21,1e20,1e-7,0.000001,9007199254740993],"a":{"z":true,"y":null}}`: `{"a":{"y":null,"z":true},"b":[1,0,1e+21,100000000000000000000,1e-7,0.000001,9007199254740992]}`,
		`{"\uff61":1,"\ud83d\ude00":2,"10":3,"9":4,"Z":[],"a":{}}`:                        `{"10":3,"9":4,"Z":[],"a":{},"😀":2,"｡":1}`,
		`{"s":"<&>\/\u00e9\u2028\t\"\\","s2":"[UNVERIFIED_STATE]"}`:                       `{"s":"<&>/é` + "\u2028" + `\t\"\\","s2":"[UNVERIFIED_STATE]"}`,
		`{"\uD800":"\ud83d\ude00\ud83d\\ud83d\n\ufffd\ude00","\ud801":1,"\ud801":2}`:      `{"\ud800":"😀\ud83d\\ud83d\n` + "\ufffd" + `\ude00","\ud801":2}`,
	} {
		f.wait(time.Hour)
		if got, want := f.wantReceipt(f.calibrate(k, description, sent)), `{"arguments":`+written+`,"tool":"pay"}`; got != want {
			t.Errorf("evaluated %s, want %s", got, want)
		}
	}
}

func TestEachSandboxHasItsOwnReceiptKeyAndShowsIt(t *testing.T) {
	f := start(t, Options{})
	id, key := f.sandbox.ReceiptKey()
	f.get("/sandbox/receipt-key").want(200, "kid="+id, "public_key="+hex.EncodeToString(key))
	if otherID, otherKey := New(Options{}).ReceiptKey(); otherID == id || otherKey.Equal(key) {
		t.Errorf("two sandboxes share %s", id)
	}
}
