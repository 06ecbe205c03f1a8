//go:build linux

package faults

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/net/upstream/upstreamtest"
	"sidesign/internal/testkit"
)

// A trial is one request, and what the service is to do with it.
type trial struct {
	method, path, body string
	idempotencyKey     bool
	fault              *misbehaviour

	arrivals, runs atomic.Int32
	outcome        string
	retryable      bool
}

// The outcomes, besides the proxy's error codes.
const (
	wholeReply = "whole reply"
	broken     = "broken connection"
	abandoned  = "endless reply abandoned"
)

func TestAHostileServiceNeverMakesAPostRunTwiceOrLeaksAnything(t *testing.T) {
	for _, protocol := range []upstreamtest.Protocol{upstreamtest.HTTP1, upstreamtest.HTTP2} {
		t.Run(string(protocol), func(t *testing.T) {
			faults := misbehaviours(protocol)
			trials := drawTrials(10_000, faults)
			hostile := upstreamtest.NewServer(t, protocol, func(w upstreamtest.Reply, r *http.Request) {
				if n, err := strconv.Atoi(r.Header.Get("Trial")); err == nil {
					trials[n].serve(w, r)
				} else if w.Accept() { // The identity check.
					faults[0].act(w, r)
				}
			})
			keyFile := filepath.Join(t.TempDir(), "aigent_key")
			testkit.WriteFile(t, keyFile, "a-key-that-the-service-ignores")
			p := testkit.Start(t, testkit.Env{
				"SIDESIGN_ACHROMAT_URL": hostile.URL.String(), "SIDESIGN_AIGENT_URL": hostile.URL.String(), "SSL_CERT_FILE": hostile.RootsFile,
				"SIDESIGN_AIGENT_KEY_FILE": keyFile, "SIDESIGN_UPSTREAM_TIMEOUT": "500ms", "SIDESIGN_LOG_LEVEL": "info",
			}).WaitForState(chain.Confirmed)
			hostile.HangupAll()
			goroutines, descriptors := atRest(t, p)

			runTrials(t, strings.TrimPrefix(p.URL, "http://"), trials)
			// Before the service hangs up, which would free what the proxy had failed to let go.
			testkit.Eventually(t, "the proxy to give up every stalled and endless reply", func() bool { return hostile.Busy() == 0 })
			judge(t, trials, faults)

			testkit.Eventually(t, fmt.Sprintf("%d goroutines and %d descriptors again", goroutines, descriptors), func() bool {
				hostile.HangupAll()
				return metric(t, p, "go_goroutines") <= goroutines && metric(t, p, "process_open_fds") <= descriptors
			})
			peak := peakMiB(t, p)
			t.Logf("%d connections; back to %d goroutines and %d descriptors; peak memory %d MiB", hostile.Accepted(), goroutines, descriptors, peak)
			if peak >= 256 && !testkit.Race() {
				t.Errorf("the peak of %d MiB is as much as a whole gzip bomb", peak)
			}
		})
	}
}

// atRest returns the medians of several counts, since a scrape can see the remains of the one before.
func atRest(t *testing.T, p *testkit.Process) (goroutines, descriptors int) {
	var g, d []int
	for range 20 {
		g, d = append(g, metric(t, p, "go_goroutines")), append(d, metric(t, p, "process_open_fds"))
	}
	slices.Sort(g)
	slices.Sort(d)
	return g[len(g)/2], d[len(d)/2]
}

func drawTrials(n int, faults []misbehaviour) []*trial {
	requests := [][3]string{
		{http.MethodPost, pathRecall, testkit.BlockedCall},
		{http.MethodPost, "/api/v1/calibrate", testkit.AllowedCall},
		{http.MethodPost, "/api/v1/calibrate", ""},
		{http.MethodGet, pathMe, ""},
		{http.MethodPost, pathNext, `{"instance_id":"a"}`},
		{http.MethodPost, pathNext, ""},
		{http.MethodPost, "/mcp", nextLessonCall},
		{http.MethodGet, "/v0/index", ""},
	}
	var urn []*misbehaviour
	for i := range faults {
		urn = append(urn, slices.Repeat([]*misbehaviour{&faults[i]}, faults[i].weight)...)
	}
	random := newRandom()
	var trials []*trial
	for len(trials) < n {
		request, fault := requests[random.IntN(len(requests))], urn[random.IntN(len(urn))]
		// In the first half connections last, or on HTTP/2 no stall would live to time out.
		if !fault.collateral || len(trials) >= n/2 {
			trials = append(trials, &trial{method: request[0], path: request[1], body: request[2], idempotencyKey: random.IntN(2) == 0, fault: fault})
		}
	}
	return trials
}

func (tr *trial) serve(w upstreamtest.Reply, r *http.Request) {
	if tr.arrivals.Add(1) == 1 && tr.fault.turnAway != nil && tr.fault.turnAway(w) {
		return
	}
	if w.Accept() {
		tr.runs.Add(1)
		tr.fault.act(w, r)
	}
}

