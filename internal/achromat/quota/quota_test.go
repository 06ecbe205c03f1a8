package quota_test

import (
	"context"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/cache"
	"sidesign/internal/achromat/quota"
	"sidesign/internal/achromat/quota/fleettest"
	"sidesign/internal/aigent"
	"sidesign/internal/chain"
	"sidesign/signer"
)

func four() fleettest.Settings { return fleettest.Settings{Clients: []string{"a", "b", "c", "d"}} }

func TestALoopingClientLeavesTheOthersTheirParts(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, four(), func(t *testing.T, r *fleettest.Rig) {
		got := []int{r.Drain("a", achromat.Recall), r.Drain("b", achromat.Recall), r.Drain("c", achromat.Recall), r.Drain("d", achromat.Recall)}
		if want := []int{150, 30, 30, 30}; !reflect.DeepEqual(got, want) {
			t.Errorf("the clients got %v recalls, want %v", got, want)
		}
		if got := r.Drain("a", achromat.Calibrate); got != 75 {
			t.Errorf("with its recalls spent, a client got %d calibrations, want 75", got)
		}
		r.WantCalls(240 + 75)
	})
}

func TestASingleClientGetsTheWholeQuota(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, fleettest.Settings{Clients: []string{"a"}, Limit: 7}, func(t *testing.T, r *fleettest.Rig) {
		if got := r.Drain("a", achromat.Recall); got != 7 {
			t.Errorf("got %d recalls, want 7", got)
		}
	})
}

func TestConcurrentRequestsGetExactlyTheQuota(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, fleettest.Settings{Clients: fleettest.Numbered(4), Limit: 40}, func(t *testing.T, r *fleettest.Rig) {
		var running sync.WaitGroup
		for _, name := range r.Settings.Clients {
			for range 3 {
				running.Go(func() {
					for range 10 {
						r.Recall(name)
					}
				})
			}
		}
		running.Wait()
		r.WantCalls(40)
		for _, client := range r.Next().Quota.Status(t.Context()).Quotas[0].Clients {
			if client.Spent < 5 || client.Spent > 25 {
				t.Errorf("%s got %d recalls, want 5 to 25", client.Name, client.Spent)
			}
		}
	})
}

func TestASpentShareComesBackOnTheHour(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, fleettest.Settings{Clients: []string{"a", "b"}, Limit: 8}, func(t *testing.T, r *fleettest.Rig) {
		r.Drain("a", achromat.Recall)
		got := r.Recall("a")
		if got.Header.Get("Retry-After") != "3000" || !strings.Contains(got.Body, `"RATE_LIMITED"`) {
			t.Errorf("at ten past, the refusal is %v", got)
		}
		r.Advance(50*time.Minute - time.Millisecond)
		if got := r.Recall("a"); !got.Refused() || got.Header.Get("Retry-After") != "1" {
			t.Errorf("just before the hour: %v", got)
		}
		r.Advance(time.Millisecond)
		if got := r.Drain("a", achromat.Recall); got != 6 {
			t.Errorf("on the hour, got %d recalls, want 6", got)
		}
		r.Advance(-time.Second)
		if got := r.Recall("a"); !got.Refused() {
			t.Errorf("a clock that stepped back gave a fresh share: %v", got)
		}
	})
}

func TestCountsBelongToAnIdentity(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, fleettest.Settings{Clients: []string{"a"}, Limit: 4}, func(t *testing.T, r *fleettest.Rig) {
		r.Drain("a", achromat.Recall)
		first := r.Identity.Swap(signer.GenerateKey())
		if got := r.Drain("a", achromat.Recall); got != 4 {
			t.Errorf("a new key got %d recalls, want 4", got)
		}
		r.Identity.Store(first)
		if got := r.Drain("a", achromat.Recall); got != 0 {
			t.Errorf("the old key, put back, got %d more recalls", got)
		}
	})
}

