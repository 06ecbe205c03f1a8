package upstream

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"sidesign/internal/upstream/upstreamtest"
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
