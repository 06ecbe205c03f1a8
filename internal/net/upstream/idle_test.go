package upstream

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"testing"
	"time"

	"sidesign/internal/net/upstream/upstreamtest"
)

func TestAPostIsNotEntrustedToAConnectionThatMayHaveDiedInSilence(t *testing.T) {
	for _, c := range []struct {
		protocol upstreamtest.Protocol
		silence  time.Duration
		kept     bool
	}{
		{upstreamtest.HTTP1, 40 * time.Second, true}, {upstreamtest.HTTP1, time.Minute, false},
		{upstreamtest.HTTP2, 10 * time.Second, true}, {upstreamtest.HTTP2, 18 * time.Second, false},
	} {
		for _, body := range []string{"", "{}"} {
			r := newRig(t, c.protocol).warm()
			first := r.latest.Load()
			first.dead.Store(!c.kept)
			r.client.now = func() time.Time { return time.Now().Add(c.silence) } // As after a sleep.
			if _, err := r.send(t.Context(), http.MethodPost, nil, Message{Body: []byte(body)}); err != nil {
				t.Fatalf("%+v: %v", c, err)
			}
			if r.wantArrivals(1); (r.latest.Load() == first) != c.kept {
				t.Errorf("%+v: the connection was kept: %t", c, !c.kept)
			}
		}
	}
}

func TestAPostThatIsGivenADiscardedConnectionMovesOnToANewOne(t *testing.T) {
	for range 10 {
		r := newRig(t, upstreamtest.HTTP2).warm()
		r.latest.Load().slowToFail.Store(true)
		r.client.now = func() time.Time { return time.Now().Add(time.Minute) }
		if _, err := r.send(t.Context(), http.MethodPost, nil, Message{Body: []byte("{}")}); err != nil {
			t.Fatal(err)
		}
		r.wantArrivals(1)
	}
}

// An attemptCounter is a credential that adds nothing.
type attemptCounter int

func (c *attemptCounter) AddTo(*http.Request) error {
	*c++
	time.Sleep(time.Millisecond) // As a signature takes.
	return nil
}

// net/http keeps a connection that closed unused until a request has failed on it.
func TestAConnectionThatClosedUnusedCostsOneAttempt(t *testing.T) {
	for range 5 {
		r := newRig(t, upstreamtest.HTTP2)
		gone, hangUp := context.WithCancel(t.Context())
		dial := r.transport.DialContext
		r.transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			hangUp()
			return dial(ctx, network, addr)
		}
		root := Message{Method: http.MethodGet, URL: &url.URL{Path: "/"}}
		_, _ = r.client.Send(gone, root)
		await(t, "the connection", func() bool { return r.latest.Load() != nil && r.Accepted() > 0 })
		time.Sleep(50 * time.Millisecond) // If it is not in the pool by then, the case is only easier.
		await(t, "it to close", func() bool { r.HangupAll(); return r.latest.Load().closed.Load() })
		_, _ = r.client.Send(gone, root) // Now the pool calls it reused.

		var attempts attemptCounter
		if _, err := r.send(t.Context(), http.MethodPost, nil, Message{Body: []byte("{}"), Credential: &attempts}); err != nil || attempts > 2 {
			t.Fatalf("after %d attempts: %v", attempts, err)
		}
		r.wantArrivals(1)
	}
}

func TestANewConnectionResumesTheTLSSession(t *testing.T) {
	r := newRig(t, upstreamtest.HTTP2).warm()
	r.transport.CloseIdleConnections()
	await(t, "the connection to close", func() bool {
		r.transport.CloseIdleConnections()
		return r.latest.Load().closed.Load()
	})
	reply, err := r.client.Fetch(t.Context(), Message{Method: http.MethodGet, URL: &url.URL{Path: "/"}})
	if err != nil || !reply.TLS.DidResume {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestABusyConnectionWhosePingIsOverdueTakesNoNewCallAndKeepsItsOwn(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	r := newRig(t, upstreamtest.HTTP2, func(w upstreamtest.Reply, req *http.Request) {
		close(arrived)
		<-release
		answer(w, req)
	}).warm()
	first := make(chan error)
	go func() {
		_, err := r.send(t.Context(), http.MethodPost, nil, Message{Body: []byte("{}")})
		first <- err
	}()
	<-arrived
	busy := r.latest.Load()
	busy.dead.Store(true)
	r.client.now = func() time.Time { return time.Now().Add(18 * time.Second) }
	for range 3 {
		if _, err := r.send(t.Context(), http.MethodPost, nil, Message{Body: []byte("{}")}); err != nil {
			t.Error(err)
		}
	}
	busy.dead.Store(false)
	close(release)
	if err := <-first; err != nil {
		t.Errorf("the call that was on it: %v", err)
	}
	r.wantArrivals(4)
}
