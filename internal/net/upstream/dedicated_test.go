package upstream

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"

	"sidesign/internal/net/upstream/upstreamtest"
)

func TestADedicatedClientHasOneConnectionOfItsOwn(t *testing.T) {
	for _, protocol := range protocols {
		t.Run(string(protocol), func(t *testing.T) {
			r := newRig(t, protocol).warm()
			client, done := r.client.Dedicated()
			fetch(t, client)
			var requests sync.WaitGroup
			for range 8 {
				requests.Go(func() {
					if _, err := client.Fetch(t.Context(), Message{Method: http.MethodPost, URL: &url.URL{Path: "/"}, Body: []byte("{}")}); err != nil {
						t.Error(err)
					}
				})
			}
			requests.Wait()
			done()
			await(t, "the dedicated connection to close", func() bool { return len(r.Open()) == 1 })
			if r.warm(); r.Accepted() != 2 {
				t.Errorf("the service saw %d connections, want the shared one and the dedicated one", r.Accepted())
			}
		})
	}
}

// Such a connection has no idle timeout, so nothing else would ever close it.
func TestADedicatedConnectionisClosedAfterAnAbandonedRequest(t *testing.T) {
	for _, protocol := range protocols {
		for range 20 { // HTTP/2 forgets an abandoned stream in its own time.
			ctx, abandon := context.WithCancel(t.Context())
			r := newRig(t, protocol, func(upstreamtest.Reply, *http.Request) { abandon() })
			client, done := r.client.Dedicated()
			_, err := client.Fetch(ctx, Message{Method: http.MethodGet, URL: &url.URL{Path: "/script"}})
			done()
			wantProblem(t, err, "SIDESIGN_UPSTREAM_INTERRUPTED", true)
			await(t, "the connection to close", func() bool { return len(r.Open()) == 0 })
		}
	}
}

func TestADedicatedClientReconnectsInTheSameAddressFamily(t *testing.T) {
	for _, protocol := range protocols {
		for family, ip := range map[string]net.IP{"tcp4": net.IPv4(127, 0, 0, 1), "tcp6": net.IPv6loopback} {
			r := newRig(t, protocol)
			dial, networks := r.transport.DialContext, make(chan string, 8)
			r.transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
				networks <- network
				conn, err := dial(ctx, "tcp", addr) // The machine may have no IPv6.
				return remoteAt{conn, ip}, err
			}
			client, done := r.client.Dedicated()
			fetch(t, client)
			r.HangupAll()
			await(t, "the client to see the close", r.latest.Load().closed.Load)
			fetch(t, client)
			done()
			if got := []string{<-networks, <-networks}; !slices.Equal(got, []string{"tcp", family}) {
				t.Errorf("%s: dialled %q, want tcp and then %s", protocol, got, family)
			}
		}
	}
}

type remoteAt struct {
	net.Conn
	ip net.IP
}

func (c remoteAt) RemoteAddr() net.Addr { return &net.TCPAddr{IP: c.ip} }
