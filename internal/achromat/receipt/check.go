// Package receipt checks the evaluator's signed receipt in a calibration's reply.
//
// [Check] needs no network and no state, so an audit can run it again years later.
// The [Step] runs it on each reply, and withholds a verdict that is not proven.
package receipt

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"time"

	"sidesign/internal/text/rawjson"
)

// A Result is what came of checking a receipt.
type Result string

// The results, as the header, the log, the metric and the audit file spell them.
const (
	Verified   Result = "verified"    // a trusted key gave this verdict on this tool and these arguments, just then
	Invalid    Result = "invalid"     // there is a receipt, and it does not show that
	UnknownKey Result = "unknown-key" // the receipt names a key that is not trusted
	Absent     Result = "absent"      // the reply has no receipt, or is no JSON object
)

const (
	schemaVersion = "5.0"
	maxAge        = 5 * time.Minute
)

// An Assessment is what a reply's receipt proves.
type Assessment struct {
	Result Result

	// Fault names the check that failed, and is empty for a verified receipt.
	// It quotes nothing of the reply, so it is safe to show anywhere.
	Fault string

	// Steering is the evaluator's signed advice. Only a verified receipt gives any.
	Steering string
}

const (
	faultNoReceipt  = "the reply has no receipt"
	faultUnknownKey = "the receipt names a key that is not trusted"
	faultRepeats    = "the reply repeats a field that the check reads"
)

// Check says whether the body of a calibration's reply, decompressed, proves its
// verdict on the request that was sent. At is when, by the service's clock.
func Check(keys Keys, requestBody, replyBody []byte, at time.Time) Assessment {
	return check(keys, requestBody, parseObject(replyBody), at)
}

func check(keys Keys, requestBody []byte, reply rawjson.Object, at time.Time) Assessment {
	invalid := func(fault string) Assessment { return Assessment{Result: Invalid, Fault: fault} }
	receipt := reply.Object("receipt")
	key, trusted := keys[receipt.Text("kid")]
	switch {
	case repeats(reply, "receipt", "evaluated_input", "verdict", "allowed"),
		repeats(receipt, "id", "kid", "signature", "canonical_payload", "verdict"):
		return invalid(faultRepeats)
	case reply.Get("receipt") == nil, string(reply.Get("receipt")) == "null":
		return Assessment{Result: Absent, Fault: faultNoReceipt}
	case receipt.Text("kid") == "":
		return invalid("the receipt names no key")
	case !trusted:
		return Assessment{Result: UnknownKey, Fault: faultUnknownKey}
	}

	signed := []byte(receipt.Text("canonical_payload"))
	payload, input := parseObject(signed), reply.Text("evaluated_input")
	switch {
	case !isSigned(key, signed, receipt.Text("signature")):
		return invalid("the receipt's signature does not match")
	case !describes(payload, receipt):
		return invalid("the signed payload has another schema version, id or key than expected")
	case !covers(payload, input):
		return invalid("the signed hash is not that of the reply's evaluated_input")
	case !isInputOf(input, requestBody):
		return invalid("the receipt is for another tool or other arguments")
	case !agrees(payload, reply):
		return invalid("the reply's verdict differs from the signed one")
	case !isRecent(payload, at):
		return invalid("the receipt's time is not within five minutes of the service's clock")
	}
	return Assessment{Result: Verified, Steering: steering(payload)}
}

// steering returns what Achromat makes a BLOCK's steering_directive from.
func steering(payload rawjson.Object) string {
	return cmp.Or(strings.TrimSpace(payload.Text("steering")), strings.TrimSpace(payload.Text("reasoning")))
}

func isSigned(key ed25519.PublicKey, message []byte, signature string) bool {
	decoded, err := base64.RawURLEncoding.Strict().DecodeString(strings.TrimSuffix(signature, "=="))
	return err == nil && ed25519.Verify(key, message, decoded)
}

func describes(payload, receipt rawjson.Object) bool {
	return !repeats(payload, "schema_version", "id", "kid", "payload_hash", "verdict", "timestamp") &&
		payload.Text("schema_version") == schemaVersion && payload.Text("kid") == receipt.Text("kid") &&
		payload.Text("id") != "" && payload.Text("id") == receipt.Text("id")
}

func covers(payload rawjson.Object, input string) bool {
	digest := sha256.Sum256([]byte(input))
	return payload.Text("payload_hash") == hex.EncodeToString(digest[:])
}

// isInputOf reports whether the evaluator saw the request's tool and arguments, and nothing else.
func isInputOf(input string, requestBody []byte) bool {
	evaluated, sent := parseObject([]byte(input)), parseObject(requestBody)
	return evaluated.Len() == 2 && same(sent.Get("tool"), evaluated.Get("tool")) &&
		same(sent.Get("arguments"), evaluated.Get("arguments"))
}

// agrees reports whether each place where an agent can read the verdict has the signed one.
func agrees(payload, reply rawjson.Object) bool {
	signed := payload.Get("verdict")
	if unsigned := reply.Object("receipt").Get("verdict"); unsigned != nil && !same(unsigned, signed) {
		return false
	}
	return same([]byte("1"), signed) && isAllow(reply) || same([]byte("0"), signed) && isBlock(reply)
}

func isAllow(reply rawjson.Object) bool {
	return reply.Text("verdict") == "ALLOW" && string(reply.Get("allowed")) == "true"
}
func isBlock(reply rawjson.Object) bool {
	return reply.Text("verdict") == "BLOCK" && string(reply.Get("allowed")) == "false"
}

func isRecent(payload rawjson.Object, at time.Time) bool {
	issued, err := time.Parse(time.RFC3339, payload.Text("timestamp"))
	return err == nil && at.Sub(issued).Abs() <= maxAge
}
