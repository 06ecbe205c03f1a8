// Package receipt checks the evaluator's signed receipt in a calibration's reply.
//
// [Check] needs no network and no state, so an audit can run it again years later.
// The [Step] runs it on each reply.
package receipt

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"time"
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

// Check says whether the body of a calibration's 200, decompressed, proves its
// verdict on the request that was sent. At is when, by the service's clock.
func Check(keys Keys, requestBody, replyBody []byte, at time.Time) Result {
	return check(keys, requestBody, parseObject(replyBody), at)
}

func check(keys Keys, requestBody []byte, reply object, at time.Time) Result {
	if reply.repeats("receipt") {
		return Invalid
	}
	if value := reply.value("receipt"); value == "" || value == "null" {
		return Absent
	}
	receipt := parseObject([]byte(reply.value("receipt")))
	kid := receipt.text("kid")
	if kid == "" || reply.repeats("evaluated_input", "verdict", "allowed") || receipt.repeats("id", "kid", "signature", "canonical_payload") {
		return Invalid
	}
	key, trusted := keys[kid]
	if !trusted {
		return UnknownKey
	}

	signed := []byte(receipt.text("canonical_payload"))
	if !isSigned(key, signed, receipt.text("signature")) {
		return Invalid
	}
	payload, input := parseObject(signed), reply.text("evaluated_input")
	if describes(payload, receipt) && covers(payload, input) && isInputOf(input, requestBody) && agrees(payload, reply) && isRecent(payload, at) {
		return Verified
	}
	return Invalid
}

func isSigned(key ed25519.PublicKey, message []byte, signature string) bool {
	decoded, err := base64.RawURLEncoding.Strict().DecodeString(strings.TrimSuffix(signature, "=="))
	return err == nil && ed25519.Verify(key, message, decoded)
}

func describes(payload, receipt object) bool {
	return !payload.repeats("schema_version", "id", "kid", "payload_hash", "verdict", "timestamp") &&
		payload.text("schema_version") == schemaVersion && payload.text("kid") == receipt.text("kid") &&
		payload.text("id") != "" && payload.text("id") == receipt.text("id")
}

func covers(payload object, input string) bool {
	digest := sha256.Sum256([]byte(input))
	return payload.text("payload_hash") == hex.EncodeToString(digest[:])
}

// isInputOf reports whether the evaluator saw the request's tool and arguments, and nothing else.
func isInputOf(input string, requestBody []byte) bool {
	evaluated, sent := parseObject([]byte(input)), parseObject(requestBody)
	return len(evaluated) == 2 && same(sent.value("tool"), evaluated.value("tool")) && same(sent.value("arguments"), evaluated.value("arguments"))
}

func agrees(payload, reply object) bool {
	signed, verdict, allowed := payload.value("verdict"), reply.text("verdict"), reply.value("allowed")
	return same("1", signed) && verdict == "ALLOW" && allowed == "true" || same("0", signed) && verdict == "BLOCK" && allowed == "false"
}

func isRecent(payload object, at time.Time) bool {
	issued, err := time.Parse(time.RFC3339, payload.text("timestamp"))
	return err == nil && at.Sub(issued).Abs() <= maxAge
}
