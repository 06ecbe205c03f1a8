package fleet

import (
	"context"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sidesign/internal/service"
	"sidesign/signer"
)

func four() settings { return settings{clients: []string{"a", "b", "c", "d"}} }

func TestALoopingClientLeavesTheOthersTheirParts(t *testing.T) {
	onBothStores(t, four(), func(t *testing.T, r *rig) {
		got := []int{r.drain("a", recall), r.drain("b", recall), r.drain("c", recall), r.drain("d", recall)}
		if want := []int{150, 30, 30, 30}; !reflect.DeepEqual(got, want) {
			t.Errorf("the clients got %v recalls, want %v", got, want)
		}
		if got := r.drain("a", calibrate); got != 75 {
			t.Errorf("with its recalls spent, a client got %d calibrations, want 75", got)
		}
		r.wantCalls(240 + 75)
	})
}

func TestASingleClientGetsTheWholeQuota(t *testing.T) {
	onBothStores(t, settings{clients: []string{"a"}, limit: 7}, func(t *testing.T, r *rig) {
		if got := r.drain("a", recall); got != 7 {
			t.Errorf("got %d recalls, want 7", got)
		}
	})
}

func TestConcurrentRequestsGetExactlyTheQuota(t *testing.T) {
	onBothStores(t, settings{clients: numbered(4), limit: 40}, func(t *testing.T, r *rig) {
		var running sync.WaitGroup
		for _, name := range r.settings.clients {
			for range 3 {
				running.Go(func() {
					for range 10 {
						r.recall(name)
					}
				})
			}
		}
		running.Wait()
		r.wantCalls(40)
		for _, client := range r.next().Status(t.Context()).Quotas[0].Clients {
			if client.Spent < 5 || client.Spent > 25 {
				t.Errorf("%s got %d recalls, want 5 to 25", client.Name, client.Spent)
			}
		}
	})
}

func TestASpentShareComesBackOnTheHour(t *testing.T) {
	onBothStores(t, settings{clients: []string{"a", "b"}, limit: 8}, func(t *testing.T, r *rig) {
		r.drain("a", recall)
		got := r.recall("a")
		if got.header.Get("Retry-After") != "3000" || !strings.Contains(got.body, `"RATE_LIMITED"`) {
			t.Errorf("at ten past, the refusal is %v", got)
		}
		r.advance(50*time.Minute - time.Millisecond)
		if got := r.recall("a"); !got.refused() || got.header.Get("Retry-After") != "1" {
			t.Errorf("just before the hour: %v", got)
		}
		r.advance(time.Millisecond)
		if got := r.drain("a", recall); got != 6 {
			t.Errorf("on the hour, got %d recalls, want 6", got)
		}
		r.advance(-time.Second)
		if got := r.recall("a"); !got.refused() {
			t.Errorf("a clock that stepped back gave a fresh share: %v", got)
		}
	})
}

func TestCountsBelongToAnIdentity(t *testing.T) {
	onBothStores(t, settings{clients: []string{"a"}, limit: 4}, func(t *testing.T, r *rig) {
		r.drain("a", recall)
		first := r.identity.Swap(signer.GenerateKey())
		if got := r.drain("a", recall); got != 4 {
			t.Errorf("a new key got %d recalls, want 4", got)
		}
		r.identity.Store(first)
		if got := r.drain("a", recall); got != 0 {
			t.Errorf("the old key, put back, got %d more recalls", got)
		}
	})
}

func TestWhatARemovedClientSpentStaysSpent(t *testing.T) {
	onBothStores(t, settings{clients: []string{"a", "b"}, limit: 8}, func(t *testing.T, r *rig) {
		r.drain("a", recall)
		r.clients.Store(clientsNamed(t, "b"))
		if got := r.drain("b", recall); got != 2 {
			t.Errorf("got %d recalls, want the 2 that were left", got)
		}
	})
}

