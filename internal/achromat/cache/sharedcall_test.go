package cache_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/quota/fleettest"
)

// A waitingContext tells when someone first asks for Done. Nothing does so
// before a follower waits for its leader.
type waitingContext struct {
	context.Context
	waits func()
}

func (c waitingContext) Done() <-chan struct{} {
	c.waits()
	return c.Context.Done()
}

// follow starts a recall, and returns once it waits for the one in flight.
func follow(ctx context.Context, r *fleettest.Rig, client string) <-chan fleettest.Outcome {
	waiting := make(chan struct{})
	ctx = waitingContext{ctx, sync.OnceFunc(func() { close(waiting) })}
	done := r.Replicas[0].Start(ctx, client, achromat.Recall, fleettest.Task(0))
	<-waiting
	return done
}

// lead starts a recall that the service holds until release is called.
func lead(ctx context.Context, r *fleettest.Rig, client string) (done <-chan fleettest.Outcome, release func()) {
	release = r.Hold()
	done = r.Replicas[0].Start(ctx, client, achromat.Recall, fleettest.Task(0))
	r.AwaitCalls(1)
	return done, release
}

func TestIdenticalRecallsShareOneCallEvenIfTheFirstCallerHangsUp(t *testing.T) {
	t.Parallel()
	for name, body := range map[string]string{"hit": fleettest.Hit, "miss": fleettest.Miss} {
		t.Run(name, func(t *testing.T) {
			fleettest.OnBothStores(t, cached(), func(t *testing.T, r *fleettest.Rig) {
				r.Reply(http.StatusOK, body)
				ctx, hangUp := context.WithCancel(t.Context())
				_, release := lead(ctx, r, "a")
				followers := []<-chan fleettest.Outcome{follow(t.Context(), r, "a"), follow(t.Context(), r, "b")}
				hangUp()
				release()
				for _, follower := range followers {
					fleettest.WantReused(t, <-follower, body, "0")
				}
				r.WantCalls(1)
				r.WantSpent(1)
			})
		})
	}
}

func TestAfterAnErrorFollowersGoOnTheirOwnAccount(t *testing.T) {
	t.Parallel()
	r := fleettest.InMemory(t, cached())
	r.Reply(http.StatusBadRequest, `{"code":"INVALID_REQUEST"}`)
	leader, release := lead(t.Context(), r, "a")
	followers := []<-chan fleettest.Outcome{follow(t.Context(), r, "b"), follow(t.Context(), r, "b")}
	r.Reply(http.StatusOK, fleettest.Hit)
	releaseFollowers := r.Hold()
	release()
	if got := <-leader; got.Status != http.StatusBadRequest {
		t.Errorf("the leader got %v", got)
	}
	r.AwaitCalls(3) // Both at once: neither waits for the other.
	releaseFollowers()
	for _, follower := range followers {
		if got := <-follower; got.Body != fleettest.Hit {
			t.Errorf("a follower got %v", got)
		}
	}
	if got := r.Next().Quota.Status(t.Context()).Quotas[0].Clients; got[0].Spent != 1 || got[1].Spent != 2 {
		t.Errorf("the charges are %+v", got)
	}
}

func TestFollowersOfARefusedLeaderShareOneCallOfTheirOwn(t *testing.T) {
	t.Parallel()
	// A refusal takes no time, so the leader is held up just before it.
	var hold atomic.Bool
	leading, release := make(chan struct{}), make(chan struct{})
	settings := cached()
	settings.BeforeQuota = stepFunc(func() {
		if hold.Swap(false) {
			close(leading)
			<-release
		}
	})
	r := fleettest.InMemory(t, settings)
	r.Reply(http.StatusOK, fleettest.Miss)
	r.Drain("a", achromat.Recall)
	r.Reply(http.StatusOK, fleettest.Hit)
	r.Calls.Store(0)

	hold.Store(true)
	leader := r.Next().Start(t.Context(), "a", achromat.Recall, fleettest.Task(0))
	<-leading
	followers := []<-chan fleettest.Outcome{follow(t.Context(), r, "b"), follow(t.Context(), r, "b"), follow(t.Context(), r, "b")}
	close(release)

	if got := <-leader; !got.Refused() {
		t.Errorf("the leader got %v", got)
	}
	for _, follower := range followers {
		if got := <-follower; got.Body != fleettest.Hit {
			t.Errorf("a follower got %v", got)
		}
	}
	r.WantCalls(1)
}

func TestAFollowerThatHangsUpStopsWaiting(t *testing.T) {
	t.Parallel()
	r := fleettest.InMemory(t, cached())
	leader, release := lead(t.Context(), r, "a")
	ctx, hangUp := context.WithCancel(t.Context())
	follower := follow(ctx, r, "b")
	hangUp()
	<-follower
	release()
	if got := <-leader; got.Body != fleettest.Hit {
		t.Errorf("the leader got %v", got)
	}
	r.WantSpent(1)
}

func TestAnUnfinishedReplyIsACodedErrorAndIsNotStored(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		code    string
		timeout time.Duration
		then    func(*http.Request)
	}{
		{"SIDESIGN_UPSTREAM_TIMEOUT", 200 * time.Millisecond, func(req *http.Request) { <-req.Context().Done() }},
		{"SIDESIGN_UPSTREAM_INTERRUPTED", time.Minute, func(*http.Request) { panic(http.ErrAbortHandler) }},
	} {
		t.Run(c.code, func(t *testing.T) {
			r := fleettest.InMemory(t, fleettest.Settings{TTL: time.Minute, Timeout: c.timeout})
			r.Serve(func(w http.ResponseWriter, req *http.Request) {
				_, _ = io.WriteString(w, fleettest.Hit)
				w.(http.Flusher).Flush()
				c.then(req)
			})
			for range 2 {
				if got := r.Recall(""); !strings.Contains(got.Body, c.code) {
					t.Errorf("got %v", got)
				}
			}
			r.WantSpent(2)
		})
	}
}
