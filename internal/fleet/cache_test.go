package fleet

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"sidesign/internal/upstream"
	"sidesign/signer"
)

func cached() settings { return settings{clients: []string{"a", "b"}, limit: 4, ttl: time.Minute} }

func gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func paddedHit(padding int) string {
	return `{"match":true,"lesson":"` + strings.Repeat("x", padding) + `"}`
}

func wantReused(t *testing.T, got outcome, body, age string) {
	t.Helper()
	if got.status != http.StatusOK || got.source() != "cache" || got.body != body || got.header.Get("Age") != age {
		t.Errorf("got %v, want %s from the cache at age %s", got, body, age)
	}
}

func TestAHitIsReusedForTheTTL(t *testing.T) {
	onBothStores(t, cached(), func(t *testing.T, r *rig) {
		if got := r.recall("a"); got.body != hitReply || got.source() != "" || got.header.Get("Age") != "" {
			t.Errorf("the first reply is %v", got)
		}
		r.advance(59 * time.Second)
		for range 3 {
			wantReused(t, r.recall("b"), hitReply, "59")
		}
		r.wantCalls(1)
		r.wantSpent(1)

		r.advance(time.Second)
		r.reply(http.StatusOK, missReply)
		for range 3 {
			if got := r.recall("b"); got.source() == "cache" {
				t.Errorf("after the TTL: %v", got)
			}
		}
	})
}

func TestTheCacheIsOffWithoutATTL(t *testing.T) {
	r := inMemory(t, settings{})
	r.recall("")
	r.recall("")
	r.wantCalls(2)
	if got := r.next().Status(t.Context()).Cache; got != nil {
		t.Errorf("the status has a cache: %+v", got)
	}
}

func TestOnlyARecallsHitIsStored(t *testing.T) {
	onBothStores(t, settings{ttl: time.Minute}, func(t *testing.T, r *rig) {
		for i, c := range []struct {
			name   string
			route  route
			status int
			body   string
		}{
			{"a miss", recall, 200, missReply},
			{"a spent budget", recall, 200, exhaustedReply},
			{"a page", recall, 200, "<html>"},
			{"an error", recall, 500, hitReply},
			{"another success", recall, 202, hitReply},
			{"an oversized hit", recall, 200, paddedHit(maxEntryBytes)},
			{"a hit too long to hold", recall, 200, paddedHit(2 * upstream.MaxContent)},
			{"a calibration", calibrate, 200, hitReply},
		} {
			r.reply(c.status, c.body)
			for range 4 {
				if got := r.next().send(request(t.Context(), "", c.route, task(i))); got.source() != "" || got.body != c.body {
					t.Errorf("%s: got %d of %d bytes from %q", c.name, len(got.body), len(c.body), got.source())
				}
			}
		}
	})
}

func TestHitsOutlastASpentShareAPauseAndTheService(t *testing.T) {
	onBothStores(t, cached(), func(t *testing.T, r *rig) {
		for i := range 4 {
			if got := r.next().send(request(t.Context(), "a", recall, task(i))); got.refused() != (i == 3) {
				t.Fatalf("task %d: %v", i, got)
			}
		}
		wantReused(t, r.recall("a"), hitReply, "0")

		r.reply(http.StatusTooManyRequests, `{}`, "Retry-After", "600")
		r.next().send(request(t.Context(), "b", recall, task(3)))
		r.service.Close()
		for range 3 {
			wantReused(t, r.recall("b"), hitReply, "0")
		}
	})
}

func TestACompressedHitIsReusedPlain(t *testing.T) {
	onBothStores(t, cached(), func(t *testing.T, r *rig) {
		r.reply(http.StatusOK, gzipped(hitReply), "Content-Encoding", "gzip")
		if got := r.recall("a"); got.body != gzipped(hitReply) {
			t.Errorf("the first reply was changed: %v", got)
		}
		got := r.recall("a")
		wantReused(t, got, hitReply, "0")
		if coding := got.header.Get("Content-Encoding"); coding != "" {
			t.Errorf("the reused reply claims to be %s", coding)
		}
	})
}

func TestABypassNeitherReadsNorWritesTheCache(t *testing.T) {
	for name, change := range map[string]func(*http.Request){
		"no-cache":      func(req *http.Request) { req.Header.Set("Cache-Control", "no-cache") },
		"among others":  func(req *http.Request) { req.Header["Cache-Control"] = []string{"private", "max-age=0 , No-Cache"} },
		"no-store":      func(req *http.Request) { req.Header.Set("Cache-Control", "no-store") },
		"a query":       func(req *http.Request) { req.URL.RawQuery = "v=2" },
		"another field": func(req *http.Request) { *req = *request(req.Context(), "", recall, `{"x":1,`+task(0)[1:]) },
	} {
		t.Run(name, func(t *testing.T) {
			r := inMemory(t, settings{ttl: time.Minute})
			for range 2 {
				req := request(t.Context(), "", recall, task(0))
				change(req)
				r.next().send(req)
				r.recall("")
			}
			r.wantCalls(3)
			r.wantSpent(3)
		})
	}
}

func TestANewKeyDoesNotSeeTheOldKeysLessons(t *testing.T) {
	onBothStores(t, cached(), func(t *testing.T, r *rig) {
		r.recall("a")
		r.identity.Store(signer.GenerateKey())
		if got := r.recall("a"); got.source() == "cache" {
			t.Errorf("got %v", got)
		}
	})
}

func TestAHitThatArrivesAcrossAKeyChangeIsNotStored(t *testing.T) {
	r := inMemory(t, cached())
	release := r.hold()
	done := r.next().start(request(t.Context(), "a", recall, task(0)))
	r.awaitCalls(1)
	first := r.identity.Swap(signer.GenerateKey())
	release()
	<-done
	r.identity.Store(first)
	r.recall("a")
	r.wantCalls(2)
}

func TestAFullCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	const size = 100 << 10
	r := inMemory(t, settings{ttl: time.Minute})
	r.reply(http.StatusOK, paddedHit(size))
	source := func(n int) string { return r.next().send(request(t.Context(), "", recall, task(n))).source() }
	source(0)
	for i := range maxCacheBytes/size + 1 {
		source(i + 1)
		if source(0) != "cache" {
			t.Fatalf("an entry in constant use was dropped for entry %d", i+1)
		}
	}
	if source(1) == "cache" {
		t.Error("more than the bound is kept")
	}
}
