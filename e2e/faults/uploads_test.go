//go:build linux

package faults

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"sidesign/internal/testkit"
)

func TestTwoThousandStalledUploadsNeitherExhaustMemoryNorLast(t *testing.T) {
	t.Parallel()
	const uploads = 2000
	almost := func(size int) string { return strings.Repeat("x", size-1) }
	withHeaders := func(lines string) string {
		return strings.Replace(head(pathRecall, maxBody), "\r\n", "\r\n"+lines, 1) + almost(maxBody)
	}
	var many strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&many, "H%d: x\r\n", i)
	}
	const half = maxBuffered/maxInFlight - lengthHeader
	for name, upload := range map[string]string{
		"of the largest size": head(pathRecall, maxBody) + almost(maxBody),
		// At this size the limits on requests and on bytes are both just reached.
		"of half that size":            head(pathRecall, half) + almost(half),
		"of the largest size over TLS": head(pathRecall, maxBody) + almost(maxBody),
		"of half that size over TLS":   head(pathRecall, half) + almost(half),
		"with a long header":           withHeaders("Padding: " + almost(30_000) + "\r\n"),
		"with many headers":            withHeaders(many.String()),
		"in chunks": fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s",
			pathRecall, maxBody, almost(maxBody)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, open := testkit.Env{}, func(conn *testkit.Conn) *testkit.Conn { return conn }
			if strings.HasSuffix(name, "over TLS") {
				config := trusting(t, listenWithTLS(t, env), "localhost")
				config.ClientSessionCache, config.CurvePreferences = tls.NewLRUClientSessionCache(1), []tls.CurveID{tls.X25519}
				config.DynamicRecordSizingDisabled = true // Full records, as OpenSSL sends.
				open = func(conn *testkit.Conn) *testkit.Conn { return secure(conn, config) }
			}
			p := startLimited(t, env)
			dial := func() *testkit.Conn { return open(testkit.Dial(t, p.URL)) }
			conns := stallUploads(t, p, dial, upload, uploads)
			for _, probe := range []string{"/healthz", "/readyz"} {
				testkit.Do(t, http.MethodGet, p.AdminURL+probe, "").OK()
			}

			// Nothing here closes a connection: the proxy must. The scrapes meanwhile make
			// garbage, as other work would, so the heap grows as far as the collector lets it.
			awaitMetric(t, p.Process, "sidesign_open_connections", 0)
			dial().Send(head(pathRecall, 0)).Reply().OK()
			codes := map[string]int{}
			for _, conn := range conns {
				codes[conn.Reply().Code]++
			}
			timedOut, refused := codes["SIDESIGN_BAD_REQUEST"], codes["SIDESIGN_OVERLOADED"]
			if timedOut+refused != uploads || timedOut == 0 || refused == 0 {
				t.Errorf("the uploads were answered with %v", codes)
			}
			wantPeakUnder128MiB(t, p)
		})
	}
}

// oneBurst lets each burst have the machine, so that its first upload has not timed out before its last has begun.
var oneBurst sync.Mutex

func stallUploads(t *testing.T, p limited, dial func() *testkit.Conn, upload string, n int) []*testkit.Conn {
	t.Helper()
	oneBurst.Lock()
	defer oneBurst.Unlock()
	var conns []*testkit.Conn
	for range n {
		conn := dial()
		_, err := io.WriteString(conn, upload)
		must(t, err)
		conns = append(conns, conn)
	}
	if !testkit.Race() { // The memory figure counts only if none had timed out before the last began.
		testkit.Lacks(t, p.Metrics(), "SIDESIGN_BAD_REQUEST")
	}
	return conns
}
