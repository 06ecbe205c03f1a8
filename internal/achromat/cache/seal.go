package cache

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// A sealed entry is an HMAC, two times in Unix milliseconds, and the content.
// Agents act on what the cache returns, so write access to the store must not be
// enough to plant an entry, move it to another task or prolong it.
const (
	sealTimesSize  = 16
	maxSealedBytes = sha256.Size + sealTimesSize + maxEntryBytes
)

// A secretKey is a signer whose secret this process holds. With any other signer
// there is nothing to seal an entry with, so entries stay in memory.
type secretKey interface {
	MarshalPEM() []byte
}

func seal(identity secretKey, e *entry) []byte {
	payload := binary.BigEndian.AppendUint64(nil, uint64(e.stored.UnixMilli()))
	payload = binary.BigEndian.AppendUint64(payload, uint64(e.expires.UnixMilli()))
	payload = append(payload, e.content...)
	return append(entryMAC(identity, e.key, payload), payload...)
}

// unseal returns nil unless a holder of identity sealed this for key.
func unseal(identity secretKey, key digest, sealed []byte) *entry {
	if len(sealed) < sha256.Size+sealTimesSize {
		return nil
	}
	mac, payload := sealed[:sha256.Size], sealed[sha256.Size:]
	if !hmac.Equal(mac, entryMAC(identity, key, payload)) {
		return nil
	}
	return &entry{
		key:     key,
		stored:  time.UnixMilli(int64(binary.BigEndian.Uint64(payload))),
		expires: time.UnixMilli(int64(binary.BigEndian.Uint64(payload[8:]))),
		content: payload[sealTimesSize:],
	}
}

func entryMAC(identity secretKey, key digest, payload []byte) []byte {
	secret, err := hkdf.Key(sha256.New, identity.MarshalPEM(), nil, "sidesign recall cache v1", sha256.Size)
	if err != nil {
		panic(err) // Only lengths that are not used here can fail.
	}
	mac := hmac.New(sha256.New, secret)
	mac.Write(key[:])
	mac.Write(payload)
	return mac.Sum(nil)
}
