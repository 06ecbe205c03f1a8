package issuer

import (
	"context"
	"crypto"
	"crypto/sha256"
	"errors"
	"maps"
	"reflect"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
)

// maxRemembered bounds the tokens that a keySet remembers, at some 200 bytes each.
const maxRemembered = 16384

var errUnknownKey = errors.New("unknown key")

// A keySet is an issuer's keys at one time, and the tokens that they have
// verified. Those are forgotten with it, so none outlives a withdrawn key.
type keySet struct {
	issuer string
	keys   []jose.JSONWebKey

	mu       sync.RWMutex
	verified map[tokenHash]identity
}

type tokenHash = [sha256.Size]byte

// An identity is what counts of a token once it is verified.
type identity struct {
	subject string
	expiry  time.Time
}

// newKeySet passes over the keys that it cannot use, so that a new kind of key
// does not stop the others.
func newKeySet(found *published) *keySet {
	set := &keySet{issuer: found.Name, verified: map[tokenHash]identity{}}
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
	s.mu.RLock()
	defer s.mu.RUnlock()
	id, ok := s.verified[hash]
	return id, ok && time.Now().Before(id.expiry)
}

func (s *keySet) remember(hash tokenHash, id identity) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other := range s.verified { // Go starts at a random one.
		if len(s.verified) < maxRemembered {
			break
		}
		delete(s.verified, other)
	}
	s.verified[hash] = id
}

func (s *keySet) forgetExpired() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(s.verified, func(_ tokenHash, id identity) bool { return !now.Before(id.expiry) })
}
