package cache_test

import (
	"crypto/ed25519"
	"encoding/hex"
	"testing"
	"time"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/cache"
	"sidesign/internal/achromat/quota/fleettest"
	"sidesign/internal/fleet/valkey"
	"sidesign/signer"
)

func TestATamperedEntryIsAMiss(t *testing.T) {
	t.Parallel()
	r := fleettest.OnValkey(t, fleettest.Settings{TTL: time.Minute}, 1)
	ctx, server, identity := t.Context(), r.Inspect(), r.Identity.Load()
	now, later, planted := r.Now(), r.Now().Add(time.Minute), paddedHit(1)

	// Each attempt has a task of its own, which no late save can write over. One
	// that gave up waiting for the store proves nothing, and is made again.
	tasks := 0
	askAfter := func(plant func(cache.Digest)) (got fleettest.Outcome, key cache.Digest) {
		fleettest.Await(t, "an answer from the store", func() bool {
			r.AwaitSharing()
			tasks++
			req := r.Request("", achromat.Recall, fleettest.Task(tasks))
			key, _ = cacheKey(identity.PublicKey(), req.Body)
			plant(key)
			got = r.Next().Do(ctx, req)
			return req.SideWait > 0 && req.SideWait < valkey.Allowance
		})
		return got, key
	}
	type forgery func(cache.Digest) []byte
	ask := func(forge forgery) fleettest.Outcome {
		got, _ := askAfter(func(key cache.Digest) {
			if err := server.Set(ctx, cache.EntryName(key), forge(key), 0).Err(); err != nil {
				t.Fatal(err)
			}
		})
		return got
	}
	genuine := func(key cache.Digest) []byte { return cache.Seal(identity, key, now, later, planted) }
	flipped := func(i int) forgery {
		return func(key cache.Digest) []byte {
			sealed := genuine(key)
			sealed[i] ^= 1
			return sealed
		}
	}
	fleettest.WantReused(t, ask(genuine), planted, "0")

	for fault, forge := range map[string]forgery{
		"another body":   flipped(50),
		"another age":    flipped(39),
		"another expiry": flipped(47),
		"another task's": func(cache.Digest) []byte { return genuine(cache.Digest{1}) },
		"another key's":  func(key cache.Digest) []byte { return cache.Seal(signer.GenerateKey(), key, now, later, planted) },
		"expired":        func(key cache.Digest) []byte { return cache.Seal(identity, key, now, now, planted) },
		"past our TTL":   func(key cache.Digest) []byte { return cache.Seal(identity, key, now.Add(-time.Minute), later, planted) },
		"cut":            func(key cache.Digest) []byte { return genuine(key)[:40] },
		"unsealed":       func(cache.Digest) []byte { return []byte(planted) },
	} {
		if got := ask(forge); got.Body != fleettest.Hit || got.Source() != "" {
			t.Errorf("%s: got %v, want the service's own reply", fault, got)
		}
	}

	got, key := askAfter(func(key cache.Digest) { server.LPush(ctx, cache.EntryName(key), genuine(key)) })
	saved := server.Get(ctx, cache.EntryName(key)).Val()
	if got.Source() != "" || saved != string(cache.Seal(identity, key, now, later, fleettest.Hit)) {
		t.Errorf("after a list in the entry's place, got %v and the store holds %q", got, saved)
	}
}

// The released build computed the name and the times.
func TestAnEntryIsStoredAsAReleasedReplicaStoresIt(t *testing.T) {
	t.Parallel()
	const (
		wantName  = "sidesign:recall:68ac4d8e1481fd3726a9fe77db41a649f235ee2dd3e45cdbd0d4a58561862b7a"
		wantTimes = "000001b8dd6209c0000001b8dd62f420"
	)
	identity, now := fleettest.FixedKey(t), time.Date(2030, 1, 1, 12, 10, 0, 0, time.UTC)
	key, _ := cacheKey(identity.PublicKey(), []byte(recallBody("Pay the  café bill", `{"a":1,"b":[{"c":2}]}`)))
	if got := cache.EntryName(key); got != wantName {
		t.Errorf("the name is %s, want %s", got, wantName)
	}
	sealed := cache.Seal(identity, key, now, now.Add(time.Minute), fleettest.Hit)
	if got := hex.EncodeToString(sealed[ed25519.SignatureSize:]); got != wantTimes+hex.EncodeToString([]byte(fleettest.Hit)) {
		t.Errorf("the sealed entry is %s", got)
	}
}
