package sandbox

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"time"
)

const receiptVersion = "5.0"

// A notary signs in place of Achromat's evaluator. Its key is made at start and
// never stored, so a sandbox's receipt cannot pass for a real one.
type notary struct {
	id      string
	public  ed25519.PublicKey
	private ed25519.PrivateKey
}

func newNotary() notary {
	private := ed25519.NewKeyFromSeed(randomBytes(ed25519.SeedSize))
	public := ed25519.PublicKey(private[ed25519.SeedSize:])
	// The id differs with the key, so a verifier that knows an earlier sandbox
	// sees an unknown key and not a forgery.
	return notary{id: "sandbox_" + hex.EncodeToString(public[:4]), public: public, private: private}
}

func (n notary) sign(message string) string {
	return base64.RawURLEncoding.EncodeToString(ed25519.Sign(n.private, []byte(message)))
}

type receiptKeyReply struct {
	ID        string `json:"kid"`
	PublicKey string `json:"public_key"`
}

func (n notary) describe() receiptKeyReply {
	return receiptKeyReply{ID: n.id, PublicKey: hex.EncodeToString(n.public)}
}

type receipt struct {
	ID               string   `json:"id"`
	SchemaVersion    string   `json:"schema_version"`
	KeyID            string   `json:"kid"`
	Signature        string   `json:"signature"`
	CanonicalPayload string   `json:"canonical_payload"`
	Verdict          int      `json:"verdict"`
	StatutoryAnchors []string `json:"statutory_anchors"`
}

// A receiptPayload is what a receipt's signature covers.
type receiptPayload struct {
	SchemaVersion    string   `json:"schema_version"`
	KeyID            string   `json:"kid"`
	ID               string   `json:"id"`
	Timestamp        string   `json:"timestamp"`
	PolicyIDs        []string `json:"policy_ids"`
	PayloadHash      string   `json:"payload_hash"`
	Verdict          int      `json:"verdict"`
	Reasoning        string   `json:"reasoning"`
	Steering         string   `json:"steering"`
	StatutoryAnchors []string `json:"statutory_anchors"`
}

// issue signs the verdict on an input: to block it for v, or to allow it if v is nil.
func (n notary) issue(input string, v *violation, now time.Time) receipt {
	p := receiptPayload{
		SchemaVersion:    receiptVersion,
		KeyID:            n.id,
		ID:               newUUID(),
		Timestamp:        isoTime(now),
		PolicyIDs:        []string{policyID},
		PayloadHash:      sha256Hex([]byte(input)),
		Verdict:          1,
		StatutoryAnchors: []string{},
	}
	if v != nil {
		p.Verdict, p.Reasoning, p.Steering, p.StatutoryAnchors = 0, v.Reasoning, v.RecoveryInstruction, []string{v.anchor}
	}
	payload := marshal(p)
	return receipt{
		ID:               p.ID,
		SchemaVersion:    p.SchemaVersion,
		KeyID:            p.KeyID,
		Signature:        n.sign(payload),
		CanonicalPayload: payload,
		Verdict:          p.Verdict,
		StatutoryAnchors: p.StatutoryAnchors,
	}
}
