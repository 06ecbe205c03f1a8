//go:build unix

package e2e

import (
	"bufio"
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/testkit"
)

// piped launches p with its standard error on a pipe, and reads as far as its address.
func piped(t *testing.T, p *testkit.Process) (*os.File, *bufio.Scanner) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	_ = r.SetReadDeadline(time.Now().Add(time.Minute))
	p.Cmd.Stderr = w
	p.Launch()
	_ = w.Close()
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		var line testkit.LogLine
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Msg == "listening" {
			p.URL, p.AdminURL = "http://"+line.Listen, "http://"+line.Admin
			return r, lines
		}
	}
	t.Fatal("sidesign did not listen")
	return nil, nil
}

func droppedLines(p *testkit.Process) bool {
	metrics := p.Metrics()
	return strings.Contains(metrics, "\nsidesign_log_lines_dropped_total ") && !strings.Contains(metrics, "\nsidesign_log_lines_dropped_total 0\n")
}

// floodLog makes requests until the log has no room for their lines.
func floodLog(t *testing.T, p *testkit.Process) {
	t.Helper()
	testkit.Eventually(t, "lines to be dropped", func() bool {
		for range 500 {
			testkit.Do(t, "GET", p.URL+"/api/v1/admin/"+strings.Repeat("x", 2000), "")
		}
		return droppedLines(p)
	})
}

func TestTheProxyOutlivesItsLogsReader(t *testing.T) {
	t.Parallel()
	proxy := testkit.Prepare(t, nil, "serve", "--sandbox")
	reader, _ := piped(t, proxy)
	_ = reader.Close()
	testkit.Eventually(t, "lines to be dropped", func() bool {
		testkit.Do(t, "GET", proxy.URL+pathMe, "").OK()
		return droppedLines(proxy)
	})
	testkit.Equal(t, "exit code", proxy.Stop(), 0)
}

func TestAHungLogReaderHoldsUpNeitherRequestsNorTheExit(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy := testkit.Prepare(t, nil, "serve", "--sandbox")
	_, lines := piped(t, proxy)
	floodLog(t, proxy)
	testkit.Do(t, "GET", proxy.URL+pathMe, "").OK()

	for lines.Scan() && !strings.Contains(lines.Text(), "dropped log lines") {
		if !json.Valid(lines.Bytes()) {
			t.Fatalf("a line is not whole: %s", lines.Text())
		}
	}
	testkit.Contains(t, lines.Text(), `"lines":`)

	for range 500 { // More than a pipe holds.
		testkit.Do(t, "GET", proxy.URL+"/api/v1/admin/"+strings.Repeat("x", 2000), "")
	}
	testkit.Equal(t, "exit code", proxy.Stop(), 0)
}

func TestTheLastErrorDoesNotWaitForAHungLogReader(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	_ = w.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
	_, _ = w.Write(make([]byte, 4<<20)) // It fills the pipe.
	p := testkit.Prepare(t, testkit.Env{"SIDESIGN_LISTEN": "nonsense"})
	p.Cmd.Stderr = w
	testkit.Equal(t, "exit code", p.Launch().Wait(), 2)
}

func TestASecondSignalRightAfterTheFirstEndsTheProcess(t *testing.T) {
	t.Parallel()
	for range 10 {
		proxy := testkit.Start(t, testkit.Env{"SIDESIGN_SHUTDOWN_DELAY": "1h"})
		// Two of one kind could merge in the kernel.
		proxy.Signal(syscall.SIGINT)
		proxy.Signal(syscall.SIGTERM)
		if proxy.Wait() == 0 {
			t.Error("it claims to have stopped in good order")
		}
	}
}
