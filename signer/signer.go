// Package signer signs HTTP requests for Achromat Machine Operational Memory.
//
// An agent's identity is an Ed25519 [Key]. Make one with [GenerateKey] and keep
// it with [Key.MarshalPEM], or read one with [ParseKey]. Once the key is
// registered (see package pow and [Key.ProvePossession]), give an [http.Client]
// a [Transport], and every request that it sends is signed.
//
// A key that lives outside the process implements [Signer], and is used with
// [SignRequest] and [ProvePossession].
package signer

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// NonceHeader is the header in which a signed request has its nonce.
const NonceHeader = "Achromat-Nonce"

// A Signer is an identity whose secret may be out of reach, so that signing can
// fail. It must be safe for concurrent use. [*Key] is the one that never fails.
type Signer interface {
	// PublicKey returns the public half as 43 characters of base64url.
	PublicKey() string

	// SignMessage returns the 64-byte Ed25519 signature of message.
	SignMessage(ctx context.Context, message []byte) ([]byte, error)
}

// SignMessage implements [Signer]. Its error is always nil.
func (k *Key) SignMessage(_ context.Context, message []byte) ([]byte, error) {
	return ed25519.Sign(k.private(), message), nil
}

// Sign sets the four Achromat headers on req, with a fresh nonce, replacing any
// that it has. The signature is good for one request, sent within a minute of at.
//
// It covers req's host, method and target as they stand, and body, which must
// be the bytes that req will send. The service refuses a target that URL parsing
// would alter; [Transport] takes care of that, and is what most programs want.
func (k *Key) Sign(req *http.Request, body []byte, at time.Time) {
	_ = SignRequest(k, req, body, at) // A Key cannot fail.
}

// SignRequest is [Key.Sign] for any [Signer], within req's context. After an
// error req is unchanged.
func SignRequest(s Signer, req *http.Request, body []byte, at time.Time) error {
	var nonce [16]byte
	rand.Read(nonce[:])
	return signRequest(s, req, body, at, base64.RawURLEncoding.EncodeToString(nonce[:]))
}

func signRequest(s Signer, req *http.Request, body []byte, at time.Time, nonce string) error {
	host := req.Host
	if host == "" {
		host = req.URL.Host
	}
	digest := sha256.Sum256(body)
	timestamp := strconv.FormatInt(at.Unix(), 10)

	canonical := make([]byte, 0, 256)
	for _, line := range []string{"achromat-mom-v1", strings.ToLower(host), strings.ToUpper(req.Method), req.URL.RequestURI()} {
		canonical = append(append(canonical, line...), '\n')
	}
	canonical = append(hex.AppendEncode(canonical, digest[:]), "\n"+timestamp+"\n"...)
	canonical = append(canonical, nonce...)
	signed, err := signature(req.Context(), s, canonical)
	if err != nil {
		return err
	}

	values := []string{s.PublicKey(), timestamp, nonce, signed}
	for i, name := range []string{"Achromat-Agent-Key", "Achromat-Timestamp", NonceHeader, "Achromat-Signature"} {
		req.Header[name] = values[i : i+1 : i+1]
	}
	return nil
}

// ProvePossession returns the proof_signature that registers the key against a
// challenge from the service.
func (k *Key) ProvePossession(challenge string) string {
	proof, _ := ProvePossession(context.Background(), k, challenge) // A Key cannot fail.
	return proof
}

// ProvePossession is [Key.ProvePossession] for any [Signer].
func ProvePossession(ctx context.Context, s Signer, challenge string) (string, error) {
	return signature(ctx, s, []byte("achromat-register-v1\n"+challenge+"\n"+s.PublicKey()))
}

func signature(ctx context.Context, s Signer, message []byte) (string, error) {
	raw, err := s.SignMessage(ctx, message)
	return string(base64.RawURLEncoding.AppendEncode(make([]byte, 0, 86), raw)), err
}