func TestWhatARemovedClientSpentStaysSpent(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, fleettest.Settings{Clients: []string{"a", "b"}, Limit: 8}, func(t *testing.T, r *fleettest.Rig) {
		r.Drain("a", achromat.Recall)
		r.UseClients("b")
		if got := r.Drain("b", achromat.Recall); got != 2 {
			t.Errorf("got %d recalls, want the 2 that were left", got)
		}
	})
}

func TestOnlyWhatTheServiceCountsIsCharged(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, four(), func(t *testing.T, r *fleettest.Rig) {
		for _, status := range []int{401, 403, 413, 429} {
			r.Reply(status, `{}`)
			r.Recall("a")
		}
		r.WantSpent(0)

		for _, status := range []int{200, 400, 500, 503} {
			r.Reply(status, `{}`)
			r.Recall("a")
		}
		r.Serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		r.Recall("a")
		r.WantSpent(5)

		r.Service.URL = "http://127.0.0.1:0" // A port that was merely closed can be taken by another test.
		if got := r.Recall("a"); !strings.Contains(got.Body, "SIDESIGN_UPSTREAM_UNREACHABLE") {
			t.Fatalf("with the service down: %v", got)
		}
		r.WantSpent(5)
	})
}

func TestARefundGoesToTheHourAndKeyThatWereCharged(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*fleettest.Rig){
		"hour": func(r *fleettest.Rig) { r.Advance(time.Hour) },
		"key":  func(r *fleettest.Rig) { r.Identity.Store(signer.GenerateKey()) },
	} {
		t.Run(name, func(t *testing.T) {
			fleettest.OnBothStores(t, four(), func(t *testing.T, r *fleettest.Rig) {
				key := r.Identity.Load()
				r.Reply(http.StatusUnauthorized, `{}`)
				release := r.Hold()
				late := r.Next().Start(t.Context(), "a", achromat.Recall, fleettest.Task(0))
				r.AwaitCalls(1)
				r.WantSpent(1)

				change(r)
				r.Reply(http.StatusOK, fleettest.Hit)
				r.Recall("a")
				release()
				<-late
				r.WantSpent(1)

				r.Elapsed.Store(0)
				r.Identity.Store(key)
				r.WantSpent(0)
			})
		})
	}
}

func TestTheServiceHasTheLastWord(t *testing.T) {
	t.Parallel()
	for code, status := range map[string]int{"RATE_LIMITED": 429, "UPSTREAM_CAPACITY": 503} {
		t.Run(code, func(t *testing.T) {
			fleettest.OnBothStores(t, four(), func(t *testing.T, r *fleettest.Rig) {
				send := func(client string) fleettest.Outcome {
					return r.Next().Send(t.Context(), client, achromat.Calibrate, fleettest.Task(0))
				}
				body := `{"code":"` + code + `"}`
				r.Reply(status, body, "Retry-After", "3600")
				if got := send("a"); got.Status != status || got.Body != body {
					t.Errorf("the service's refusal became %v", got)
				}
				r.Reply(http.StatusOK, fleettest.Hit)
				for range 3 {
					if got := send("b"); !got.Refused() || got.Header.Get("Retry-After") != "3600" {
						t.Errorf("during the pause: %v", got)
					}
				}
				if got := r.Recall("b"); got.Status != http.StatusOK {
					t.Errorf("on the other route: %v", got)
				}

				r.Advance(time.Hour - time.Second)
				if got := send("b"); !got.Refused() {
					t.Errorf("in the next hour, but before Retry-After has passed: %v", got)
				}
				if got := r.Next().Quota.Status(t.Context()).Quotas[1].PausedForSeconds; got != 1 {
					t.Errorf("the status shows a pause of %d s, want 1", got)
				}
				r.Advance(time.Second)
				if got := send("b"); got.Status != http.StatusOK {
					t.Errorf("after the pause: %v", got)
				}
				r.WantCalls(3)
			})
		})
	}
}

