//go:build linux

package faults

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

func TestSixtyAgentsThatStopReadingTheirStreamsTakeLittleMemory(t *testing.T) {
	t.Parallel()
	const agents = 60
	var stalled atomic.Int32
	event := "data: " + strings.Repeat("x", 16<<10) + "\n\n"
	services := testkit.NewTLSServices(t, sandbox.Options{})
	services.Handle("/mcp", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		blocked := time.AfterFunc(time.Minute, func() { stalled.Add(1) })
		defer blocked.Stop()
		for err := error(nil); err == nil; _, err = io.WriteString(w, event) {
			blocked.Reset(2 * time.Second)
		}
	})
	p := testkit.Start(t, services.Env())
	for range agents {
		testkit.Dial(t, p.URL).Send("GET /mcp HTTP/1.1\r\nHost: localhost\r\n\r\n")
	}
	testkit.Eventually(t, "every stream to stall", func() bool { return stalled.Load() >= agents })

	post(t, p, pathNext, "").OK()
	peak := peakMiB(t, p)
	if t.Logf("peak memory %d MiB", peak); peak >= 64 && !testkit.Race() {
		t.Error("that is not under 64 MiB")
	}
}