func TestOnlyWhatTheServiceCountsIsCharged(t *testing.T) {
	onBothStores(t, four(), func(t *testing.T, r *rig) {
		for _, status := range []int{401, 403, 413, 429} {
			r.reply(status, `{}`)
			r.recall("a")
		}
		r.wantSpent(0)

		for _, status := range []int{200, 400, 500, 503} {
			r.reply(status, `{}`)
			r.recall("a")
		}
		r.serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		r.recall("a")
		r.wantSpent(5)

		r.service.Close()
		if got := r.recall("a"); !strings.Contains(got.body, "SIDESIGN_UPSTREAM_UNREACHABLE") {
			t.Fatalf("with the service down: %v", got)
		}
		r.wantSpent(5)
	})
}

func TestARefundGoesToTheHourAndKeyThatWereCharged(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"hour": func(r *rig) { r.advance(time.Hour) },
		"key":  func(r *rig) { r.identity.Store(signer.GenerateKey()) },
	} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, four(), func(t *testing.T, r *rig) {
				key := r.identity.Load()
				r.reply(http.StatusUnauthorized, `{}`)
				release := r.hold()
				late := r.next().start(request(t.Context(), "a", recall, task(0)))
				r.awaitCalls(1)
				r.wantSpent(1)

				change(r)
				r.reply(http.StatusOK, hitReply)
				r.recall("a")
				release()
				<-late
				r.wantSpent(1)

				r.elapsed.Store(0)
				r.identity.Store(key)
				r.wantSpent(0)
			})
		})
	}
}

func TestTheServiceHasTheLastWord(t *testing.T) {
	for code, status := range map[string]int{"RATE_LIMITED": 429, "UPSTREAM_CAPACITY": 503} {
		t.Run(code, func(t *testing.T) {
			onBothStores(t, four(), func(t *testing.T, r *rig) {
				send := func(client string) outcome { return r.next().send(request(t.Context(), client, calibrate, task(0))) }
				body := `{"code":"` + code + `"}`
				r.reply(status, body, "Retry-After", "3600")
				if got := send("a"); got.status != status || got.body != body {
					t.Errorf("the service's refusal became %v", got)
				}
				r.reply(http.StatusOK, hitReply)
				for range 3 {
					if got := send("b"); !got.refused() || got.header.Get("Retry-After") != "3600" {
						t.Errorf("during the pause: %v", got)
					}
				}
				if got := r.recall("b"); got.status != http.StatusOK {
					t.Errorf("on the other route: %v", got)
				}

				r.advance(time.Hour - time.Second)
				if got := send("b"); !got.refused() {
					t.Errorf("in the next hour, but before Retry-After has passed: %v", got)
				}
				if got := r.next().Status(t.Context()).Quotas[1].PausedForSeconds; got != 1 {
					t.Errorf("the status shows a pause of %d s, want 1", got)
				}
				r.advance(time.Second)
				if got := send("b"); got.status != http.StatusOK {
					t.Errorf("after the pause: %v", got)
				}
				r.wantCalls(3)
			})
		})
	}
}

func TestAnotherKindOf503PausesNothing(t *testing.T) {
	r := inMemory(t, four())
	r.reply(http.StatusServiceUnavailable, `{"code":"SEARCH_UNAVAILABLE"}`, "Retry-After", "60")
	r.recall("a")
	r.recall("a")
	r.wantCalls(2)
}

func TestWithoutClientsRequestsAreCountedAndNeverRefused(t *testing.T) {
	onBothStores(t, settings{limit: 2}, func(t *testing.T, r *rig) {
		r.reply(http.StatusTooManyRequests, `{}`, "Retry-After", "60")
		r.recall("")
		r.reply(http.StatusOK, hitReply)
		for range 5 {
			r.recall("")
		}
		r.wantCalls(6)
		await(t, "the counts to meet", func() bool { return r.next().Status(t.Context()).Quotas[0].Spent == 5 })
	})
}

func TestOtherRoutesCostNothing(t *testing.T) {
	r := inMemory(t, settings{clients: []string{"a"}, limit: 2, ttl: time.Minute})
	for range 3 {
		get := request(t.Context(), "a", recall, task(0))
		get.Method = http.MethodGet
		r.next().send(get)
		r.next().send(request(t.Context(), "a", "search", task(0)))
	}
	r.wantCalls(6)
	r.wantSpent(0)
}

