//go:build linux

package faults

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"sidesign/internal/testkit"
)

func TestUnfinishedHeadsOfStrangersGiveWayToAClients(t *testing.T) {
	p, as := startShared(t, "ann")
	var strangers []*testkit.Conn
	for range 200 {
		conn := testkit.Dial(t, p.URL)
		_, _ = io.WriteString(conn, "POST "+pathRecall+" HTTP/1.1\r\nPadding: "+strings.Repeat("x", 30_000)) // It may be refused midway.
		strangers = append(strangers, conn)
	}
	const held = 128 / (30_000 / 2048) // the slots for heads, by those of one
	testkit.Eventually(t, "the other heads to give way", func() bool {
		refused := metric(t, p.Process, "sidesign_refused_connections_total")
		return refused >= len(strangers)-held && metric(t, p.Process, "sidesign_open_connections") <= held
	})
	long := strings.Replace(as["ann"](pathRecall, 0), "\r\n", "\r\nPadding: "+strings.Repeat("x", 30_000)+"\r\n", 1)
	for range 20 {
		testkit.Dial(t, p.URL).Send(long).Reply().OK()
	}
}

func TestOfAFloodOfConnectionsThoseWithinTheLimitAreServed(t *testing.T) {
	p := startLimited(t, nil)
	began, conns := time.Now(), make([]*testkit.Conn, 4000)
	for i := range conns { // As a load generator does, it opens them all before it sends anything.
		conns[i] = testkit.Dial(t, p.URL)
	}
	awaitMetric(t, p.Process, "sidesign_evicted_connections_total", len(conns)-2624)
	time.Sleep(time.Until(began.Add(3 * time.Second))) // It takes that long on a busy machine.
	for range 500 {                                    // It replaces some of those that it has lost.
		conns = append(conns, testkit.Dial(t, p.URL))
	}
	awaitMetric(t, p.Process, "sidesign_evicted_connections_total", len(conns)-2624)
	if time.Since(began) > 6*time.Second {
		t.Skip("this machine took so long to connect that the first connections are about to time out")
	}
	wantOverloaded(t, conns[maxConnections].Reply(), "2048 connections")
	for _, conn := range conns[:maxConnections] {
		conn.Send(head(pathKey, 0)).Reply().OK()
	}
	wantOverloaded(t, conns[len(conns)-1].Send(head(pathKey, 0)).Reply(), "2048 connections")
}

func TestATunnelThatItsAgentHasClosedDoesNotHoldTheDrain(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0") // The kernel accepts for it.
	must(t, err)
	defer silent.Close()
	p := startLimited(t, testkit.Env{"SIDESIGN_FORWARD_PROXY": "true", "SIDESIGN_OTHER_HOSTS": "tunnel"})
	conn := testkit.Dial(t, p.URL)
	must(t, (&agent{conn, conn.Reader}).connect(silent.Addr().String()))
	must(t, conn.Close())
	testkit.Equal(t, "exit code", p.Stop(), 0)
	testkit.Lacks(t, p.Logs(), "outlasted")
}

func TestHungToolCallsBesideIdleTunnelsTakeLittleMemory(t *testing.T) {
	if testkit.Race() {
		t.Skip("the race detector multiplies memory")
	}
	release := make(chan struct{})
	defer close(release)
	p := startLimited(t, testkit.Env{"SIDESIGN_FORWARD_PROXY": "true"})
	p.services.Handle(pathRecall, func(http.ResponseWriter, *http.Request) { <-release })
	config, authority := trusting(t, p.StateFile(caFile), "127.0.0.1"), p.services.Listener.Addr().String()
	const each = 1000
	for range each {
		conn := testkit.Dial(t, p.URL)
		must(t, (&agent{conn, conn.Reader}).connect(authority))
		secure(conn, config)
		conn.Send(strings.Replace(head(pathKey, 0), "localhost", authority, 1)).Reply().OK()
	}
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"achromat_recall","arguments":` +
		`{"domain":"fintech","tool_name":"pay","task_description":"Pay the supplier by wire","arguments":{"a":1}}}}`
	for range each {
		testkit.Dial(t, p.URL).Send(strings.Replace(head("/sidesign/mcp", len(call)), "\r\n", "\r\nContent-Type: application/json\r\n", 1) + call)
	}
	testkit.Eventually(t, "every call to be held", func() bool { return len(p.services.Seen(pathRecall)) == each })
	wantPeakUnder128MiB(t, p)
}
