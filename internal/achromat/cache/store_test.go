package cache_test

import (
	"encoding/hex"
	"slices"
	"testing"
	"time"

	"sidesign/internal/achromat/cache"
	"sidesign/internal/achromat/quota/fleettest"
	"sidesign/internal/service"
	"sidesign/signer"
)

func TestATamperedEntryIsAMiss(t *testing.T) {
	t.Parallel()
	r := fleettest.OnValkey(t, fleettest.Settings{TTL: time.Minute}, 1)
	ctx, server, identity := t.Context(), r.Inspect(), r.Identity.Load()
	key, _ := cacheKey(identity.PublicKey(), []byte(fleettest.Task(0)))
	name, now, later, planted := cache.EntryName(key), r.Now(), r.Now().Add(time.Minute), paddedHit(1)
	genuine := cache.Seal(identity, key, now, later, planted)
	flipped := func(i int) []byte {
		sealed := slices.Clone(genuine)
		sealed[i] ^= 1
		return sealed
	}
	ask := func() fleettest.Outcome {
		return r.AddReplica(r.Valkey.URL).Send(ctx, "", service.Recall, fleettest.Task(0))
	}

	server.Set(ctx, name, genuine, 0)
	fleettest.WantReused(t, ask(), planted, "0")

	for fault, sealed := range map[string][]byte{
		"another body":   flipped(len(genuine) - 3),
		"another age":    flipped(39),
		"another expiry": flipped(47),
		"another task's": cache.Seal(identity, cache.Digest{1}, now, later, planted),
		"another key's":  cache.Seal(signer.GenerateKey(), key, now, later, planted),
		"expired":        cache.Seal(identity, key, now, now, planted),
		"past our TTL":   cache.Seal(identity, key, now.Add(-time.Minute), later, planted),
		"cut":            genuine[:40],
		"unsealed":       []byte(planted),
	} {
		server.Set(ctx, name, sealed, 0)
		if got := ask(); got.Body != fleettest.Hit { // It may be from the cache, if the last replica saved it late.
			t.Errorf("%s: got %v", fault, got)
		}
	}

	server.Del(ctx, name)
	server.LPush(ctx, name, genuine)
	ask()
	fleettest.WantReused(t, ask(), fleettest.Hit, "0")
}

// The released build computed the name and the seal.
func TestAnEntryIsStoredAsAReleasedReplicaStoresIt(t *testing.T) {
	t.Parallel()
	const (
		wantName = "sidesign:recall:68ac4d8e1481fd3726a9fe77db41a649f235ee2dd3e45cdbd0d4a58561862b7a"
		wantSeal = "f04de7887ec756a00bf5f926a5187124ddc14b4e77729485b9f4e08e08e1d0d8000001b8dd6209c0000001b8dd62f420"
	)
	identity, now := fleettest.FixedKey(t), time.Date(2030, 1, 1, 12, 10, 0, 0, time.UTC)
	key, _ := cacheKey(identity.PublicKey(), []byte(recallBody("Pay the  café bill", `{"a":1,"b":[{"c":2}]}`)))
	if got := cache.EntryName(key); got != wantName {
		t.Errorf("the name is %s, want %s", got, wantName)
	}
	sealed := cache.Seal(identity, key, now, now.Add(time.Minute), fleettest.Hit)
	if got := hex.EncodeToString(sealed); got != wantSeal+hex.EncodeToString([]byte(fleettest.Hit)) {
		t.Errorf("the sealed entry is %s", got)
	}
}
