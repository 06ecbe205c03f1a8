//go:build linux

package faults

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// The limits are written out, not imported, because they are a promise to users.
const (
	maxBody        = 64 << 10
	maxHeaderBytes = 32 << 10
	maxConnections = 2048
	maxSlots       = 1024
	readTimeout    = 10 * time.Second
	writeTimeout   = time.Minute
	idleTimeout    = 2 * time.Minute
)

// overLimit is in the refusal of a request for which there are no slots.
const overLimit = "all the requests that its memory allows"

// fillings are two ways to take every slot. The larger takes eight, with its head sent ahead of its body.
var fillings = map[string]struct{ requests, size int }{"small": {maxSlots, 0}, "large": {maxSlots / 8, maxBody - 1}}

// sendHeld sends a request whose body follows only when the proxy has read the head, so that its cost is exact.
func sendHeld(t *testing.T, p limited, head string, size int) *testkit.Conn {
	t.Helper()
	if size == 0 {
		return testkit.Dial(t, p.URL).Send(head)
	}
	conn := testkit.Dial(t, p.URL).Send(strings.Replace(head, "\r\n", "\r\nExpect: 100-continue\r\n", 1))
	const goOn = "HTTP/1.1 100 Continue\r\n\r\n"
	if start, _ := conn.Reader.Peek(len(goOn)); string(start) == goOn {
		_, _ = conn.Reader.Discard(len(goOn))
		conn.Send(strings.Repeat("x", size))
	}
	return conn
}

const pathHeld = "/api/held"

// A limited is a proxy whose service accepts any recall, and keeps requests for pathHeld until release.
type limited struct {
	*testkit.Process
	services *testkit.Services
	release  func()
}

func startLimited(t *testing.T, env testkit.Env) limited {
	t.Helper()
	services, released := testkit.NewServices(t, sandbox.Options{}), make(chan struct{})
	services.Handle(pathRecall, testkit.Answer(http.StatusOK, "{}"))
	services.Handle(pathHeld, func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-released:
		case <-r.Context().Done():
		}
	})
	all := services.Env().With("SIDESIGN_LOG_LEVEL", "info")
	maps.Copy(all, env)
	return limited{testkit.Start(t, all).WaitForState(chain.Confirmed), services, sync.OnceFunc(func() { close(released) })}
}

func head(path string, length int) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", path, length)
}

func wantOverloaded(t *testing.T, reply testkit.Reply, limit string) {
	t.Helper()
	reply.Want(http.StatusServiceUnavailable, "SIDESIGN_OVERLOADED")
	testkit.Contains(t, reply.Error, limit)
	testkit.Equal(t, "retryable", reply.Retryable, true)
	testkit.Equal(t, "Retry-After", reply.Header.Get("Retry-After"), "1")
}

func wantClosed(t *testing.T, conn *testkit.Conn) {
	t.Helper()
	if rest, err := io.ReadAll(conn.Reader); err != nil || len(rest) > 0 {
		t.Errorf("got %q, %v, want the connection closed", rest, err)
	}
}

func TestABodyOverTheLimitIsRefusedWithoutWaitingForIt(t *testing.T) {
	t.Parallel()
	p := startLimited(t, nil)
	post(t, p.Process, pathRecall, strings.Repeat("x", maxBody)).OK()
	testkit.Dial(t, p.URL).Send(head(pathRecall, maxBody+1)).Reply().Want(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE")
	unending := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", pathRecall, maxBody+1, strings.Repeat("x", maxBody+1))
	testkit.Dial(t, p.URL).Send(unending).Reply().Want(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE")
	testkit.Equal(t, "requests forwarded", len(p.services.Seen(pathRecall)), 1)
}

func TestHeadersOverTheLimitAreRefusedWithoutWaitingForTheirEnd(t *testing.T) {
	t.Parallel()
	p := startLimited(t, nil)
	start := "POST " + pathRecall + " HTTP/1.1\r\nHost: localhost\r\nPadding: "
	testkit.Dial(t, p.URL).Send(start + strings.Repeat("x", maxHeaderBytes-len(start)-4) + "\r\n\r\n").Reply().OK()
	const slack = 4096 // which net/http adds
	testkit.Dial(t, p.URL).Send(start+strings.Repeat("x", maxHeaderBytes+slack)).Reply().Want(http.StatusRequestHeaderFieldsTooLarge, "")
}

func TestAConnectionOverTheLimitIsToldSo(t *testing.T) {
	p := startLimited(t, nil)
	var conns []*testkit.Conn
	for range maxConnections {
		// Once it has had a reply, a connection may idle for longer than this test takes.
		conns = append(conns, testkit.Dial(t, p.URL).Send(head(pathKey, 0)))
		conns[len(conns)-1].Reply().OK()
	}
	wantOverloaded(t, post(t, p.Process, pathRecall, "{}"), "2048 connections")
	testkit.Equal(t, "refused connections", metric(t, p.Process, "sidesign_refused_connections_total"), 1)
	conns[0].Send(head(pathRecall, 0)).Reply().OK()

	_ = conns[0].Close()
	awaitMetric(t, p.Process, "sidesign_open_connections", maxConnections-1)
	post(t, p.Process, pathRecall, "{}").OK()
}

func TestARequestOverALimitOnWhatIsInFlightIsToldSo(t *testing.T) {
	for name, c := range fillings {
		t.Run(name, func(t *testing.T) {
			p := startLimited(t, nil)
			var conns []*testkit.Conn
			for range c.requests {
				conns = append(conns, sendHeld(t, p, head(pathHeld, c.size), c.size))
			}
			testkit.Eventually(t, "the service to hold them all", func() bool { return len(p.services.Seen(pathHeld)) == c.requests })
			wantOverloaded(t, post(t, p.Process, pathRecall, "{}"), overLimit)

			p.release()
			for _, conn := range conns {
				conn.Reply().OK()
			}
			post(t, p.Process, pathRecall, "{}").OK()
		})
	}
}

func TestSlowRequestsAreCutAfterTenSecondsButSlowRepliesAreNot(t *testing.T) {
	t.Parallel()
	p := startLimited(t, testkit.Env{"SIDESIGN_FORWARD_PROXY": "true"})
	waiting := testkit.Dial(t, p.URL).Send(head(pathHeld, 2) + "{}")
	start := time.Now()
	silent := testkit.Dial(t, p.URL)
	slowHead := testkit.Dial(t, p.URL).Send("POST " + pathRecall + " HTTP/1.1\r\n")
	dripping := testkit.Dial(t, p.URL).Send(head(pathRecall, maxBody))
	go func() {
		for range time.Tick(time.Second) {
			if _, err := io.WriteString(dripping, "x"); err != nil {
				return
			}
		}
	}()
	var tunnels []*testkit.Conn
	for _, first := range []string{"", "\x16"} { // nothing, and the first byte of a TLS handshake
		conn := testkit.Dial(t, p.URL)
		must(t, (&agent{conn, conn.Reader}).connect(p.services.Listener.Addr().String()))
		tunnels = append(tunnels, conn.Send(first))
	}

	testkit.Contains(t, dripping.Reply().Want(http.StatusBadRequest, "SIDESIGN_BAD_REQUEST").Error, "within 10s")
	if waited := time.Since(start); waited < readTimeout {
		t.Errorf("a request was cut after %s", waited)
	}
	for _, conn := range append(tunnels, silent, slowHead) {
		wantClosed(t, conn)
	}
	testkit.Equal(t, "requests forwarded", len(p.services.Seen(pathRecall)), 0)
	p.release()
	waiting.Reply().OK()
}
