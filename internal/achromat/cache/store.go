package cache

import (
	"context"
	"encoding/hex"

	"github.com/redis/go-redis/v9"
)

// entryName is an entry's key in the store. Replicas of different releases run
// side by side, so it must not change.
func entryName(key digest) string { return "sidesign:recall:" + hex.EncodeToString(key[:]) }

// load returns the entry that a replica saved for l, or nil.
func (s *Step) load(l lookup) *entry {
	secret, ok := l.signer.(secretKey)
	if !ok {
		return nil
	}
	var sealed []byte
	s.opts.Store.Try(l.req, func(ctx context.Context, server redis.Cmdable) (err error) {
		// Unlike GET, this bounds how much of a planted value is read.
		sealed, err = server.GetRange(ctx, entryName(l.key), 0, maxSealedBytes-1).Bytes()
		if redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil
		}
		return err
	})
	return unseal(secret, l.key, sealed)
}

// save stores e for the other replicas.
func (s *Step) save(l lookup, e *entry) {
	if secret, ok := l.signer.(secretKey); ok {
		s.opts.Store.Try(l.req, func(ctx context.Context, server redis.Cmdable) error {
			return server.Set(ctx, entryName(e.key), seal(secret, e), s.opts.TTL).Err()
		})
	}
}