func TestBudgetExhaustedRepliesAreCounted(t *testing.T) {
	for name, ttl := range map[string]time.Duration{"cache off": 0, "cache on": time.Minute} {
		t.Run(name, func(t *testing.T) {
			r := inMemory(t, settings{ttl: ttl})
			for _, body := range []string{exhaustedReply, missReply, `{"budget_exhausted":false}`, `{"lesson":{"budget_exhausted":true}}`} {
				r.reply(http.StatusOK, body)
				r.recall("")
			}
			r.reply(http.StatusOK, gzipped(exhaustedReply), "Content-Encoding", "gzip")
			r.recall("")
			if got := r.next().Status(t.Context()).BudgetExhausted; got != 2 {
				t.Errorf("counted %d, want 2", got)
			}
		})
	}
}

func TestStatusAndMetricsTellTheSameStory(t *testing.T) {
	r := inMemory(t, settings{clients: []string{"b", "a"}, ttl: time.Minute})
	for range 4 {
		r.recall("b")
	}
	r.reply(http.StatusOK, exhaustedReply)
	r.next().send(request(t.Context(), "b", recall, task(1)))
	r.next().send(request(t.Context(), "a", calibrate, task(1)))

	want := Status{
		Store: "memory", Cache: &CacheStatus{Hits: 3, Misses: 2}, BudgetExhausted: 1,
		Quotas: []QuotaStatus{
			{Route: "recall", Limit: 240, Spent: 2, ResetsInSeconds: 3000, Clients: []ClientStatus{{"a", 0, 60, 180}, {"b", 2, 60, 180}}},
			{Route: "calibrate", Limit: 120, Spent: 1, ResetsInSeconds: 3000, Clients: []ClientStatus{{"a", 1, 30, 90}, {"b", 0, 30, 90}}},
		},
	}
	if got := r.next().Status(t.Context()); !reflect.DeepEqual(got, want) {
		t.Errorf("the status is\n%+v, want\n%+v", got, want)
	}

	r.clients.Store(clientsNamed(t, "b"))
	wantMetrics := map[string]float64{
		"sidesign_quota_spent route=recall":                    2,
		"sidesign_quota_spent route=calibrate":                 1,
		"sidesign_quota_limit route=recall":                    240,
		"sidesign_quota_limit route=calibrate":                 120,
		"sidesign_client_quota_spent client=b route=recall":    2,
		"sidesign_client_quota_spent client=b route=calibrate": 0,
		"sidesign_lesson_budget_exhausted_total":               1,
		"sidesign_recall_cache_lookups_total result=hit":       3,
		"sidesign_recall_cache_lookups_total result=miss":      2,
	}
	if got := r.next().scrape(t); !maps.Equal(got, wantMetrics) {
		t.Errorf("with a removed, the metrics are\n%v, want\n%v", got, wantMetrics)
	}
}

func TestPastHoursAreForgotten(t *testing.T) {
	r := inMemory(t, four())
	for range 10 {
		r.identity.Store(signer.GenerateKey())
		r.recall("a")
		r.advance(time.Hour)
	}
	if got := len(r.next().ledger.tallies); got != 2 {
		t.Errorf("%d tallies are kept, want the last two hours'", got)
	}
}

func TestAPlainSidecarsRecallAllocatesOnlyToWatchTheReply(t *testing.T) {
	key, resp := signer.GenerateKey(), service.OldReply("", nil)
	body := resp.Body
	f, err := New(Options{
		Next:     roundTripFunc(func(*http.Request) (*http.Response, error) { resp.Body = body; return resp, nil }),
		Identity: func() *signer.Key { return key },
		Now:      time.Now,
		Metrics:  prometheus.NewRegistry(),
	})
	if err != nil {
		t.Fatal(err)
	}
	req := request(context.Background(), "", recall, task(0))
	if got := testing.AllocsPerRun(100, func() { _, _ = f.RoundTrip(req) }); got > 1 {
		t.Errorf("%v allocations for each request, want 1", got)
	}
}
