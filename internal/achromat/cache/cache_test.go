package cache_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/cache"
	"sidesign/internal/achromat/quota/fleettest"
	"sidesign/internal/chain"
	"sidesign/signer"
)

func cached() fleettest.Settings {
	return fleettest.Settings{Clients: []string{"a", "b"}, Limit: 4, TTL: time.Minute}
}

func paddedHit(padding int) string {
	return `{"match":true,"lesson":"` + strings.Repeat("x", padding) + `"}`
}

func TestAHitIsReusedForTheTTL(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, cached(), func(t *testing.T, r *fleettest.Rig) {
		if got := r.Recall("a"); got.Body != fleettest.Hit || got.Source() != "" || got.Header.Get("Age") != "" {
			t.Errorf("the first reply is %v", got)
		}
		r.Advance(59 * time.Second)
		for range 3 {
			fleettest.WantReused(t, r.Recall("b"), fleettest.Hit, "59")
		}
		r.WantCalls(1)
		r.WantSpent(1)

		r.Advance(time.Second)
		r.Reply(http.StatusOK, fleettest.Miss)
		for range 3 {
			if got := r.Recall("b"); got.Source() == "cache" {
				t.Errorf("after the TTL: %v", got)
			}
		}
	})
}

func TestOnlyARecallsHitIsStored(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, fleettest.Settings{TTL: time.Minute}, func(t *testing.T, r *fleettest.Rig) {
		for i, c := range []struct {
			name   string
			route  chain.Kind
			status int
			body   string
		}{
			{"a miss", achromat.Recall, 200, fleettest.Miss},
			{"a spent budget", achromat.Recall, 200, fleettest.Exhausted},
			{"a page", achromat.Recall, 200, "<html>"},
			{"an error", achromat.Recall, 500, fleettest.Hit},
			{"another success", achromat.Recall, 202, fleettest.Hit},
			{"an oversized hit", achromat.Recall, 200, paddedHit(cache.MaxEntryBytes)},
			{"a hit too long to hold", achromat.Recall, 200, paddedHit(2 * chain.MaxContent)},
			{"a calibration", achromat.Calibrate, 200, fleettest.Hit},
		} {
			r.Reply(c.status, c.body)
			for range 4 {
				if got := r.Next().Send(t.Context(), "", c.route, fleettest.Task(i)); got.Source() != "" || got.Body != c.body {
					t.Errorf("%s: got %d of %d bytes from %q", c.name, len(got.Body), len(c.body), got.Source())
				}
			}
		}
	})
}

func TestHitsOutlastASpentShareAPauseAndTheService(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, cached(), func(t *testing.T, r *fleettest.Rig) {
		for i := range 4 {
			if got := r.Next().Send(t.Context(), "a", achromat.Recall, fleettest.Task(i)); got.Refused() != (i == 3) {
				t.Fatalf("task %d: %v", i, got)
			}
		}
		fleettest.WantReused(t, r.Recall("a"), fleettest.Hit, "0")

		r.Reply(http.StatusTooManyRequests, `{}`, "Retry-After", "600")
		r.Next().Send(t.Context(), "b", achromat.Recall, fleettest.Task(3))
		r.Service.Close()
		for range 3 {
			fleettest.WantReused(t, r.Recall("b"), fleettest.Hit, "0")
		}
	})
}

func TestACompressedHitIsReusedPlain(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, cached(), func(t *testing.T, r *fleettest.Rig) {
		r.Reply(http.StatusOK, fleettest.Gzipped(fleettest.Hit), "Content-Encoding", "gzip")
		if got := r.Recall("a"); got.Body != fleettest.Gzipped(fleettest.Hit) {
			t.Errorf("the first reply was changed: %v", got)
		}
		got := r.Recall("a")
		fleettest.WantReused(t, got, fleettest.Hit, "0")
		if coding := got.Header.Get("Content-Encoding"); coding != "" {
			t.Errorf("the reused reply claims to be %s", coding)
		}
	})
}

func TestABypassNeitherReadsNorWritesTheCache(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*chain.Request){
		"no-cache":      func(req *chain.Request) { req.Header.Set("Cache-Control", "no-cache") },
		"among others":  func(req *chain.Request) { req.Header["Cache-Control"] = []string{"private", "max-age=0 , No-Cache"} },
		"no-store":      func(req *chain.Request) { req.Header.Set("Cache-Control", "no-store") },
		"a query":       func(req *chain.Request) { req.URL.RawQuery = "v=2" },
		"another field": func(req *chain.Request) { req.SetBody(append([]byte(`{"x":1,`), req.Body[1:]...)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := fleettest.InMemory(t, fleettest.Settings{TTL: time.Minute})
			for range 2 {
				req := r.Request("", achromat.Recall, fleettest.Task(0))
				change(req)
				r.Next().Do(t.Context(), req)
				r.Recall("")
			}
			r.WantCalls(3)
			r.WantSpent(3)
		})
	}
}

func TestANewKeyDoesNotSeeTheOldKeysLessons(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, cached(), func(t *testing.T, r *fleettest.Rig) {
		r.Recall("a")
		r.Identity.Store(signer.GenerateKey())
		if got := r.Recall("a"); got.Source() == "cache" {
			t.Errorf("got %v", got)
		}
	})
}

// A stepFunc is a step that calls a function, and then passes the request on.
type stepFunc func()

func (f stepFunc) Handle(ctx context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	f()
	return next.Handle(ctx, req)
}

func TestAHitThatAnotherKeySignedForIsNotStored(t *testing.T) {
	t.Parallel()
	r := fleettest.New(t, cached())
	first := r.Identity.Load()
	r.Settings.BeforeQuota = stepFunc(sync.OnceFunc(func() { r.Identity.Store(signer.GenerateKey()) }))
	r.AddReplica("")
	r.Recall("a")
	r.Identity.Store(first)
	r.Recall("a")
	r.WantCalls(2)
}

func TestAHitThatArrivesAfterAKeyChangeIsOnlyForTheKeyThatSigned(t *testing.T) {
	t.Parallel()
	r := fleettest.InMemory(t, cached())
	release := r.Hold()
	done := r.Next().Start(t.Context(), "a", achromat.Recall, fleettest.Task(0))
	r.AwaitCalls(1)
	first := r.Identity.Swap(signer.GenerateKey())
	release()
	<-done
	r.Recall("a")
	r.Identity.Store(first)
	fleettest.WantReused(t, r.Recall("a"), fleettest.Hit, "0")
	r.WantCalls(2)
}

func TestAFullCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	t.Parallel()
	const size = 100 << 10
	r := fleettest.InMemory(t, fleettest.Settings{TTL: time.Minute})
	r.Reply(http.StatusOK, paddedHit(size))
	source := func(n int) string { return r.Next().Send(t.Context(), "", achromat.Recall, fleettest.Task(n)).Source() }
	source(0)
	for i := range cache.MaxCacheBytes/size + 1 {
		source(i + 1)
		if source(0) != "cache" {
			t.Fatalf("an entry in constant use was dropped for entry %d", i+1)
		}
	}
	if source(1) == "cache" {
		t.Error("more than the bound is kept")
	}
}
