package fleettest

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"testing"

	"sidesign/signer"
)

// FixedKey returns the key that the released build had when it wrote the values
// which the tests of stored formats hold.
func FixedKey(t *testing.T) *signer.Key {
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	key, err := signer.ParseKey(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil)
	if err != nil {
		t.Fatal(err)
	}
	return key
}
