package fleet

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"sidesign/internal/fleet/valkeytest"
	"sidesign/signer"
)

// inspect connects to the rig's server as someone who holds no key.
func (r *rig) inspect() *redis.Client {
	opts, err := redis.ParseURL(r.valkey.URL)
	if err != nil {
		r.t.Fatal(err)
	}
	client := redis.NewClient(opts)
	r.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (r *rig) wantStoreUp(want float64) {
	r.t.Helper()
	if got, ok := r.replicas[0].scrape(r.t)["sidesign_store_up"]; !ok || got != want {
		r.t.Errorf("sidesign_store_up is %v (present: %t), want %v", got, ok, want)
	}
}

func (r *rig) recalls(client string, n int) {
	r.t.Helper()
	for range n {
		if got := r.recall(client); got.status != http.StatusOK {
			r.t.Fatalf("got %v", got)
		}
	}
}

func TestAServerWithAPasswordAndTLSIsShared(t *testing.T) {
	r := newRig(t, cached())
	server := valkeytest.Start(t, valkeytest.Options{Password: "planted-password", TLS: true})
	t.Setenv("SSL_CERT_FILE", server.CAFile)
	r.addReplica(server.URL)
	r.addReplica(server.URL)
	r.awaitSharing()
	r.recall("a")
	wantReused(t, r.recall("b"), hitReply, "0")
	r.wantSpent(1)

	server.Restart()
	r.awaitSharing()
	r.wantSpent(1)
}

func TestAWrongPasswordIsReportedButNotQuoted(t *testing.T) {
	r := newRig(t, four())
	server := valkeytest.Start(t, valkeytest.Options{Password: "right"})
	r.addReplica(strings.Replace(server.URL, "right", "planted", 1))
	r.recalls("a", 1)
	r.wantStoreUp(0)
	await(t, "the warning", func() bool { return r.logs.Len() > 0 })
	if log := fmt.Sprint(r.logs.All()); !strings.Contains(log, "WRONGPASS") || strings.Contains(log, "planted") {
		t.Errorf("the log is %s", log)
	}
}

func TestAnUnusableURLIsNotQuoted(t *testing.T) {
	for _, url := range []string{"redis://:planted%zz@127.0.0.1", "redis://127.0.0.1/planted", "redis://127.0.0.1?planted=1"} {
		_, err := New(newRig(t, settings{}).options(url, prometheus.NewRegistry()))
		if err == nil || strings.Contains(err.Error(), "planted") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestAFleetWorksWhenItsStoreWasNeverThere(t *testing.T) {
	r := newRig(t, cached())
	r.addReplica("unix://" + t.TempDir() + "/none")
	r.recall("a")
	wantReused(t, r.recall("b"), hitReply, "0")
	r.wantSpent(1)
	r.wantStoreUp(0)
}

func TestAnOutageHandsOutNoFreshQuota(t *testing.T) {
	r := onValkey(t, settings{clients: []string{"a", "b"}, limit: 40}, 2)
	busy, idle := r.replicas[0], r.replicas[1]
	r.replicas = []*replica{busy}
	r.recalls("a", 25)
	await(t, "the idle replica to learn the counts unasked", func() bool {
		spent, _ := idle.current()[0].read()
		return spent["a"] == 25
	})

	r.valkey.Kill()
	r.replicas = []*replica{idle}
	if got := r.drain("a", recall); got != 5 {
		t.Errorf("got %d recalls during the outage, want the 5 that were left", got)
	}
	r.wantStoreUp(0)
}

func TestCountsSurviveAServerThatComesBackEmpty(t *testing.T) {
	r := onValkey(t, four(), 3)
	r.recalls("a", 30)
	r.wantSpent(30)
	_ = r.replicas[2].Close() // Its counts live on in the others.
	r.replicas = r.replicas[:2]

	r.valkey.Kill()
	r.recalls("a", 20)
	r.valkey.Restart()
	r.awaitSharing()
	r.addReplica(r.valkey.URL)
	r.wantSpent(50)
	r.wantStoreUp(1)
	if got := r.drain("a", recall); got != 100 {
		t.Errorf("got %d more recalls, want 100", got)
	}
	if down, up := r.logs.FilterLevelExact(zap.WarnLevel).Len(), r.logs.FilterLevelExact(zap.InfoLevel).Len(); down != 2 || up != 2 {
		t.Errorf("two replicas logged %d failures and %d recoveries, want one of each for each", down, up)
	}
}

func TestAHungServerIsWaitedForOnceAndCountsNothingTwice(t *testing.T) {
	r := onValkey(t, four(), 2)
	r.recalls("a", 2)
	resume := r.valkey.Hang()

	// What a request waited is taken off its patience, so no clock is needed here.
	waited := func(f *replica) bool {
		wait := fullPatience
		resp, err := f.recall(request(t.Context(), "a", recall, task(0)), &wait)
		if err != nil {
			t.Fatal(err)
		}
		_ = resp.Body.Close()
		return wait < fullPatience
	}
	for _, f := range r.replicas {
		waited(f) // The server runs this charge when it wakes.
		if waited(f) {
			t.Error("a second request waited for the hung server")
		}
	}
	r.wantStoreUp(0)

	resume()
	r.awaitSharing()
	r.wantSpent(6)
}

func TestARequestsStoreCallsShareOneDeadline(t *testing.T) {
	r := onValkey(t, cached(), 1)
	r.valkey.Hang()
	wait := patience(time.Nanosecond)
	resp, err := r.next().recall(request(t.Context(), "a", recall, task(0)), &wait)
	if err != nil {
		t.Fatal(err)
	}
	_ = resp.Body.Close()
	if wait > 0 || wait <= -fullPatience {
		t.Errorf("a request with no patience left waited %v", -time.Duration(wait))
	}
}

func TestAReplicaHandsOverItsCountsWhenItCloses(t *testing.T) {
	r := onValkey(t, settings{}, 1)
	r.recalls("", 3)
	if err := r.next().Close(); err != nil {
		t.Fatal(err)
	}
	r.replicas = nil
	r.addReplica(r.valkey.URL)
	r.wantSpent(3)
}

func TestATamperedEntryIsAMiss(t *testing.T) {
	r := onValkey(t, settings{ttl: time.Minute}, 1)
	ctx, server, identity := t.Context(), r.inspect(), r.identity.Load()
	key, _ := cacheKey(identity.PublicKey(), []byte(task(0)))
	name := entryName(key)
	planted := &entry{key: key, stored: r.now(), expires: r.now().Add(time.Minute), content: []byte(paddedHit(1))}
	genuine := seal(identity, planted)
	flipped := func(i int) []byte {
		sealed := slices.Clone(genuine)
		sealed[i] ^= 1
		return sealed
	}
	ask := func() outcome { return r.addReplica(r.valkey.URL).send(request(ctx, "", recall, task(0))) }

	server.Set(ctx, name, genuine, 0)
	wantReused(t, ask(), paddedHit(1), "0")

	for fault, sealed := range map[string][]byte{
		"another body":   flipped(len(genuine) - 3),
		"another age":    flipped(39),
		"another expiry": flipped(47),
		"another task's": seal(identity, &entry{key: digest{1}, stored: planted.stored, expires: planted.expires, content: planted.content}),
		"another key's":  seal(signer.GenerateKey(), planted),
		"expired":        seal(identity, &entry{key: key, stored: planted.stored, expires: r.now(), content: planted.content}),
		"past our TTL":   seal(identity, &entry{key: key, stored: r.now().Add(-time.Minute), expires: planted.expires, content: planted.content}),
		"cut":            genuine[:40],
		"unsealed":       planted.content,
	} {
		server.Set(ctx, name, sealed, 0)
		if got := ask(); got.source() != "" || got.body != hitReply {
			t.Errorf("%s: got %v", fault, got)
		}
	}

	server.Del(ctx, name)
	server.LPush(ctx, name, genuine)
	ask()
	wantReused(t, ask(), hitReply, "0")
}

func TestTheStoreHoldsNoKeyAndNothingForEver(t *testing.T) {
	r := onValkey(t, cached(), 1)
	r.recall("a")
	ctx, server, identity := t.Context(), r.inspect(), r.identity.Load()
	names := server.Keys(ctx, "*").Val()
	if len(names) != 2 {
		t.Fatalf("the store has %q, want a tally and an entry", names)
	}
	for _, name := range names {
		if ttl := server.TTL(ctx, name).Val(); ttl <= 0 || ttl > 2*time.Hour {
			t.Errorf("%s lives for %v", name, ttl)
		}
		held := fmt.Sprint(name, server.Get(ctx, name).Val(), server.HGetAll(ctx, name).Val())
		for _, secret := range []string{identity.PublicKey(), strings.Split(string(identity.MarshalPEM()), "\n")[1], "Send wire"} {
			if strings.Contains(held, secret) {
				t.Errorf("%s holds %q", name, secret)
			}
		}
	}
}
