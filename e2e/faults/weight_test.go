//go:build linux

package faults

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/testkit"
)

func wantPeakUnder128MiB(t *testing.T, p limited) {
	t.Helper()
	peak := peakMiB(t, p.Process)
	t.Logf("peak memory %d MiB", peak)
	if peak >= 128 && !testkit.Race() {
		t.Errorf("the peak was %d MiB, want under 128", peak)
	}
}

// secure starts TLS on conn.
func secure(conn *testkit.Conn, config *tls.Config) {
	conn.Conn = tls.Client(conn.Conn, config)
	conn.Reader = bufio.NewReader(conn.Conn)
}

// dialDeaf returns a connection whose segments and window are so small that the
// kernel takes little of a reply off the proxy's hands.
func dialDeaf(t *testing.T, p limited) net.Conn {
	t.Helper()
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) {
			must(t, syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 4096))
			must(t, syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1400))
		})
	}}
	conn, err := dialer.DialContext(context.Background(), "tcp", strings.TrimPrefix(p.URL, "http://"))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

func pings(n int) string {
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	return "[" + strings.Repeat(ping+",", n-1) + ping + "]"
}

func TestOversizedBatchesWhoseRefusalsNobodyReadsTakeLittleMemory(t *testing.T) {
	t.Parallel()
	p, batch := startLimited(t, nil), pings(22_000)
	var conns []net.Conn
	for range 40 {
		conn := dialDeaf(t, p)
		_, err := io.WriteString(conn, head("/mcp", len(batch))+batch)
		must(t, err)
		conns = append(conns, conn)
	}
	for _, conn := range conns {
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		testkit.Equal(t, "status", resp.StatusCode, http.StatusRequestEntityTooLarge)
	}
	wantPeakUnder128MiB(t, p)
}

func TestAnMCPRefusalAnswersOnlyTheIDsThatAreCheapToAnswer(t *testing.T) {
	t.Parallel()
	p, long := startLimited(t, nil), strings.Repeat("x", maxBody)
	p.services.Handle("/mcp", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for _, c := range []struct {
		body, id        string
		status, answers int
	}{
		{`{"id":4,"method":"x","params":"` + long + `"}`, "4", 200, 1},
		{`{"method":"x","params":"` + long + `","id":4}`, "null", 413, 1},
		{pings(100), "1", 200, 100},
		{pings(101), "null", 502, 1},
	} {
		reply := post(t, p.Process, "/achromat/mcp", c.body)
		testkit.Equal(t, "status", reply.Status, c.status)
		testkit.Equal(t, "errors with the id "+c.id, strings.Count(reply.Body, `"id":`+c.id+`,"error"`), c.answers)
	}
}

func TestSlowCallsWithTinyChunkedBodiesAllPass(t *testing.T) {
	t.Parallel()
	p := startLimited(t, nil)
	var conns []*testkit.Conn
	for range 700 {
		conns = append(conns, testkit.Dial(t, p.URL).Send("POST "+pathHeld+" HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n"))
	}
	testkit.Eventually(t, "all to be held, or one refused", func() bool {
		return len(p.services.Seen(pathHeld)) == len(conns) || strings.Contains(p.Metrics(), "SIDESIGN_OVERLOADED")
	})
	p.release()
	for _, conn := range conns {
		conn.Reply().OK()
	}
}

func TestRequestsWhoseHeadersNeverEndTakeLittleMemory(t *testing.T) {
	t.Parallel()
	p, start := startLimited(t, nil), "POST "+pathRecall+" HTTP/1.1\r\nHost: localhost\r\n"
	for i := 0; len(start) < maxHeaderBytes; i++ {
		start += fmt.Sprintf("H%d:\r\n", i)
	}
	for range 1000 {
		_, _ = io.WriteString(testkit.Dial(t, p.URL), start) // It may be refused midway.
	}
	post(t, p.Process, pathRecall, "{}").OK()
	awaitMetric(t, p.Process, "sidesign_open_connections", 0)
	wantPeakUnder128MiB(t, p)
	testkit.Dial(t, p.URL).Send(start + "\r\n").Reply().OK()
}

func TestLargeRepliesThatNobodyReadsWaitAtTheService(t *testing.T) {
	t.Parallel()
	const agents, size = 200, 1000 << 10
	p, large := startLimited(t, nil), []byte(strings.Repeat("x", size))
	p.services.Handle("/api/large", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(size))
		w.WriteHeader(http.StatusConflict) // Errors are buffered, for their codes.
		_, _ = w.Write(large)
	})
	var conns []net.Conn
	for range agents {
		conn := dialDeaf(t, p)
		_, err := io.WriteString(conn, head("/api/large", 0))
		must(t, err)
		conns = append(conns, conn)
	}
	testkit.Eventually(t, "all to reach the service", func() bool { return len(p.services.Seen("/api/large")) == agents })
	post(t, p.Process, pathRecall, "{}").OK()

	sizes := make(chan int64)
	for _, conn := range conns {
		go func() {
			var n int64
			if resp, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil {
				n, _ = io.Copy(io.Discard, resp.Body)
			}
			sizes <- n
		}()
	}
	for range agents {
		testkit.Equal(t, "bytes in a reply", <-sizes, size)
	}
	wantPeakUnder128MiB(t, p)
}

func TestCallsToAHungServiceTakeLittleMemoryOnEveryWayIn(t *testing.T) {
	call := func(toolField string, size int) string {
		return `{"domain":"fintech","` + toolField + `":"pay","task_description":"Pay the supplier by wire",` +
			`"arguments":{"a":"` + strings.Repeat("x ", size/2) + `"}}`
	}
	tool := func(size int) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"achromat_recall","arguments":` + call("tool_name", size) + `}}`
	}
	for name, c := range map[string]struct {
		path, body string
		leastHeld  int
	}{
		"large":                 {pathRecall, call("tool", 62_000), 64},
		"middling":              {pathRecall, call("tool", 8000), 256},
		"small":                 {pathRecall, call("tool", 100), 700},
		"large tool calls":      {"/sidesign/mcp", tool(62_000), 16},
		"small tool calls":      {"/sidesign/mcp", tool(100), 700},
		"small, over TLS":       {pathRecall, call("tool", 100), 700},
		"large tools, over TLS": {"/sidesign/mcp", tool(62_000), 16},
	} {
		t.Run(name, func(t *testing.T) {
			if testkit.Race() && name != "large tool calls" {
				t.Skip("the race detector multiplies memory, so one case is enough to look for races")
			}
			const calls = 1000
			env, release := testkit.Env{}, make(chan struct{})
			defer close(release)
			var config *tls.Config
			if strings.HasSuffix(name, "over TLS") {
				config = trusting(t, listenWithTLS(t, env), "localhost")
				config.ClientSessionCache, config.CurvePreferences = tls.NewLRUClientSessionCache(1), []tls.CurveID{tls.X25519}
			}
			p := startLimited(t, env)
			p.services.Handle(pathRecall, func(http.ResponseWriter, *http.Request) { <-release })
			request := strings.Replace(head(c.path, len(c.body)), "\r\n",
				"\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n", 1) + c.body
			for range calls {
				conn := testkit.Dial(t, p.URL)
				if config != nil {
					secure(conn, config)
				}
				_, _ = io.WriteString(conn, request) // It may be refused midway.
			}
			testkit.Eventually(t, "each call to be held or refused", func() bool {
				held := len(p.services.Seen(pathRecall))
				return held >= c.leastHeld && held == metric(t, p.Process, "sidesign_open_connections")
			})
			wantPeakUnder128MiB(t, p)
		})
	}
}
