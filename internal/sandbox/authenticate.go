package sandbox

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	maxSkewSeconds = 60
	nonceSeconds   = 2 * maxSkewSeconds // as long as one timestamp can stay acceptable
	nonceSize      = 16
)

type usedNonce struct {
	by    *agent
	nonce [nonceSize]byte
}

// authenticate returns the agent that signed r, or nil and the refusal. Clients
// rely on the order of the checks to tell whether a request has run.
func (a *achromat) authenticate(r *request) (*agent, reply) {
	var faults form
	missing := false
	header := func(name string, inspect check) string {
		values := r.header.Values(name)
		value := strings.Join(values, ", ") // as a Worker sees a repeated header, which spoils its shape
		if values == nil {
			missing = true
			faults.report(name, problems{"is required"})
		} else {
			faults.report(name, inspect(value))
		}
		return value
	}
	key := header("achromat-agent-key", checkBase64(ed25519.PublicKeySize))
	timestamp := header("achromat-timestamp",
		must(func(s string) bool { return spelled(s, digits, 10, 10) }, "must be 10 digits"))
	nonce := header("achromat-nonce", checkBase64(nonceSize))
	signature := header("achromat-signature", checkBase64(ed25519.SignatureSize))
	seconds, _ := strconv.ParseInt(timestamp, 10, 64) // used only if it is 10 digits

	switch {
	case missing:
		return nil, refuse(http.StatusUnauthorized, "AGENT_SIGNATURE_REQUIRED", "a signature header is missing",
			faults.details...)
	case faults.details != nil:
		return nil, refuse(http.StatusUnauthorized, "AGENT_SIGNATURE_INVALID", "a signature header has the wrong shape",
			faults.details...)
	case r.now.Sub(time.Unix(seconds, 0)).Abs() > maxSkewSeconds*time.Second:
		return nil, refuse(http.StatusUnauthorized, "AGENT_SIGNATURE_EXPIRED",
			"the timestamp is over 60 seconds from the time in Date")
	case len(r.body) > maxBody:
		return nil, oversized()
	case !verifies(key, signature, "achromat-mom-v1", r.host, r.method, r.pathAndQuery(), sha256Hex(r.body), timestamp, nonce):
		return nil, refuse(http.StatusUnauthorized, "AGENT_SIGNATURE_INVALID",
			"the signature does not cover this request, whose URL parses as "+r.host+r.pathAndQuery())
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	caller, _ := a.agents.get(key)
	if caller == nil {
		return nil, refuse(http.StatusUnauthorized, "AGENT_KEY_UNKNOWN", "this key has not been registered")
	}
	use := usedNonce{caller, [nonceSize]byte(decodeBase64(nonce))}
	if last, found := a.nonces.get(use); found && r.now.Unix()-last <= nonceSeconds {
		return nil, refuse(http.StatusUnauthorized, "AGENT_NONCE_REPLAYED", "this key has used this nonce before")
	}
	a.nonces.put(use, r.now.Unix())
	return caller, reply{}
}

// verifies reports whether signature is publicKey's over lines joined by LF.
// The caller has checked the shape of both.
func verifies(publicKey, signature string, lines ...string) bool {
	return ed25519.Verify(
		decodeBase64(publicKey),
		[]byte(strings.Join(lines, "\n")),
		decodeBase64(signature),
	)
}

func sha256Hex(data []byte) string {
	digest := sha256.Sum256(data)
	return hex.EncodeToString(digest[:])
}
