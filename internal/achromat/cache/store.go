package cache

import (
	"context"
	"encoding/hex"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"sidesign/internal/chain"
	"sidesign/internal/fleet/valkey"
)

// clockMargin is how far in the future a record may have been stored. Replicas
// agree on the service's clock much better than that.
const clockMargin = time.Minute

// These are the names in the store. Replicas of different releases run side by
// side, so they must not change.
func entryName(key digest) string    { return "sidesign:recall:" + hex.EncodeToString(key[:]) }
func missName(key digest) string     { return "sidesign:miss:" + hex.EncodeToString(key[:]) }
func pairingName(task digest) string { return "sidesign:paired:" + hex.EncodeToString(task[:]) }

// load returns the fresh entry that a replica saved for l, or nil. It also brings
// l's pairing up to date.
func (s *Step) load(l *lookup) *entry {
	if !s.opts.Store.Usable(&l.req.SideWait) {
		return nil
	}
	names := []string{entryName(l.key)}
	if s.opts.MissTTL > 0 {
		names = append(names, missName(l.key), pairingName(l.task))
	}
	values, ok := s.read(l.req, names)
	if !ok {
		return nil
	}
	if hit := s.open(l, l.key, values[0], s.opts.TTL); hit != nil || s.opts.MissTTL == 0 {
		return hit
	}

	at, _ := strconv.ParseInt(string(values[2]), 10, 64) // Anything else stands for no pairing.
	switch age := s.opts.Identity.Now().Sub(time.UnixMilli(at)); {
	case at > l.pairing.at:
		l.pairing = s.notePairing(l.task, at, age)
	case at < l.pairing.at:
		s.savePairing(l.req, l.task, l.pairing.at) // The store was down at the time, or has lost it.
	}
	miss := s.open(l, l.missKey(), values[1], s.opts.MissTTL)
	if miss != nil {
		miss.miss = true
	}
	return miss
}

// read gets the named values in one round trip. One that is missing or is not a string is empty.
func (s *Step) read(req *chain.Request, names []string) ([][]byte, bool) {
	values := make([][]byte, len(names))
	return values, s.opts.Store.Try(&req.SideWait, func(ctx context.Context, server redis.Cmdable) error {
		pipe := server.Pipeline()
		replies := make([]*redis.StringCmd, len(names))
		for i, name := range names {
			replies[i] = pipe.GetRange(ctx, name, 0, maxSealedBytes-1) // Unlike GET, this bounds a planted value.
		}
		if _, err := pipe.Exec(ctx); err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return err
		}
		for i, reply := range replies {
			values[i] = []byte(reply.Val())
		}
		return nil
	})
}

// open returns the entry in a sealed record if it is genuine and fresh, or nil. It
// applies this replica's TTL too, which may be shorter than that of the one that stored it.
func (s *Step) open(l *lookup, key digest, sealed []byte, ttl time.Duration) *entry {
	r, ok := unseal(l.signer, key, sealed)
	age := s.opts.Identity.Now().Sub(r.stored)
	if !ok || age < -clockMargin {
		return nil
	}
	e := &entry{
		key: key, born: s.opts.Monotonic().Add(-max(age, 0)), lifetime: min(r.expires.Sub(r.stored), ttl), content: r.content,
	}
	if !s.fresh(e) {
		return nil
	}
	return e
}

// save stores a new entry for the other replicas. If the key cannot sign, they go without.
func (s *Step) save(l lookup, e *entry) {
	name, now := entryName(l.key), s.opts.Identity.Now()
	if e.miss {
		name = missName(l.key)
	}
	s.opts.Store.Prepare(&l.req.SideWait, func(ctx context.Context) (valkey.Operation, error) {
		sealed, err := seal(ctx, l.signer, e.key, record{stored: now, expires: now.Add(e.lifetime), content: e.content})
		return func(ctx context.Context, server redis.Cmdable) error {
			return server.Set(ctx, name, sealed, e.lifetime).Err()
		}, err
	})
}

// savePairing tells the other replicas of a pairing. It needs no seal, since a
// forged one only costs a recall.
func (s *Step) savePairing(req *chain.Request, task digest, at int64) {
	s.opts.Store.Try(&req.SideWait, func(ctx context.Context, server redis.Cmdable) error {
		return server.Set(ctx, pairingName(task), at, s.pairingLifetime()).Err()
	})
}