func TestAnotherKindOf503PausesNothing(t *testing.T) {
	t.Parallel()
	r := fleettest.InMemory(t, four())
	r.Reply(http.StatusServiceUnavailable, `{"code":"SEARCH_UNAVAILABLE"}`, "Retry-After", "60")
	r.Recall("a")
	r.Recall("a")
	r.WantCalls(2)
}

func TestWithoutClientsRequestsAreCountedAndNeverRefused(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, fleettest.Settings{Limit: 2}, func(t *testing.T, r *fleettest.Rig) {
		r.Reply(http.StatusTooManyRequests, `{}`, "Retry-After", "60")
		r.Recall("")
		r.Reply(http.StatusOK, fleettest.Hit)
		for range 5 {
			r.Recall("")
		}
		r.WantCalls(6)
		fleettest.Await(t, "the counts to meet", func() bool { return r.Next().Quota.Status(t.Context()).Quotas[0].Spent == 5 })
	})
}

func TestOtherRoutesCostNothing(t *testing.T) {
	t.Parallel()
	r := fleettest.InMemory(t, fleettest.Settings{Clients: []string{"a"}, Limit: 2, TTL: time.Minute})
	for range 3 {
		r.Next().Send(t.Context(), "a", chain.Plain, fleettest.Task(0))
		r.Next().Send(t.Context(), "a", aigent.Lesson, fleettest.Task(0))
	}
	r.WantCalls(6)
	r.WantSpent(0)
}

func TestBudgetExhaustedRepliesAreCounted(t *testing.T) {
	t.Parallel()
	for name, ttl := range map[string]time.Duration{"cache off": 0, "cache on": time.Minute} {
		t.Run(name, func(t *testing.T) {
			r := fleettest.InMemory(t, fleettest.Settings{TTL: ttl})
			for _, body := range []string{fleettest.Exhausted, fleettest.Miss, `{"budget_exhausted":false}`, `{"lesson":{"budget_exhausted":true}}`} {
				r.Reply(http.StatusOK, body)
				r.Recall("")
			}
			r.Reply(http.StatusOK, fleettest.Gzipped(fleettest.Exhausted), "Content-Encoding", "gzip")
			r.Recall("")
			if got := r.Next().Quota.Status(t.Context()).BudgetExhausted; got != 2 {
				t.Errorf("counted %d, want 2", got)
			}
		})
	}
}

func TestStatusAndMetricsTellTheSameStory(t *testing.T) {
	t.Parallel()
	r := fleettest.InMemory(t, fleettest.Settings{Clients: []string{"b", "a"}, TTL: time.Minute})
	for range 4 {
		r.Recall("b")
	}
	r.Reply(http.StatusOK, fleettest.Exhausted)
	r.Next().Send(t.Context(), "b", achromat.Recall, fleettest.Task(1))
	r.Next().Send(t.Context(), "a", achromat.Calibrate, fleettest.Task(1))

	client := func(name string, spent, reserved, limit int) quota.ClientStatus {
		return quota.ClientStatus{Name: name, Spent: spent, Reserved: reserved, Limit: limit, Remaining: limit - spent}
	}
	onTheHour := r.Now().Add(50 * time.Minute)
	want := quota.Usage{
		Store: "memory", BudgetExhausted: 1, BudgetExhaustedAt: r.Now(),
		Quotas: []quota.RouteStatus{
			{
				Route: "recall", Limit: 240, Spent: 2, ResetsInSeconds: 3000, ResetsAt: onTheHour, SinceStart: true,
				Clients: []quota.ClientStatus{client("a", 0, 60, 180), client("b", 2, 60, 180)},
			},
			{
				Route: "calibrate", Limit: 120, Spent: 1, ResetsInSeconds: 3000, ResetsAt: onTheHour, SinceStart: true,
				Clients: []quota.ClientStatus{client("a", 1, 30, 90), client("b", 0, 30, 90)},
			},
		},
	}
	if got := r.Next().Quota.Status(t.Context()); !reflect.DeepEqual(got, want) {
		t.Errorf("the status is\n%+v, want\n%+v", got, want)
	}
	if got, want := r.Next().Cache.Status(), (cache.Lookups{Hits: 3, Misses: 2}); got != want {
		t.Errorf("the cache's status is %+v, want %+v", got, want)
	}

	r.UseClients("b")
	wantMetrics := map[string]float64{
		"sidesign_quota_spent route=recall":                        2,
		"sidesign_quota_spent route=calibrate":                     1,
		"sidesign_quota_limit route=recall":                        240,
		"sidesign_quota_limit route=calibrate":                     120,
		"sidesign_client_quota_spent client=b route=recall":        2,
		"sidesign_client_quota_spent client=b route=calibrate":     0,
		"sidesign_client_quota_remaining client=b route=recall":    238,
		"sidesign_client_quota_remaining client=b route=calibrate": 119,
		"sidesign_lesson_budget_exhausted_total":                   1,
		"sidesign_recall_cache_lookups_total result=hit":           3,
		"sidesign_recall_cache_lookups_total result=miss":          2,
	}
	if got := r.Next().Scrape(t); !maps.Equal(got, wantMetrics) {
		t.Errorf("with a removed, the metrics are\n%v, want\n%v", got, wantMetrics)
	}
}

