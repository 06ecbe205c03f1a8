//go:build linux

package faults

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

// Each check is sent by more agents than the listener has room for, or by many, and Achromat answers none.
func TestManyChecksAtOnceTakeLittleMemory(t *testing.T) {
	t.Parallel()
	if testkit.Race() {
		t.Skip("the race detector multiplies memory")
	}
	const size, calibrate = 1<<20 - 300, "/api/v1/calibrate"
	deep := strings.Repeat(`{"`+strings.Repeat("k", 128)+`":`, 6) + `{"a":[` + repeated("0", 1200) + `]}` + strings.Repeat("}", 6)
	for name, c := range map[string]struct {
		arguments, private string
		agents             int
		isSent             bool
	}{
		"many pointers":         {`{"a":1}`, repeated(`"/a"`, size), 24, false},
		"long pointers":         {`{"a":1}`, repeated(`"`+strings.Repeat("/params", 15)+"/a."+strings.Repeat("b", 2000)+`"`, size), 24, false},
		"a large private value": {`{"a":[` + repeated("0", size) + `]}`, `"/a"`, 24, true},
		"masks under long keys": {deep, `"/a/*"`, 400, true},
	} {
		t.Run(name, func(t *testing.T) {
			p, release := startLimited(t, nil), make(chan struct{})
			defer close(release)
			p.services.Handle(calibrate, func(http.ResponseWriter, *http.Request) { <-release })
			for n := range c.agents { // Each call differs, or it would wait for its twin's verdict.
				body := recallWith(`{"n":` + strconv.Itoa(n) + "," + c.arguments[1:] + `,"private":[` + c.private + `]`)
				request := strings.Replace(head(pathCheck, len(body)), "\r\n", "\r\nConnection: close\r\n", 1) + body
				_, _ = io.WriteString(testkit.Dial(t, p.URL), request) // It may be refused midway.
			}
			testkit.Eventually(t, "each to be held or refused", func() bool {
				held := len(p.services.Seen(calibrate))
				return held > 0 == c.isSent && held == metric(t, p.Process, "sidesign_open_connections")
			})
			wantPeakUnder128MiB(t, p)
		})
	}
}
