package fleet

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A waitingContext tells when someone first asks for Done. Nothing does so
// before a follower waits for its flight.
type waitingContext struct {
	context.Context
	waits func()
}

func (c waitingContext) Done() <-chan struct{} {
	c.waits()
	return c.Context.Done()
}

// follow starts a recall, and returns once it waits for the one in flight.
func (r *rig) follow(ctx context.Context, client string) <-chan outcome {
	waiting := make(chan struct{})
	ctx = waitingContext{ctx, sync.OnceFunc(func() { close(waiting) })}
	done := r.replicas[0].start(request(ctx, client, recall, task(0)))
	<-waiting
	return done
}

// takeOff starts a recall that the service holds until release is called.
func (r *rig) takeOff(ctx context.Context, client string) (done <-chan outcome, release func()) {
	release = r.hold()
	done = r.replicas[0].start(request(ctx, client, recall, task(0)))
	r.awaitCalls(1)
	return done, release
}

func TestIdenticalRecallsShareOneCallEvenIfTheFirstCallerHangsUp(t *testing.T) {
	for name, body := range map[string]string{"hit": hitReply, "miss": missReply} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, cached(), func(t *testing.T, r *rig) {
				r.reply(http.StatusOK, body)
				ctx, hangUp := context.WithCancel(t.Context())
				_, release := r.takeOff(ctx, "a")
				followers := []<-chan outcome{r.follow(t.Context(), "a"), r.follow(t.Context(), "b")}
				hangUp()
				release()
				for _, follower := range followers {
					wantReused(t, <-follower, body, "0")
				}
				r.wantCalls(1)
				r.wantSpent(1)
			})
		})
	}
}

func TestAfterAnErrorFollowersGoOnTheirOwnAccount(t *testing.T) {
	r := inMemory(t, cached())
	r.reply(http.StatusBadRequest, `{"code":"INVALID_REQUEST"}`)
	leader, release := r.takeOff(t.Context(), "a")
	followers := []<-chan outcome{r.follow(t.Context(), "b"), r.follow(t.Context(), "b")}
	r.reply(http.StatusOK, hitReply)
	releaseFollowers := r.hold()
	release()
	if got := <-leader; got.status != http.StatusBadRequest {
		t.Errorf("the leader got %v", got)
	}
	r.awaitCalls(3) // Both at once: neither waits for the other.
	releaseFollowers()
	for _, follower := range followers {
		if got := <-follower; got.body != hitReply {
			t.Errorf("a follower got %v", got)
		}
	}
	if got := r.next().Status(t.Context()).Quotas[0].Clients; got[0].Spent != 1 || got[1].Spent != 2 {
		t.Errorf("the charges are %+v", got)
	}
}

func TestFollowersOfARefusedLeaderShareOneCallOfTheirOwn(t *testing.T) {
	r := inMemory(t, cached())
	r.reply(http.StatusOK, missReply)
	r.drain("a", recall)
	r.reply(http.StatusOK, hitReply)
	r.calls.Store(0)

	// A refusal takes no time, so the leader is held up as it looks at the clients.
	var held atomic.Bool
	leading, release := make(chan struct{}), make(chan struct{})
	r.replicas[0].opts.Clients = func() *Clients {
		if !held.Swap(true) {
			close(leading)
			<-release
		}
		return r.clients.Load()
	}
	leader := r.next().start(request(t.Context(), "a", recall, task(0)))
	<-leading
	followers := []<-chan outcome{r.follow(t.Context(), "b"), r.follow(t.Context(), "b"), r.follow(t.Context(), "b")}
	close(release)

	if got := <-leader; !got.refused() {
		t.Errorf("the leader got %v", got)
	}
	for _, follower := range followers {
		if got := <-follower; got.body != hitReply {
			t.Errorf("a follower got %v", got)
		}
	}
	r.wantCalls(1)
}

func TestAFollowerThatHangsUpStopsWaiting(t *testing.T) {
	r := inMemory(t, cached())
	leader, release := r.takeOff(t.Context(), "a")
	ctx, hangUp := context.WithCancel(t.Context())
	follower := r.follow(ctx, "b")
	hangUp()
	<-follower
	release()
	if got := <-leader; got.body != hitReply {
		t.Errorf("the leader got %v", got)
	}
	r.wantSpent(1)
}

func TestAnUnfinishedReplyIsACodedErrorAndIsNotStored(t *testing.T) {
	for _, c := range []struct {
		code    string
		timeout time.Duration
		then    func(*http.Request)
	}{
		{"SIDESIGN_UPSTREAM_TIMEOUT", 200 * time.Millisecond, func(req *http.Request) { <-req.Context().Done() }},
		{"SIDESIGN_UPSTREAM_INTERRUPTED", time.Minute, func(*http.Request) { panic(http.ErrAbortHandler) }},
	} {
		t.Run(c.code, func(t *testing.T) {
			r := inMemory(t, settings{ttl: time.Minute, timeout: c.timeout})
			r.serve(func(w http.ResponseWriter, req *http.Request) {
				_, _ = io.WriteString(w, hitReply)
				w.(http.Flusher).Flush()
				c.then(req)
			})
			for range 2 {
				if got := r.recall(""); !strings.Contains(got.body, c.code) {
					t.Errorf("got %v", got)
				}
			}
			r.wantSpent(2)
		})
	}
}