func TestPastHoursAreForgotten(t *testing.T) {
	t.Parallel()
	r := fleettest.InMemory(t, four())
	for range 10 {
		r.Identity.Store(signer.GenerateKey())
		r.Recall("a")
		r.Advance(time.Hour)
	}
	if got := r.Next().Quota.Tallies(); got != 2 {
		t.Errorf("%d tallies are kept, want the last two hours'", got)
	}
}

func TestAnErrorCodeCanDecideTheCharge(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status int
		code   string
		spent  int
	}{
		{503, "SERVICE_MISCONFIGURED", 0},
		{503, "SEARCH_UNAVAILABLE", 1},
		{401, "AGENT_NONCE_REPLAYED", 1},
		{401, "AGENT_SIGNATURE_INVALID", 0},
	} {
		t.Run(c.code, func(t *testing.T) {
			fleettest.OnBothStores(t, four(), func(_ *testing.T, r *fleettest.Rig) {
				r.Reply(c.status, `{"code":"`+c.code+`"}`)
				r.Recall("a")
				r.WantSpent(c.spent)
			})
		})
	}
}

func TestAPauseHoldsBackOnlyTheKeyThatSigned(t *testing.T) {
	t.Parallel()
	r := fleettest.InMemory(t, four())
	r.Reply(http.StatusTooManyRequests, `{}`, "Retry-After", "60")
	release := r.Hold()
	late := r.Next().Start(t.Context(), "a", achromat.Recall, fleettest.Task(0))
	r.AwaitCalls(1)
	first := r.Identity.Swap(signer.GenerateKey())
	r.Reply(http.StatusOK, fleettest.Hit)
	release()
	<-late
	r.Recalls("a", 1)
	r.Identity.Store(first)
	if got := r.Recall("a"); !got.Refused() {
		t.Errorf("the key that was told to wait got %v", got)
	}
}

type fixedReply struct{ reply *chain.Reply }

func (f fixedReply) Handle(context.Context, *chain.Request) (*chain.Reply, error) {
	return f.reply, nil
}

func TestAPlainSidecarsRecallAllocatesNothing(t *testing.T) {
	r := fleettest.InMemory(t, fleettest.Settings{})
	step, req := r.Next().Quota, r.Request("", achromat.Recall, fleettest.Task(0))
	next := fixedReply{chain.OwnReply(chain.FromProxy, []byte(fleettest.Hit))}
	if got := testing.AllocsPerRun(100, func() { _, _ = step.Handle(t.Context(), req, next) }); got > 0 {
		t.Errorf("%v allocations for each request, want none", got)
	}
}
