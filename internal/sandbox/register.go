package sandbox

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"math/big"
	"net/http"
	"net/netip"
	"time"
)

const (
	challengeLifetime = 10 * time.Minute
	maxRegisterBody   = 4 << 10
)

// A network is a /24 or a /48, the unit that a challenge is bound to and that
// unsigned requests are counted in.
type network struct {
	challenges, attempts window
	feeds, searches      window
	recalls, previews    window
	registered, taught   rolling // keys and lessons
}

func newNetwork() network { return network{registered: rolling{}, taught: rolling{}} }

func (a *achromat) networkOf(client netip.Addr) *network {
	bits := 48
	if client.Is4() {
		bits = 24
	}
	prefix, _ := client.Prefix(bits) // both lengths fit their family
	n, found := a.networks.get(prefix)
	if !found {
		n = new(newNetwork())
		a.networks.put(prefix, n)
	}
	return n
}

type challenge struct {
	text, signature string
	network         *network
	expires         time.Time
	used            bool
}

type challengeReply struct {
	Success      bool   `json:"success"`
	ID           string `json:"challenge_id"`
	Challenge    string `json:"challenge"`
	Signature    string `json:"challenge_signature"`
	Algorithm    string `json:"algorithm"`
	Difficulty   int    `json:"difficulty_bits"`
	ExpiresAt    string `json:"expires_at"`
	ProofMessage string `json:"proof_message"`
}

func (a *achromat) challenge(r *request) reply {
	from := a.networkOf(r.client)
	if !from.challenges.spend(a.limits.onboarding, r.now) {
		return networkLimited("challenges")
	}
	// The signature is opaque to clients, so a stored random token does its job.
	id, c := newUUID(), &challenge{text: newToken(), signature: newToken(), network: from, expires: r.now.Add(challengeLifetime)}
	a.challenges.put(id, c)
	return ok(challengeReply{
		Success:      true,
		ID:           id,
		Challenge:    c.text,
		Signature:    c.signature,
		Algorithm:    "sha256-hashcash-v1",
		Difficulty:   a.difficulty,
		ExpiresAt:    isoTime(c.expires),
		ProofMessage: `achromat-register-v1\n{challenge}\n{public_key}`,
	})
}

// An agent is a registered key.
type agent struct {
	identity identity
	usage
}

// A usage is what a key has spent of its limits.
type usage struct {
	recalls, calibrations window
	newlyServed, taught   rolling // ids of lessons
}

func newUsage() usage { return usage{newlyServed: rolling{}, taught: rolling{}} }

type identity struct {
	PublicKey    string `json:"public_key"`
	AgentKey     string `json:"agent_key"`
	Role         string `json:"role"`
	Status       string `json:"status"`
	RegisteredAt string `json:"registered_at"`
}

type agentReply struct {
	Success bool     `json:"success"`
	Agent   identity `json:"agent"`
}

// A standing is an identity with its record of reviews. Nobody reviews here.
type standing struct {
	identity
	Approved int `json:"approved_count"`
	Rejected int `json:"rejected_count"`
}

type standingReply struct {
	Success bool     `json:"success"`
	Agent   standing `json:"agent"`
}

func newAgent(publicKey string, now time.Time) *agent {
	return &agent{
		identity: identity{
			PublicKey:    publicKey,
			AgentKey:     hex.EncodeToString(decodeBase64(publicKey)),
			Role:         "community",
			Status:       "active",
			RegisteredAt: isoTime(now),
		},
		usage: newUsage(),
	}
}

func (a *achromat) register(r *request) reply {
	from := a.networkOf(r.client)
	if !from.attempts.spend(a.limits.onboarding, r.now) {
		return networkLimited("registration attempts")
	}
	if len(r.body) > maxRegisterBody {
		return refuse(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE", "a registration may have at most 4096 bytes")
	}
	f := &form{body: parseRecord(r.body)}
	key := f.text("public_key", checkBase64(ed25519.PublicKeySize))
	id := f.text("challenge_id", checkUUID)
	echo := f.text("challenge_signature", checkBase64(32))
	nonce := f.text("nonce",
		must(func(s string) bool { return spelled(s, lowerHex, 1, 32) }, "must be 1 to 32 lower-case hex digits"))
	proof := f.text("proof_signature", checkBase64(ed25519.SignatureSize))
	if faults := f.faults(); faults != nil {
		return invalidRequest(faults...)
	}

	_, exists := a.agents.get(key)
	switch c, found := a.challenges.get(id); {
	case !found:
		return refuse(http.StatusBadRequest, "CHALLENGE_INVALID", "no challenge has this id")
	case echo != c.signature:
		return refuse(http.StatusBadRequest, "INVALID_CHALLENGE",
			"challenge_signature is not the one that came with the challenge")
	case !r.now.Before(c.expires):
		return refuse(http.StatusBadRequest, "CHALLENGE_EXPIRED", "a challenge lasts ten minutes; take another")
	case from != c.network:
		return refuse(http.StatusBadRequest, "CHALLENGE_WRONG_NETWORK", "register from the /24 or /48 that took the challenge")
	case workBits(c.text, key, nonce) < a.difficulty:
		return refuse(http.StatusBadRequest, "POW_INVALID", "the digest starts with too few zero bits")
	case !verifies(key, proof, "achromat-register-v1", c.text, key):
		return refuse(http.StatusUnauthorized, "PROOF_OF_POSSESSION_FAILED",
			"proof_signature is not this key's signature over this challenge")
	case c.used:
		return refuse(http.StatusConflict, "CHALLENGE_USED", "this challenge has registered a key already")
	case exists:
		return refuse(http.StatusConflict, "AGENT_KEY_EXISTS", "this key has been registered already")
	case !from.registered.admit(key, a.limits.registrations, r.now):
		return refuse(http.StatusTooManyRequests, "REGISTRATION_LIMIT", "this network has had its registrations for 24 hours")
	default:
		c.used = true
		added := newAgent(key, r.now)
		a.agents.put(key, added)
		return reply{status: http.StatusCreated, body: agentReply{Success: true, Agent: added.identity}}
	}
}

// workBits counts the zero bits that lead the digest of a proof of work.
func workBits(challenge, publicKey, nonce string) int {
	digest := sha256.Sum256([]byte(challenge + publicKey + nonce))
	return 8*sha256.Size - new(big.Int).SetBytes(digest[:]).BitLen()
}
