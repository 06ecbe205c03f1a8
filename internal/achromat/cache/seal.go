package cache

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"time"

	"sidesign/signer"
)

// A sealed record is a proof, two times in Unix milliseconds, and the content.
// Agents act on what the cache returns, so write access to the store must not be
// enough to plant an entry, move it to another task or prolong it.
//
// The proof is an HMAC if this process holds the key's secret, and else a signature.
const (
	sealTimesSize  = 16
	maxSealedBytes = ed25519.SignatureSize + sealTimesSize + maxEntryBytes

	// signedPrefix keeps a record's signature from passing for that of anything else.
	signedPrefix = "sidesign-cache-v2\n"
)

// A record is an entry as replicas pass it to each other. Its times are by the service's clock.
type record struct {
	stored, expires time.Time
	content         []byte
}

// A secretKey is a signer whose secret this process holds.
type secretKey interface {
	MarshalPEM() []byte
}

func seal(ctx context.Context, identity signer.Signer, key digest, r record) ([]byte, error) {
	payload := binary.BigEndian.AppendUint64(nil, uint64(r.stored.UnixMilli()))
	payload = binary.BigEndian.AppendUint64(payload, uint64(r.expires.UnixMilli()))
	payload = append(payload, r.content...)
	if secret, ok := identity.(secretKey); ok {
		return append(recordMAC(secret, key, payload), payload...), nil
	}
	signature, err := identity.SignMessage(ctx, signedMessage(key, payload))
	return slices.Concat(signature, payload), err
}

// unseal reports false unless a holder of identity sealed this for key.
func unseal(identity signer.Signer, key digest, sealed []byte) (record, bool) {
	payload := provenPayload(identity, key, sealed)
	if len(payload) < sealTimesSize {
		return record{}, false
	}
	return record{
		stored:  time.UnixMilli(int64(binary.BigEndian.Uint64(payload))),
		expires: time.UnixMilli(int64(binary.BigEndian.Uint64(payload[8:]))),
		content: payload[sealTimesSize:],
	}, true
}

// provenPayload returns what follows a valid proof of either kind, or nil.
func provenPayload(identity signer.Signer, key digest, sealed []byte) []byte {
	if secret, ok := identity.(secretKey); ok && len(sealed) > sha256.Size {
		if mac, payload := sealed[:sha256.Size], sealed[sha256.Size:]; hmac.Equal(mac, recordMAC(secret, key, payload)) {
			return payload
		}
	}
	public, err := base64.RawURLEncoding.DecodeString(identity.PublicKey())
	if err != nil || len(public) != ed25519.PublicKeySize || len(sealed) < ed25519.SignatureSize {
		return nil
	}
	signature, payload := sealed[:ed25519.SignatureSize], sealed[ed25519.SignatureSize:]
	if !ed25519.Verify(public, signedMessage(key, payload), signature) {
		return nil
	}
	return payload
}

// signedMessage has a digest in the payload's place, since a hardware token signs only short messages.
func signedMessage(key digest, payload []byte) []byte {
	sum := sha256.Sum256(payload)
	return slices.Concat([]byte(signedPrefix), key[:], sum[:])
}

func recordMAC(identity secretKey, key digest, payload []byte) []byte {
	secret, err := hkdf.Key(sha256.New, identity.MarshalPEM(), nil, "sidesign recall cache v1", sha256.Size)
	if err != nil {
		panic(err) // Only lengths that are not used here can fail.
	}
	mac := hmac.New(sha256.New, secret)
	mac.Write(key[:])
	mac.Write(payload)
	return mac.Sum(nil)
}
