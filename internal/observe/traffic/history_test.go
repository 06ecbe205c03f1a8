package traffic

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/internal/screen"
)

func recall() *Entry {
	svc := &chain.Service{Name: "parrot", Origin: &url.URL{Host: "parrot.test"}}
	return &Entry{Start: time.Now(), Method: http.MethodPost, Service: svc, Request: &chain.Request{
		Service: svc, URL: &url.URL{Path: "/recall"}, Route: chain.Route{Name: "recall", Kind: "recall", Carries: chain.CallToLookUp, Keyed: true},
	}}
}

func answered(source chain.Source, status int, code string) *Entry {
	reply := chain.OwnReply(source, nil)
	reply.StatusCode, reply.Code = status, code
	e := recall()
	e.Answered(reply)
	return e
}

func refused(err *chain.Error) *Entry {
	e := recall()
	e.Refused(err)
	return e
}

func TestWhatACallShowsOfItsService(t *testing.T) {
	t.Parallel()
	const nothing Failure = "nothing"
	gone := refused(chain.Interrupted("POST", ""))
	gone.Status, gone.Code = StatusAgentGone, ""
	withheld := chain.Interrupted("POST", "")
	withheld.Local = true
	for outcome, c := range map[string]struct {
		entry *Entry
		want  Failure
	}{
		"answered":                          {answered(chain.FromService, 200, ""), NoFailure},
		"the service said 429 RATE_LIMITED": {answered(chain.FromService, 429, "RATE_LIMITED"), Limited},
		"the service said 502":              {answered(chain.FromService, 502, ""), ServerError},
		"the service said 403":              {answered(chain.FromService, 403, ""), Denied},
		"unreachable":                       {refused(chain.Unreachable("")), Unreachable},
		"timed out":                         {refused(chain.Timeout("POST", "")), TimedOut},
		"broke off":                         {refused(chain.Interrupted("POST", "")), BrokeOff},
		"from the cache":                    {answered(chain.FromCache, 200, ""), nothing},
		"the agent hung up":                 {gone, nothing},

		"refused by sidesign: 503 SIDESIGN_NOT_READY, no key":    {refused(chain.NotReady("no key", "wait", 0)), nothing},
		"refused by sidesign: 502 SIDESIGN_UPSTREAM_INTERRUPTED": {refused(withheld), nothing},
	} {
		r := New(new(screen.Screen), zap.NewNop(), prometheus.NewRegistry())
		r.Record(c.entry)
		got := nothing
		for _, contact := range r.Contacts("parrot") {
			got = contact.Fault
		}
		if call := r.Calls()[0]; got != c.want || call.Outcome != outcome || call.Verdict != "" {
			t.Errorf("%s: got %q, want %q, from %+v", outcome, got, c.want, call)
		}
	}
}

func TestTheLatest50CallsAreKeptNewestFirst(t *testing.T) {
	t.Parallel()
	r := New(new(screen.Screen), zap.NewNop(), prometheus.NewRegistry())
	for n := range 120 {
		calls := r.Calls()
		if len(calls) != min(n, 50) {
			t.Fatalf("%d calls after %d", len(calls), n)
		}
		for i, call := range calls {
			if call.Status != 200+n-1-i {
				t.Fatalf("after %d, call %d is %+v", n, i, call)
			}
		}
		r.Record(answered(chain.FromService, 200+n, ""))
		r.Record(&Entry{Method: http.MethodGet, Host: "other.test", Status: 200, Source: chain.FromService})
	}
}

func TestKeepingACallAllocatesNothing(t *testing.T) {
	h := newHistory()
	for _, e := range []*Entry{answered(chain.FromService, 200, ""), answered(chain.FromService, 502, "DOWN"), refused(chain.Unreachable(""))} {
		if n := testing.AllocsPerRun(100, func() { h.add(e, "parrot", "recall", e.Start) }); n != 0 {
			t.Errorf("status %d: %v allocations", e.Status, n)
		}
	}
}

