package cache

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"time"

	"sidesign/signer"
)

// A sealed record is a signature, two times in Unix milliseconds, and the content.
// Agents act on what the cache returns, so write access to the store must not be
// enough to plant an entry, move it to another task or prolong it.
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

func seal(ctx context.Context, identity signer.Signer, key digest, r record) ([]byte, error) {
	payload := binary.BigEndian.AppendUint64(nil, uint64(r.stored.UnixMilli()))
	payload = binary.BigEndian.AppendUint64(payload, uint64(r.expires.UnixMilli()))
	payload = append(payload, r.content...)
	signature, err := identity.SignMessage(ctx, signedMessage(key, payload))
	return slices.Concat(signature, payload), err
}

// unseal reports false unless a holder of identity sealed this for key.
func unseal(identity signer.Signer, key digest, sealed []byte) (record, bool) {
	public, _ := base64.RawURLEncoding.DecodeString(identity.PublicKey())
	if len(public) != ed25519.PublicKeySize || len(sealed) < ed25519.SignatureSize+sealTimesSize {
		return record{}, false
	}
	signature, payload := sealed[:ed25519.SignatureSize], sealed[ed25519.SignatureSize:]
	if !ed25519.Verify(public, signedMessage(key, payload), signature) {
		return record{}, false
	}
	return record{
		stored:  time.UnixMilli(int64(binary.BigEndian.Uint64(payload))),
		expires: time.UnixMilli(int64(binary.BigEndian.Uint64(payload[8:]))),
		content: payload[sealTimesSize:],
	}, true
}

// signedMessage has a digest in the payload's place, since a hardware token signs only short messages.
func signedMessage(key digest, payload []byte) []byte {
	sum := sha256.Sum256(payload)
	return slices.Concat([]byte(signedPrefix), key[:], sum[:])
}
