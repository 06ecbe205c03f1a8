// Package signer signs HTTP requests for Achromat Machine Operational Memory.
//
// An agent's identity is an Ed25519 [Key]. Make one with [GenerateKey] and keep
// it with [Key.MarshalPEM], or read one with [ParseKey]. Once the key is
// registered (see package pow and [Key.ProvePossession]), give an [http.Client]
// a [Transport], and every request that it sends is signed.
package signer

import (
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

// Sign sets the four Achromat headers on req, with a fresh nonce, replacing any
// that it has. The signature is good for one request, sent within a minute of at.
//
// It covers req's host, method and target as they stand, and body, which must
// be the bytes that req will send. The service refuses a target that URL parsing
// would alter; [Transport] takes care of that, and is what most programs want.
func (k *Key) Sign(req *http.Request, body []byte, at time.Time) {
	var nonce [16]byte
	rand.Read(nonce[:])
	k.sign(req, body, at, base64.RawURLEncoding.EncodeToString(nonce[:]))
}

func (k *Key) sign(req *http.Request, body []byte, at time.Time, nonce string) {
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

	values := []string{k.public, timestamp, nonce, k.signature(canonical)}
	for i, name := range []string{"Achromat-Agent-Key", "Achromat-Timestamp", "Achromat-Nonce", "Achromat-Signature"} {
		req.Header[name] = values[i : i+1 : i+1]
	}
}

// ProvePossession returns the proof_signature that registers the key against a
// challenge from the service.
func (k *Key) ProvePossession(challenge string) string {
	return k.signature([]byte("achromat-register-v1\n" + challenge + "\n" + k.public))
}

func (k *Key) signature(message []byte) string {
	return string(base64.RawURLEncoding.AppendEncode(make([]byte, 0, 86), ed25519.Sign(k.private(), message)))
}
