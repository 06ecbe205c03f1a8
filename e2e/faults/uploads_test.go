//go:build linux

package faults

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"sidesign/internal/testkit"
)

func TestTwoThousandStalledUploadsDoNotExhaustMemory(t *testing.T) {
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
	const half = maxBody / 2
	for name, upload := range map[string]string{
		"of half that size":            head(pathRecall, half) + almost(half),
		"of the largest size over TLS": head(pathRecall, maxBody) + almost(maxBody),
		"of half that size over TLS":   head(pathRecall, half) + almost(half),
		"with a long header":           withHeaders("Padding: " + almost(30_000) + "\r\n"),
		"with many headers":            withHeaders(many.String()),
		"in chunks": fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s",
			pathRecall, maxBody, almost(maxBody)),
	} {
		t.Run(name, func(t *testing.T) {
			if testkit.Race() && name != "in chunks" && name != "of half that size over TLS" {
				t.Skip("the race detector multiplies memory, so two cases are enough to look for races")
			}
			t.Parallel()
			env := testkit.Env{}
			var config *tls.Config
			if strings.HasSuffix(name, "over TLS") {
				config = trusting(t, listenWithTLS(t, env), "localhost")
				config.ClientSessionCache, config.CurvePreferences = tls.NewLRUClientSessionCache(1), []tls.CurveID{tls.X25519}
				config.DynamicRecordSizingDisabled = true // Full records, as OpenSSL sends.
			}
			p := startLimited(t, env)

			// The worst case is all at once, so the connections are opened first. One that
			// has had a reply may idle for as long as the others take.
			conns, sockets := make([]*testkit.Conn, uploads), make([]*net.TCPConn, uploads)
			for i := range conns {
				conns[i] = testkit.Dial(t, p.URL)
				sockets[i] = conns[i].Conn.(*net.TCPConn)
				if config != nil {
					secure(conns[i], config)
				}
				conns[i].Send(head(pathKey, 0)).Reply().OK()
			}
			for _, conn := range conns {
				must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
				conn.Send(upload)
			}
			testkit.Eventually(t, "each upload to be held or its connection closed", func() bool {
				metrics := p.Metrics()
				return numberAfter(t, metrics, "\nsidesign_requests_in_flight ") == numberAfter(t, metrics, "\nsidesign_open_connections ")
			})
			for _, probe := range []string{"/healthz", "/readyz"} {
				testkit.Do(t, http.MethodGet, p.AdminURL+probe, "").OK()
			}

			codes := map[string]int{}
			for i, conn := range conns {
				_ = sockets[i].CloseWrite() // The proxy may have closed it already.
				_, _ = conn.Reader.Peek(1)
				if start, _ := conn.Reader.Peek(conn.Reader.Buffered()); !bytes.Contains(start, []byte("Sidesign-Source")) {
					codes["none"]++ // On a busy machine a head can time out, which gets no reply or net/http's own.
					continue
				}
				codes[conn.Reply().Code]++
			}
			held, refused := codes["SIDESIGN_BAD_REQUEST"], codes["SIDESIGN_OVERLOADED"]
			if held+refused+codes["none"] != uploads || held == 0 || refused == 0 {
				t.Errorf("the uploads were answered with %v", codes)
			}
			awaitMetric(t, p.Process, "sidesign_open_connections", 0)
			wantPeakUnder128MiB(t, p)
		})
	}
}
