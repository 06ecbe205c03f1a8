package upstream

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"sidesign/internal/net/upstream/upstreamtest"
)

func TestMoreThanTwoIdleConnectionsAreKept(t *testing.T) {
	const n = 16
	var together [2]sync.WaitGroup
	var script []upstreamtest.Handler
	for round := range together {
		together[round].Add(n)
		script = append(script, slices.Repeat([]upstreamtest.Handler{func(w upstreamtest.Reply, req *http.Request) {
			together[round].Done()
			together[round].Wait()
			answer(w, req)
		}}, n)...)
	}
	r := newRig(t, upstreamtest.HTTP1, script...)
	for range together {
		var requests sync.WaitGroup
		for range n {
			requests.Go(func() {
				if _, err := r.send(t.Context(), http.MethodGet, nil, Message{}); err != nil {
					t.Error(err)
				}
			})
		}
		requests.Wait()
	}
	if r.Accepted() != n {
		t.Errorf("two rounds of %d requests took %d connections", n, r.Accepted())
	}
}

func TestGzipIsNeitherAskedForNorInflated(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(zipper, `{"code":"ZIPPED"}`)
	_ = zipper.Close()
	for _, protocol := range protocols {
		r := newRig(t, protocol, func(w upstreamtest.Reply, _ *http.Request) {
			w.Head(http.StatusBadRequest, "Content-Encoding", "gzip")
			_, _ = w.Write(zipped.Bytes())
			w.End()
		})
		resp, err := r.send(t.Context(), http.MethodGet, nil, Message{})
		if err != nil {
			t.Fatal(err)
		}
		if body, _ := io.ReadAll(resp.Body); !bytes.Equal(body, zipped.Bytes()) || resp.Code != "ZIPPED" {
			t.Errorf("%s: got the body %q and the code %q", protocol, body, resp.Code)
		}
		if asked := r.wantArrivals(1)[0].Header.Get("Accept-Encoding"); asked != "" {
			t.Errorf("%s: asked for %q", protocol, asked)
		}
	}
}

func TestHTTP2IsSpokenDespiteOurOwnDialer(t *testing.T) {
	resp, err := newRig(t, upstreamtest.HTTP2).send(t.Context(), http.MethodGet, nil, Message{})
	if err != nil || resp.ProtoMajor != 2 {
		t.Fatalf("got %v, %v", resp, err)
	}
}

func TestADeadHTTP2ConnectionIsFoundByPingsAndNotReused(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for seconds, which -short leaves out")
	}
	r := newRig(t, upstreamtest.HTTP2)
	r.transport.HTTP2.SendPingTimeout /= 100
	r.transport.HTTP2.PingTimeout /= 10
	dead := r.warm().latest.Load()
	dead.dead.Store(true)
	await(t, "the client to close the dead connection", dead.closed.Load)
	if _, err := r.send(t.Context(), http.MethodPost, nil, Message{Body: []byte("{}")}); err != nil {
		t.Fatal(err)
	}
}

func TestAReplyThatALaterStepReadsCannotStallForEver(t *testing.T) {
	for _, protocol := range protocols {
		r := newRig(t, protocol, func(w upstreamtest.Reply, req *http.Request) {
			w.Accept()
			w.Head(http.StatusOK)
			_, _ = io.WriteString(w, "{")
			<-req.Context().Done()
		})
		reply, err := r.client.Send(t.Context(), Message{Method: http.MethodGet, URL: &url.URL{Path: "/script"}})
		if err != nil || reply.BufferTimeout != time.Minute {
			t.Fatalf("%s: got %+v, %v", protocol, reply, err)
		}
		reply.BufferTimeout = time.Millisecond
		if err := reply.Buffer(); err == nil {
			t.Errorf("%s: half a reply passed for the whole: %q", protocol, reply.Content)
		}
	}
}
