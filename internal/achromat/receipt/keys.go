package receipt

import (
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"strings"
)

// productionKey is the evaluator's, as Achromat's source and the evaluator's SDK both pin it.
const productionKey = "ramen_pk_v1=f224cbf65246627d9a9469f5c8c595008a8b2264e90036fd0aa68b862b13bada"

// Keys are the evaluators' keys that are trusted, by key id.
type Keys map[string]ed25519.PublicKey

// ParseKeys returns the built-in key and those of SIDESIGN_RECEIPT_KEYS, each
// given as KID=HEX. An error quotes no entry, which could be a private key.
func ParseKeys(setting []string) (Keys, error) {
	keys := Keys{}
	for n, entry := range append([]string{productionKey}, setting...) {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		id, digits, _ := strings.Cut(entry, "=")
		id = strings.TrimSpace(id)
		key, err := hex.DecodeString(strings.TrimSpace(digits))
		if id == "" || err != nil || len(key) != ed25519.PublicKeySize {
			return nil, fmt.Errorf("entry %d is not KID=HEX, with a public key of 64 hex digits", n)
		}
		if known, ok := keys[id]; ok && !known.Equal(ed25519.PublicKey(key)) {
			return nil, fmt.Errorf("entry %d gives a second key for an id that is built in or listed before; remove it", n)
		}
		keys[id] = key
	}
	return keys, nil
}
