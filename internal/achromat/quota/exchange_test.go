package quota_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/quota/fleettest"
	"sidesign/internal/fleet/valkey"
	"sidesign/internal/fleet/valkey/valkeytest"
)

func withCache() fleettest.Settings {
	return fleettest.Settings{Clients: []string{"a", "b"}, TTL: time.Minute}
}

func wantStoreUp(t *testing.T, r *fleettest.Rig, want float64) {
	t.Helper()
	if got, ok := r.Replicas[0].Scrape(t)["sidesign_store_up"]; !ok || got != want {
		t.Errorf("sidesign_store_up is %v (present: %t), want %v", got, ok, want)
	}
}

func TestAServerWithAPasswordAndTLSIsShared(t *testing.T) {
	r := fleettest.New(t, withCache())
	server := valkeytest.Start(t, valkeytest.Options{Password: "planted-password", TLS: true})
	t.Setenv("SSL_CERT_FILE", server.CAFile)
	r.AddReplica(server.URL)
	r.AddReplica(server.URL)
	r.AwaitSharing()
	r.Recall("a")
	fleettest.WantReused(t, r.Recall("b"), fleettest.Hit, "0")
	r.WantSpent(1)

	server.Restart()
	r.AwaitSharing()
	r.WantSpent(1)
}

func TestAWrongPasswordIsReportedButNotQuoted(t *testing.T) {
	t.Parallel()
	r := fleettest.New(t, four())
	server := valkeytest.Start(t, valkeytest.Options{Password: "right"})
	r.AddReplica(strings.Replace(server.URL, "right", "planted", 1))
	r.Recalls("a", 1)
	wantStoreUp(t, r, 0)
	fleettest.Await(t, "the warning", func() bool { return r.Logs.Len() > 0 })
	if log := fmt.Sprint(r.Logs.All()); !strings.Contains(log, "WRONGPASS") || strings.Contains(log, "planted") {
		t.Errorf("the log is %s", log)
	}
}

func TestAFleetWorksWhenItsStoreWasNeverThere(t *testing.T) {
	t.Parallel()
	r := fleettest.New(t, withCache())
	r.AddReplica("unix://" + t.TempDir() + "/none")
	r.Recall("a")
	fleettest.WantReused(t, r.Recall("b"), fleettest.Hit, "0")
	r.WantSpent(1)
	wantStoreUp(t, r, 0)
}

func TestAnOutageHandsOutNoFreshQuota(t *testing.T) {
	t.Parallel()
	r := fleettest.OnValkey(t, fleettest.Settings{Clients: []string{"a", "b"}, Limit: 40}, 2)
	busy, idle := r.Replicas[0], r.Replicas[1]
	r.Replicas = []*fleettest.Replica{busy}
	r.Recalls("a", 25)
	fleettest.Await(t, "the idle replica to learn the counts unasked", func() bool {
		return idle.Quota.KnownRecalls("a") == 25
	})

	fleettest.Await(t, "it to know of the other", func() bool { return idle.Quota.KnownReplicas() == 2 })

	r.Valkey.Kill()
	r.Replicas = []*fleettest.Replica{idle}
	if got := r.Drain("a", achromat.Recall); got != 2 {
		t.Errorf("got %d recalls during the outage, want one replica's part of the 5 that were left", got)
	}
	wantStoreUp(t, r, 0)
}

func TestCountsSurviveAServerThatComesBackEmpty(t *testing.T) {
	t.Parallel()
	r := fleettest.OnValkey(t, four(), 3)
	r.Recalls("a", 30)
	r.WantSpent(30)
	r.Replicas[2].Close() // Its counts live on in the others.
	r.Replicas = r.Replicas[:2]

	r.Valkey.Kill()
	r.Recalls("a", 20)
	r.Valkey.Restart()
	r.AwaitSharing()
	r.AddReplica(r.Valkey.URL)
	r.WantSpent(50)
	wantStoreUp(t, r, 1)
	if got := r.Drain("a", achromat.Recall); got != 100 {
		t.Errorf("got %d more recalls, want 100", got)
	}
	if down, up := r.Logs.FilterLevelExact(zap.WarnLevel).Len(), r.Logs.FilterLevelExact(zap.InfoLevel).Len(); down != 2 || up != 2 {
		t.Errorf("two replicas logged %d failures and %d recoveries, want one of each for each", down, up)
	}
}

func TestAHungServerIsSoonLeftAloneAndCountsNothingTwice(t *testing.T) {
	t.Parallel()
	r := fleettest.OnValkey(t, four(), 2)
	r.Recalls("a", 2)
	resume := r.Valkey.Hang()

	sent := 2
	waited := func(f *fleettest.Replica) bool {
		req := r.Request("a", achromat.Recall, fleettest.Task(0))
		if got := f.Do(t.Context(), req); got.Status != http.StatusOK {
			t.Fatalf("got %v", got)
		}
		sent++
		return req.SideWait > 0
	}
	for _, f := range r.Replicas {
		// One wait is enough, unless an answer from before the hang is read during it.
		// The server runs these charges when it wakes.
		for waits := 1; waited(f); waits++ {
			if waits > 3 {
				t.Fatal("requests go on waiting for the hung server")
			}
		}
	}
	wantStoreUp(t, r, 0)

	resume()
	r.AwaitSharing()
	r.WantSpent(sent)
}

func TestARequestsStoreCallsShareOneDeadline(t *testing.T) {
	t.Parallel()
	r := fleettest.OnValkey(t, withCache(), 1)
	r.Valkey.Hang()
	req := r.Request("a", achromat.Recall, fleettest.Task(0))
	if got := r.Next().Do(t.Context(), req); got.Status != http.StatusOK {
		t.Fatalf("got %v", got)
	}
	if over := req.SideWait - valkey.Allowance; over < 0 || over >= 2*valkey.Allowance {
		t.Errorf("its lookup, charge and write waited %v", req.SideWait)
	}
}

func TestAReplicaHandsOverItsCountsWhenItCloses(t *testing.T) {
	t.Parallel()
	r := fleettest.OnValkey(t, fleettest.Settings{}, 1)
	r.Recalls("", 3)
	r.Next().Close()
	r.Replicas = nil
	r.AddReplica(r.Valkey.URL)
	r.WantSpent(3)
}

func TestTheStoreHoldsNoKeyAndNothingForEver(t *testing.T) {
	t.Parallel()
	r := fleettest.OnValkey(t, withCache(), 1)
	r.Recall("a")
	ctx, server, identity := t.Context(), r.Inspect(), r.Identity.Load()
	names := server.Keys(ctx, "*").Val()
	if len(names) != 3 {
		t.Fatalf("the store has %q, want a tally, its totals and an entry", names)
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
