package issuer

import (
	"context"
	"crypto"
	"crypto/sha256"
	"errors"
	"reflect"
	"time"

	"sidesign/internal/chain"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	lru "github.com/hashicorp/golang-lru/v2"
)

// maxRemembered bounds the tokens that a keySet remembers, at some 200 bytes each.
const maxRemembered = 16384

var errUnknownKey = errors.New("unknown key")

// A keySet is an issuer's keys at one time, and the tokens that they have
// verified. Those are forgotten with it, so none outlives a withdrawn key.
type keySet struct {
	issuer string
	keys   []jose.JSONWebKey

	verified *lru.Cache[tokenHash, identity] // nil before the first keys
}

type tokenHash = [sha256.Size]byte

// An identity is what counts of a token once it is verified.
type identity struct {
	chain.Workload
	expiry time.Time
}

// newKeySet passes over the keys that it cannot use, so that a new kind of key
// does not stop the others.
func newKeySet(found *published) *keySet {
	set := &keySet{issuer: found.Name}
	set.verified, _ = lru.New[tokenHash, identity](maxRemembered) // It fails only for a size below one.
	for _, text := range found.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && (key.Use == "" || key.Use == "sig") {
			set.keys = append(set.keys, jose.JSONWebKey{KeyID: key.KeyID, Key: key.Key})
		}
	}
	return set
}

func (s *keySet) equal(other *keySet) bool {
	return s.issuer == other.issuer && reflect.DeepEqual(s.keys, other.keys)
}

// verify checks a token's signature, issuer, audience and times.
func (s *keySet) verify(ctx context.Context, t *token, audience string) error {
	var candidates []crypto.PublicKey
	for _, key := range s.keys {
		if t.keyID == "" || t.keyID == key.KeyID {
			candidates = append(candidates, key.Key)
		}
	}
	if len(candidates) == 0 {
		return errUnknownKey
	}
	config := &oidc.Config{ClientID: audience, SupportedSigningAlgs: []string{t.algorithm}}
	_, err := oidc.NewVerifier(s.issuer, &oidc.StaticKeySet{PublicKeys: candidates}, config).Verify(ctx, t.text)
	return err
}

func (s *keySet) recall(hash tokenHash) (identity, bool) {
	if s.verified == nil {
		return identity{}, false
	}
	id, ok := s.verified.Get(hash)
	return id, ok && time.Now().Before(id.expiry)
}
