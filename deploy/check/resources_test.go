//go:build linux

package check

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/testkit"
)

// number returns what the pattern's group matches in text.
func number(t *testing.T, pattern, text string) float64 {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in %.200q", pattern, text)
	}
	n, err := strconv.ParseFloat(match[1], 64)
	must(t, err)
	return n
}

// measure holds a container's memory against its request and its limit, and
// logs the figures. Dial reaches the proxy listener.
func measure(n node, token string, dial func() (net.Conn, error)) {
	const requests, stalledUploads = 2000, 2000
	t := n.t
	resources := n.pod.container(t, "sidesign").Resources
	p := n.start().WaitForState(chain.Confirmed)
	peak := func(when, bound string) {
		t.Helper()
		mib := number(t, `VmHWM:\s+(\d+) kB`, testkit.ReadFile(t, fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid))) / 1024
		t.Logf("%s: %.0f MiB at most, of %s", when, mib, bound)
		if mib > number(t, `^(\d+)Mi$`, bound) {
			t.Error("that is too much")
		}
	}
	cpu := func() float64 { return number(t, `\nprocess_cpu_seconds_total (\S+)`, p.Metrics()) }
	peak("registered", resources.Requests["memory"])

	connect := func() net.Conn {
		conn, err := dial()
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		return conn
	}
	head := "POST " + pathCalibrate + " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + token + "\r\nContent-Length: 65536\r\n\r\n"

	// This route has no quota to run out of.
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return connect(), nil }}
	before := cpu()
	for range requests {
		testkit.DoVia(t, transport, http.MethodGet, "http://localhost"+pathMe, "", "Authorization", "Bearer "+token).OK()
	}
	t.Logf("%.2f ms of CPU for each signed request", (cpu()-before)*1000/requests)
	peak("after signing", resources.Requests["memory"])

	for range stalledUploads {
		// A write may fail: the proxy refuses what it has no room for.
		_, _ = io.WriteString(connect(), head+strings.Repeat(" ", 65000))
	}
	t.Logf("%.0f connections are open", number(t, `\nsidesign_open_connections (\S+)`, p.Metrics()))
	peak("with stalled uploads", "128Mi") // The sidecar's limit, and the signer's request.
	testkit.Contains(t, resources.Requests["memory"]+" "+resources.Limits["memory"], "128Mi")
}

func TestSidecarFitsItsResources(t *testing.T) {
	n, _ := deploy(t, "deploy/examples/forward-proxy")
	measure(n, "none", func() (net.Conn, error) { return net.Dial("tcp", "127.0.0.1:8642") })
}

func TestSignerFitsItsResources(t *testing.T) {
	r := newRelease(t)
	measure(r.install("1", most), r.token, func() (net.Conn, error) { return tls.Dial("tcp", podIP+":8642", r.transport.TLSClientConfig) })
}