func runTrials(t *testing.T, address string, trials []*trial) {
	var next atomic.Int64
	var agents sync.WaitGroup
	for range 32 {
		agents.Go(func() {
			var a *agent
			for n := int(next.Add(1)) - 1; n < len(trials) && !t.Failed(); n = int(next.Add(1)) - 1 {
				var err error
				if a == nil {
					if a, err = dialAgent("tcp", address); err != nil {
						t.Error(err)
						return
					}
				}
				tr := trials[n]
				if err := tr.send(a, address, n); err != nil {
					t.Errorf("%v: %v", tr, err)
				}
				if tr.outcome == broken || tr.outcome == abandoned {
					_, a = a.Close(), nil
				}
			}
			if a != nil {
				_ = a.Close()
			}
		})
	}
	agents.Wait()
}

// send records the trial's outcome. The error is for one that no agent should see.
func (tr *trial) send(a *agent, address string, n int) error {
	req, _ := http.NewRequest(tr.method, "http://"+address+tr.path, strings.NewReader(tr.body))
	req.Header = http.Header{"Trial": {strconv.Itoa(n)}, "Content-Type": {"application/json"}, "Accept-Encoding": {"gzip"}}
	if tr.idempotencyKey {
		req.Header.Set("Idempotency-Key", strconv.Itoa(n))
	}
	_ = a.SetDeadline(time.Now().Add(time.Minute))
	_ = req.Write(a) // The read will fail too.
	resp, err := http.ReadResponse(a.replies, req)
	if err != nil {
		return fmt.Errorf("no status line, which some clients take as leave to send again: %w", err)
	}
	ours := resp.Header.Get(chain.SourceHeader) == "proxy"
	want, endless := tr.fault.body, tr.fault.endless
	if want == bomb() && resp.Header.Get("Content-Encoding") == "" { // It is inflated, to be searched for the AIgent key.
		want, endless = strings.Repeat("\x00", len(huge)), true
	}
	var body []byte
	if endless && !ours {
		body = make([]byte, len(want))
		_, err = io.ReadFull(resp.Body, body)
	} else {
		body, err = io.ReadAll(resp.Body)
	}

	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errors.New("the reply neither ended nor broke off")
	case ours:
		return cmp.Or(err, tr.readError(body))
	case err != nil:
		tr.outcome = broken
	case resp.StatusCode != tr.fault.status || string(body) != want:
		return fmt.Errorf("got %d with %d bytes, %.80q, which the service did not send", resp.StatusCode, len(body), body)
	case endless:
		tr.outcome = abandoned
	case tr.fault.whole:
		tr.outcome = wholeReply
	default:
		return errors.New("a cut reply looks complete")
	}
	return nil
}

func (tr *trial) readError(body []byte) error {
	type coded struct {
		Code      string
		Retryable bool
	}
	var plain coded
	var rpc struct{ Error struct{ Data coded } }
	if tr.path == "/mcp" && json.Unmarshal(body, &rpc) == nil {
		plain = rpc.Error.Data
	} else {
		_ = json.Unmarshal(body, &plain) // What does not parse has no code.
	}
	isWithheld := plain.Code == "SIDESIGN_UNVERIFIED_VERDICT" && tr.path == "/api/v1/calibrate"
	if tr.outcome, tr.retryable = plain.Code, plain.Retryable; !strings.HasPrefix(plain.Code, "SIDESIGN_UPSTREAM_") && !isWithheld {
		return fmt.Errorf("the proxy answered %s", body)
	}
	return nil
}

func judge(t *testing.T, trials []*trial, faults []misbehaviour) {
	t.Helper()
	outcomes, met, delivered := map[string]int{}, map[*misbehaviour]bool{}, map[*misbehaviour]bool{}
	for _, tr := range trials {
		runs := tr.runs.Load()
		outcomes[tr.outcome]++
		met[tr.fault] = met[tr.fault] || runs > 0
		delivered[tr.fault] = delivered[tr.fault] || tr.outcome == wholeReply
		switch {
		case tr.method != http.MethodPost:
		case runs > 1:
			t.Fatalf("%v: it ran %d times", tr, runs)
		case runs == 1 && tr.retryable:
			t.Fatalf("%v: it ran, yet %s says that it is retryable", tr, tr.outcome)
		}
	}
	t.Logf("outcomes: %v", outcomes)
	if t.Failed() {
		return
	}
	// A proxy that failed every request would pass all the rest.
	for i := range faults {
		if fault := &faults[i]; !met[fault] || fault.whole && !delivered[fault] {
			t.Errorf("%s: it never came about, or its whole reply never reached an agent", fault.name)
		}
	}
	for _, outcome := range []string{broken, abandoned, "SIDESIGN_UPSTREAM_INTERRUPTED", "SIDESIGN_UPSTREAM_TIMEOUT"} {
		if outcomes[outcome] == 0 {
			t.Errorf("no request ended with %s", outcome)
		}
	}
}

func (tr *trial) String() string {
	return fmt.Sprintf("%s %s with %d bytes (Idempotency-Key: %t) met by %q", tr.method, tr.path, len(tr.body), tr.idempotencyKey, tr.fault.name)
}
