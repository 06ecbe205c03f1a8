//go:build linux

// Package faults tests the built program under crashes, hostile services, full
// disks and overload. Whatever is random comes from the -seed flag.
//
// Tests that mount or make namespaces need root, iproute2 and nftables, and run
// only with TEST_PRIVILEGED=1.
package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

const (
	pathMe        = "/api/v1/agents/me"
	pathChallenge = "/api/v1/agents/challenge"
	pathRegister  = "/api/v1/agents/register"
	pathRecall    = "/api/v1/recall"
	pathKey       = "/v0/key"
	pathNext      = "/v0/tablet/next"

	nextLessonCall = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"next_lesson","arguments":{}}}`
)

var seed = flag.Uint64("seed", 1, "the seed for the choice of faults and moments")

func TestMain(m *testing.M) {
	if isolated() { // The parent has built the program.
		os.Exit(m.Run())
	}
	if flag.Parse(); testing.Short() {
		fmt.Println("-short leaves out this package, whose tests take minutes")
		return
	}
	// The parallel tests mostly wait for timeouts, so the number of cores is too low a default.
	_ = flag.Set("test.parallel", "8")
	testkit.Main(m)
}

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(*seed, 0)) }

func post(t *testing.T, p *testkit.Process, path, body string) testkit.Reply {
	t.Helper()
	return testkit.Do(t, http.MethodPost, p.URL+path, body)
}

// succeed runs a command that must exit with 0.
func succeed(t *testing.T, env testkit.Env, args ...string) *testkit.Process {
	t.Helper()
	p := testkit.Run(t, env, args...)
	if code := p.Wait(); code != 0 {
		t.Fatalf("sidesign %q exited with %d", args, code)
	}
	return p
}

// metric returns the value of a metric that has no labels.
func metric(t *testing.T, p *testkit.Process, name string) int {
	t.Helper()
	return numberAfter(t, p.Metrics(), "\n"+name+" ")
}

func awaitMetric(t *testing.T, p *testkit.Process, name string, want int) {
	t.Helper()
	testkit.Eventually(t, name+" to be "+strconv.Itoa(want), func() bool { return metric(t, p, name) == want })
}

// peakMiB returns the most memory that the process has had resident.
func peakMiB(t *testing.T, p *testkit.Process) int {
	t.Helper()
	return numberAfter(t, testkit.ReadFile(t, "/proc/"+strconv.Itoa(p.Cmd.Process.Pid)+"/status"), "VmHWM:") >> 10
}

func numberAfter(t *testing.T, text, label string) int {
	t.Helper()
	_, rest, found := strings.Cut(text, label)
	if !found {
		t.Fatalf("no %q in:\n%s", label, text)
	}
	value, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	if err != nil {
		t.Fatal(err)
	}
	return int(value)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
