// Package testkit runs the real sidesign binary against services on loopback.
// Only tests import it.
package testkit

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/chain"
	_ "sidesign/internal/cli" // so that go test's cache notices any change to the program
	"sidesign/internal/observe/admin"
)

const binaryVariable = "TESTKIT_BINARY"

// Main builds the program, runs the tests and exits. Call it from TestMain.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "sidesign-test-")
	if err != nil {
		panic(err)
	}
	binary := filepath.Join(dir, "sidesign")
	_ = os.Chmod(dir, 0o755) // Some tests run it as another user.
	_ = os.Setenv(binaryVariable, binary)
	code := 1
	if out, err := exec.Command("go", "build", "-ldflags=-w", fmt.Sprint("-race=", Race()), "-o", binary,
		"sidesign").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "cannot build sidesign: %v\n%s", err, out)
	} else {
		code = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// Slow skips a test under -short. It is for one that waits for timeouts or reloads, or starts many processes.
func Slow(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the slow tests")
	}
}

// Binary returns the path of the program that [Main] has built.
func Binary() string { return os.Getenv(binaryVariable) }

// Race reports whether the tests, and so the program, have the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// An Env is a process's settings.
type Env map[string]string

// With returns a copy of e with more settings, given as name, value, name, value.
func (e Env) With(pairs ...string) Env {
	out := Env{}
	maps.Copy(out, e)
	for pair := range slices.Chunk(pairs, 2) {
		out[pair[0]] = pair[1]
	}
	return out
}

// A Process is a run of the program. The test's end kills it.
type Process struct {
	URL, AdminURL string // set by [Start]
	Env           Env
	Cmd           *exec.Cmd

	t              testing.TB
	stdout, stderr output
	exited         chan struct{}
}

// Prepare returns a process that is ready for [Process.Launch]. It inherits only
// PATH. What env leaves unset is made safe: free ports, a new state directory,
// and services at which nothing listens.
func Prepare(t testing.TB, env Env, args ...string) *Process {
	t.Helper()
	home := t.TempDir()
	p := &Process{t: t, exited: make(chan struct{}), Cmd: exec.Command(Binary(), args...), Env: Env{
		"PATH": os.Getenv("PATH"), "HOME": home, "TMPDIR": home, "GORACE": "atexit_sleep_ms=0",
		"SIDESIGN_LISTEN": "127.0.0.1:0", "SIDESIGN_ADMIN_LISTEN": "127.0.0.1:0", "SIDESIGN_LOG_LEVEL": "debug",
		"SIDESIGN_STATE_DIR":    filepath.Join(home, "state"),
		"SIDESIGN_ACHROMAT_URL": "http://127.0.0.1:1", "SIDESIGN_AIGENT_URL": "http://127.0.0.1:2",
	}}
	maps.Copy(p.Env, env)
	for name, value := range p.Env {
		p.Cmd.Env = append(p.Cmd.Env, name+"="+value)
	}
	p.Cmd.Stdout, p.Cmd.Stderr, p.Cmd.WaitDelay = &p.stdout, &p.stderr, time.Second
	return p
}

// Launch starts the process and does not wait for it.
func (p *Process) Launch() *Process {
	p.t.Helper()
	if err := p.Cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		_ = p.Cmd.Wait()
		close(p.exited)
	}()
	p.t.Cleanup(func() {
		p.Kill()
		logs := p.Logs()
		if strings.Contains(logs, "DATA RACE") || strings.Contains(logs, "panic") {
			p.t.Errorf("sidesign %q raced or panicked", p.Cmd.Args[1:])
		}
		if p.t.Failed() {
			p.t.Logf("the log of sidesign %q ends:\n%s", p.Cmd.Args[1:], logs[max(len(logs)-6000, 0):])
		}
	})
	return p
}

// Listening waits until the process listens, and sets its URLs.
func (p *Process) Listening() *Process {
	p.t.Helper()
	line := p.WaitForLog("listening")
	p.URL, p.AdminURL = "http://"+line.Listen, "http://"+line.Admin
	return p
}

// Start runs the program and waits until it listens.
func Start(t testing.TB, env Env, args ...string) *Process {
	t.Helper()
	return Prepare(t, env, args...).Launch().Listening()
}

// Run runs the program to its end.
func Run(t testing.TB, env Env, args ...string) *Process {
	t.Helper()
	p := Prepare(t, env, args...).Launch()
	p.Wait()
	return p
}

// Wait returns the exit code once the process has ended.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(2 * time.Minute):
		p.t.Fatal("sidesign did not exit")
	}
	return p.Cmd.ProcessState.ExitCode()
}

// Signal sends sig to the process.
func (p *Process) Signal(sig syscall.Signal) { _ = p.Cmd.Process.Signal(sig) }

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill ends the process without warning.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill()
	<-p.exited
}

// Stdout returns what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Logs returns its standard error so far.
func (p *Process) Logs() string { return p.stderr.String() }

// StateFile returns the path of a file in its state directory.
func (p *Process) StateFile(name string) string {
	return filepath.Join(p.Env["SIDESIGN_STATE_DIR"], name)
}

// A LogLine has the fields of the JSON log that tests look at.
type LogLine struct {
	Level, Msg, Listen, Admin, Error                  string
	Client, Service, Method, Path, Host, Source, Code string
	Status                                            int
	Nonce, Verdict                                    string
	BodySHA256                                        string `json:"body_sha256"`
	ReceiptID                                         string `json:"receipt_id"`
}

// LogLines returns the lines so far whose message contains text.
func (p *Process) LogLines(text string) []LogLine {
	var lines []LogLine
	for raw := range strings.Lines(p.Logs()) {
		var line LogLine
		if json.Unmarshal([]byte(raw), &line) == nil && strings.Contains(line.Msg, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

// WaitForLog returns the first line whose message contains text, once there is one.
func (p *Process) WaitForLog(text string) LogLine {
	p.t.Helper()
	Eventually(p.t, "a log line with "+text, func() bool {
		select {
		case <-p.exited:
			return true
		default:
			return len(p.LogLines(text)) > 0
		}
	})
	lines := p.LogLines(text)
	if len(lines) == 0 {
		p.t.Fatalf("sidesign exited without logging %q", text)
	}
	return lines[0]
}

// Status returns /status.
func (p *Process) Status() (status admin.Status) {
	p.t.Helper()
	Do(p.t, http.MethodGet, p.AdminURL+"/status", "").Decode(&status)
	return status
}

// Metrics returns /metrics.
func (p *Process) Metrics() string {
	p.t.Helper()
	return Do(p.t, http.MethodGet, p.AdminURL+"/metrics", "").Body
}

// WaitForState waits until the Achromat identity is in the given state.
func (p *Process) WaitForState(state chain.KeyState) *Process {
	p.t.Helper()
	Eventually(p.t, "the identity to be "+string(state), func() bool { return p.Status().Achromat.State == state })
	return p
}

// Eventually waits for a condition, and fails the test if it takes a minute.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for !condition() {
		select {
		case <-ctx.Done():
			t.Fatalf("gave up waiting for %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}
