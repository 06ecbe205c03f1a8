package sandbox

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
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
	var missing, malformed []detail
	header := func(name, want string, valid func(string) bool) string {
		// A Worker sees repeated headers joined, which spoils their shape.
		value := strings.Join(r.header.Values(name), ", ")
		if value == "" {
			missing = append(missing, detail{name, "is required"})
		} else if !valid(value) {
			malformed = append(malformed, detail{name, "must be " + want})
		}
		return value
	}
	key := header("Achromat-Agent-Key", "32 bytes in canonical base64url", isBase64(ed25519.PublicKeySize))
	timestamp := header("Achromat-Timestamp", "10 digits", func(s string) bool { return spelled(s, digits, 10, 10) })
	nonce := header("Achromat-Nonce", "16 bytes in canonical base64url", isBase64(nonceSize))
	signature := header("Achromat-Signature", "64 bytes in canonical base64url", isBase64(ed25519.SignatureSize))
	seconds, _ := strconv.ParseInt(timestamp, 10, 64) // used only if it is 10 digits

	switch skew := r.now.Unix() - seconds; {
	case missing != nil:
		return nil, refuse(http.StatusUnauthorized, "AGENT_SIGNATURE_REQUIRED", "this route takes only signed requests", missing...)
	case malformed != nil:
		return nil, refuse(http.StatusUnauthorized, "AGENT_SIGNATURE_INVALID", "a signature header has the wrong shape", malformed...)
	case max(skew, -skew) > maxSkewSeconds:
		return nil, refuse(http.StatusUnauthorized, "AGENT_SIGNATURE_EXPIRED", "the timestamp is over 60 seconds from the time in Date")
	case len(r.body) > maxBody:
		return nil, refuse(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE", "a body may have at most 65536 bytes")
	case !verifies(key, signature, "achromat-mom-v1", r.host, r.method, r.pathAndQuery(), sha256Hex(r.body), timestamp, nonce):
		return nil, refuse(http.StatusUnauthorized, "AGENT_SIGNATURE_INVALID",
			"the signature does not cover this request, whose URL parses as "+r.host+r.pathAndQuery())
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	caller := a.agents[key]
	if caller == nil {
		return nil, refuse(http.StatusUnauthorized, "AGENT_KEY_UNKNOWN", "this key has not been registered")
	}
	use := usedNonce{caller, [nonceSize]byte(decodeBase64(nonce, nonceSize))}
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
		decodeBase64(publicKey, ed25519.PublicKeySize),
		[]byte(strings.Join(lines, "\n")),
		decodeBase64(signature, ed25519.SignatureSize),
	)
}

func sha256Hex(data []byte) string {
	digest := sha256.Sum256(data)
	return hex.EncodeToString(digest[:])
}
