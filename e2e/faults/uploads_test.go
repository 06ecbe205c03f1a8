//go:build linux

package faults

import (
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
		"of half that size":  head(pathRecall, half) + almost(half),
		"with a long header": withHeaders("Padding: " + almost(30_000) + "\r\n"),
		"with many headers":  withHeaders(many.String()),
		"in chunks": fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s",
			pathRecall, maxBody, almost(maxBody)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startLimited(t, nil)
			conns := stallUploads(t, p, upload, uploads)
			for _, probe := range []string{"/healthz", "/readyz"} {
				testkit.Do(t, http.MethodGet, p.AdminURL+probe, "").OK()
			}

			// Nothing here closes a connection: the proxy must. The scrapes meanwhile make
			// garbage, as other work would, so the heap grows as far as the collector lets it.
			awaitMetric(t, p.Process, "sidesign_open_connections", 0)
			post(t, p.Process, pathRecall, "{}").OK()
			codes := map[string]int{}
			for _, conn := range conns {
				codes[conn.Reply().Code]++
			}
			timedOut, refused := codes["SIDESIGN_BAD_REQUEST"], codes["SIDESIGN_OVERLOADED"]
			if timedOut+refused != uploads || timedOut == 0 || refused == 0 {
				t.Errorf("the uploads were answered with %v", codes)
			}
			peak := peakMiB(t, p.Process)
			t.Logf("%d timed out, %d refused, peak memory %d MiB", timedOut, refused, peak)
			if peak >= 128 && !testkit.Race() {
				t.Errorf("the peak was %d MiB, want under 128", peak)
			}
		})
	}
}

// oneBurst lets each burst have the machine, so that its first upload has not timed out before its last has begun.
var oneBurst sync.Mutex

func stallUploads(t *testing.T, p limited, upload string, n int) []*testkit.Conn {
	t.Helper()
	oneBurst.Lock()
	defer oneBurst.Unlock()
	var conns []*testkit.Conn
	for range n {
		conn := testkit.Dial(t, p.URL)
		_, err := io.WriteString(conn, upload)
		must(t, err)
		conns = append(conns, conn)
	}
	if !testkit.Race() { // The memory figure counts only if none had timed out before the last began.
		testkit.Lacks(t, p.Metrics(), "SIDESIGN_BAD_REQUEST")
	}
	return conns
}
