//go:build linux

package faults

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

// startShared returns a proxy with clients, and for each a function that gives
// the head of a request with its token.
func startShared(t *testing.T, names ...string) (limited, map[string]func(path string, length int) string) {
	t.Helper()
	env := testkit.Env{"SIDESIGN_CLIENTS_FILE": filepath.Join(t.TempDir(), "clients"), "SIDESIGN_FORWARD_PROXY": "true", "SIDESIGN_ALLOWED_PATHS": pathHeld + ",/api/idle"}
	heads := map[string]func(string, int) string{}
	for _, name := range names {
		token := strings.TrimSpace(succeed(t, env, "client", "add", name).Stdout())
		heads[name] = func(path string, length int) string {
			return strings.Replace(head(path, length), "\r\n", "\r\nSidesign-Token: "+token+"\r\n", 1)
		}
	}
	return startLimited(t, env), heads
}

// holdIdle opens connections that have each had a reply with the given status.
func holdIdle(t *testing.T, p limited, n int, request string, status int) (conns []*testkit.Conn) {
	t.Helper()
	for range n {
		conn := testkit.Dial(t, p.URL).Send(request)
		if reply := conn.Reply(); reply.Status != status {
			t.Fatalf("connection %d got %d %s", len(conns)+1, reply.Status, reply.Body)
		}
		conns = append(conns, conn)
	}
	return conns
}

func TestAClientWithEveryConnectionShutsNobodyOut(t *testing.T) {
	p, as := startShared(t, "ann", "bob")
	p.services.Handle("/api/idle", testkit.Answer(http.StatusOK, "{}"))
	ann, bob := as["ann"]("/api/idle", 0), as["bob"]("/api/idle", 0)
	busy := testkit.Dial(t, p.URL).Send(as["ann"](pathHeld, 0))
	testkit.Eventually(t, "the service to hold it", func() bool { return len(p.services.Seen(pathHeld)) == 1 })
	idle := holdIdle(t, p, maxConnections-1, ann, http.StatusOK)
	extra := testkit.Dial(t, p.URL).Send(ann)
	wantOverloaded(t, extra.Reply(), "2048 connections")
	wantClosed(t, extra)

	holdIdle(t, p, maxConnections/8, bob, http.StatusOK)
	wantOverloaded(t, testkit.Dial(t, p.URL).Send(bob).Reply(), "2048 connections")
	idle[0].Send(ann).Reply().OK()
	p.release()
	busy.Reply().OK()
}

func TestAClientWithNothingButTunnelsShutsNobodyOut(t *testing.T) {
	p, as := startShared(t, "ann", "bob")
	connect := strings.Replace(as["ann"](p.services.Listener.Addr().String(), 0), "POST", "CONNECT", 1)
	for range maxConnections {
		// The tunnel's first byte starts a request that stays half sent.
		resp, err := http.ReadResponse(testkit.Dial(t, p.URL).Send(connect+"P").Reader, &http.Request{Method: http.MethodConnect})
		must(t, err)
		testkit.Equal(t, "status", resp.StatusCode, http.StatusOK)
	}
	testkit.Dial(t, p.URL).Send(as["bob"](pathRecall, 0)).Reply().OK()
}

func TestConnectionsThatNeverAuthenticateGiveWayFirst(t *testing.T) {
	p, as := startShared(t, "ann")
	p.services.Handle("/api/idle", testkit.Answer(http.StatusOK, "{}"))
	ann := as["ann"]("/api/idle", 0)
	oldest := holdIdle(t, p, 1, ann, http.StatusOK)[0]
	const maxSockets = 2624
	strangers := holdIdle(t, p, maxSockets, head(pathRecall, 0), http.StatusUnauthorized)
	holdIdle(t, p, 100, ann, http.StatusOK)
	testkit.Equal(t, "open connections", metric(t, p.Process, "sidesign_open_connections"), maxSockets)
	testkit.Equal(t, "evictions", metric(t, p.Process, "sidesign_evicted_connections_total"), 101)
	wantClosed(t, strangers[0])
	oldest.Send(ann).Reply().OK()
}

func TestAClientWithAllThatMayBeInFlightShutsNobodyOut(t *testing.T) {
	for name, c := range fillings {
		t.Run(name, func(t *testing.T) {
			p, as := startShared(t, "ann", "bob", "cat")
			var conns []*testkit.Conn
			hold := func(name string) *testkit.Conn {
				return sendHeld(t, p, as[name](pathHeld, c.size), c.size)
			}
			fill := func(name string, n int) {
				for range n {
					conns = append(conns, hold(name))
				}
				testkit.Eventually(t, "the service to hold "+name+"'s", func() bool { return len(p.services.Seen(pathHeld)) == len(conns) })
			}
			fill("ann", c.requests)
			wantOverloaded(t, hold("ann").Reply(), overLimit)
			fill("bob", c.requests/8)
			wantOverloaded(t, hold("bob").Reply(), overLimit)
			fill("cat", c.requests/16)

			p.release()
			for _, conn := range conns {
				conn.Reply().OK()
			}
		})
	}
}