func TestOnlyHangUpsInARowCountAndTheyHideNoOutage(t *testing.T) {
	t.Parallel()
	for calls, want := range map[string]Failure{"+--": NoFailure, "--+--": NoFailure, "+---": Abandoned, "---+": NoFailure, "!---": ServerError} {
		r := New(new(screen.Screen), zap.NewNop(), prometheus.NewRegistry())
		for _, call := range calls {
			hungUp := recall()
			hungUp.Status, hungUp.left = StatusAgentGone, true
			r.Record(map[rune]*Entry{'-': hungUp, '+': answered(chain.FromService, 200, ""), '!': answered(chain.FromService, 502, "")}[call])
		}
		if got := r.Contacts("parrot")[0].Fault; got != want {
			t.Errorf("%s: got %q, want %q", calls, got, want)
		}
	}
}

func TestTheStoppedCallsSayHowFarBackTheyGo(t *testing.T) {
	t.Parallel()
	h, began := newHistory(), time.Now()
	for n := range keptCalls + 2 {
		h.add(answered(chain.FromService, 400+n, ""), "parrot", "recall", began.Add(time.Duration(n)*time.Minute))
	}
	if len(h.stopped.rows) != keptCalls || !h.stopped.since.Equal(began.Add(time.Minute)) {
		t.Errorf("%d calls since %v", len(h.stopped.rows), h.stopped.since.Sub(began))
	}
}

func TestACallIsOverdueOnlyWhileItWaitsLong(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := New(new(screen.Screen), zap.NewNop(), prometheus.NewRegistry())
		_, _ = r.Await(t.Context(), recall().Request, chain.HandlerFunc(func(context.Context, *chain.Request) (*chain.Reply, error) {
			early := r.Overdue("parrot")
			time.Sleep(5 * time.Second)
			if late := r.Overdue("parrot"); early.Calls != 0 || r.Overdue("other").Calls != 0 || late != (Overdue{1, "recall", 5 * time.Second}) {
				t.Errorf("got %v at first, and then %v", early, late)
			}
			return chain.OwnReply(chain.FromService, nil), nil
		}))
		if after := r.Overdue("parrot"); after.Calls != 0 {
			t.Errorf("got %v after the answer", after)
		}
	})
}

func BenchmarkKeepingACall(b *testing.B) {
	h, e := newHistory(), answered(chain.FromService, 200, "")
	b.ReportAllocs()
	for b.Loop() {
		h.add(e, "parrot", "recall", e.Start)
	}
}

func TestRepeatsFoldIntoOneRowAndPushNothingOut(t *testing.T) {
	t.Parallel()
	r := New(new(screen.Screen), zap.NewNop(), prometheus.NewRegistry())
	block := answered(chain.FromService, 200, "")
	block.Request.Outcome.Verdict = "BLOCK"
	r.Record(block)
	for range 60 {
		r.Record(refused(chain.Forbidden("no rights", "")))
		r.Record(answered(chain.FromService, 200, ""))
	}
	var rows []string
	for _, c := range r.Calls() {
		rows = append(rows, fmt.Sprint(c.Status, c.Repeats, c.Stopped, c.Verdict))
	}
	if got := strings.Join(rows, "|"); got != "200 59 false|403 59 true|200 0 trueBLOCK" {
		t.Errorf("got %s", got)
	}
}

func TestAwaitingACallAllocatesNothing(t *testing.T) {
	r, reply := New(new(screen.Screen), zap.NewNop(), prometheus.NewRegistry()), chain.OwnReply(chain.FromService, nil)
	req, ctx := recall().Request, t.Context()
	next := chain.HandlerFunc(func(context.Context, *chain.Request) (*chain.Reply, error) { return reply, nil })
	if n := testing.AllocsPerRun(100, func() { _, _ = r.Await(ctx, req, next) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
