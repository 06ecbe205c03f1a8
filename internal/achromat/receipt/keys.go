package receipt

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// productionKey is the evaluator's, as Achromat's source and the evaluator's SDK both pin it.
const productionKey = "ramen_pk_v1=f224cbf65246627d9a9469f5c8c595008a8b2264e90036fd0aa68b862b13bada"

// Keys are the evaluators' keys that are trusted, by key id.
type Keys map[string]ed25519.PublicKey

// ParseKeys returns the built-in key and those of SIDESIGN_RECEIPT_KEYS, each
// given as KID=KEY. An error quotes no entry, which could be a private key.
func ParseKeys(setting []string) (Keys, error) {
	keys := Keys{}
	for n, entry := range append([]string{productionKey}, setting...) {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		id, text, _ := strings.Cut(entry, "=")
		id, key := strings.TrimSpace(id), parsePublicKey(strings.TrimSpace(text))
		if id == "" || key == nil {
			return nil, errors.New("must look like KID=KEY,KID=KEY, where KEY is an Ed25519 public key as 64 hex digits or as base64 SPKI")
		}
		if known, ok := keys[id]; ok && !known.Equal(key) {
			return nil, fmt.Errorf("entry %d gives a second key for an id that is built in or listed before; remove it", n)
		}
		keys[id] = key
	}
	return keys, nil
}

// parsePublicKey reads a key in hex, or in base64 SPKI as the evaluator publishes it. It returns nil for anything else.
func parsePublicKey(text string) ed25519.PublicKey {
	if raw, err := hex.DecodeString(text); err == nil && len(raw) == ed25519.PublicKeySize {
		return raw
	}
	der, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		return nil
	}
	parsed, _ := x509.ParsePKIXPublicKey(der) // On an error it is nil, which is no key.
	key, _ := parsed.(ed25519.PublicKey)
	return key
}
