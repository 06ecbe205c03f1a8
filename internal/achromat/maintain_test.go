package achromat

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"sidesign/internal/chain"
	"sidesign/internal/net/upstream"
	"sidesign/internal/sandbox"
	"sidesign/signer"
)

// A rig is a Keeper and the sandbox on one clock, which moves only when the
// test lets a wait pass. So hours of backing off take no time.
type rig struct {
	*Keeper
	transport *Transport
	t         *testing.T
	logs      *observer.ObservedLogs
	waits     chan pause

	mu     sync.Mutex
	time   time.Time
	faults map[string]http.HandlerFunc
	calls  []string // paths
}

type pause struct {
	length time.Duration
	over   chan time.Time
}

func newRig(t *testing.T, faults map[string]http.HandlerFunc) *rig {
	r := &rig{t: t, waits: make(chan pause, 100), time: time.Now(), faults: faults}
	offline := sandbox.New(sandbox.Options{Difficulty: 16, Now: r.now})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Date", r.now().UTC().Format(http.TimeFormat))
		r.mu.Lock()
		r.calls = append(r.calls, req.URL.Path)
		handler := r.faults[req.URL.Path]
		r.mu.Unlock()
		if handler == nil {
			handler = offline.ServeHTTP
		}
		handler(w, req)
	}))
	t.Cleanup(server.Close)

	origin, _ := url.Parse(server.URL)
	core, logs := observer.New(zap.InfoLevel)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	r.logs, r.Keeper = logs, NewKeeper(Options{Client: upstream.NewClient(origin, upstream.Options{Transport: transport, Timeout: time.Minute}), Log: zap.New(core)})
	r.transport = NewTransport(r.Keeper)
	r.clock.raw, r.clock.after = r.now, func(d time.Duration) <-chan time.Time {
		p := pause{d, make(chan time.Time, 1)}
		r.waits <- p
		return p.over
	}
	r.Use(t.Context(), signer.GenerateKey())
	t.Cleanup(r.Wait)
	return r
}

func (r *rig) now() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.time
}

func (r *rig) count(path string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(strings.Join(r.calls, " "), path)
}

func (r *rig) heal() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults = nil
}

// waiting returns the wait that the identity has settled into, or false once it is confirmed.
func (r *rig) waiting() (pause, bool) {
	for giveUp := time.After(time.Minute); ; {
		v := r.current.Load().snapshot()
		if v.State == chain.Confirmed {
			return pause{}, false
		}
		select {
		case p := <-r.waits:
			return p, true
		case <-v.outdated:
		case <-giveUp:
			r.t.Fatal("the identity neither waits nor is confirmed")
		}
	}
}

func (r *rig) pass(p pause) {
	r.mu.Lock()
	r.time = r.time.Add(p.length)
	r.mu.Unlock()
	p.over <- time.Time{}
}

// finish lets every wait pass until the identity is confirmed, and returns them.
func (r *rig) finish(first pause) (waits []time.Duration, total time.Duration) {
	for p, ok := first, true; ok; p, ok = r.waiting() {
		waits, total = append(waits, p.length), total+p.length
		if len(waits) > 500 {
			r.t.Fatal("the identity is never confirmed")
		}
		r.pass(p)
	}
	return waits, total
}

func (r *rig) request() error {
	resp, err := r.transport.Handle(r.t.Context(), Describe(nil, nil).NewRequest(chain.Principal{}, http.MethodGet, &url.URL{Path: pathMe}))
	if err == nil {
		_ = resp.Body.Close()
	}
	return err
}

func refuse(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"success":false,"code":%q}`, code)
	}
}

func TestEachRefusalIsWaitedOutForAsLongAsItCallsFor(t *testing.T) {
	const soon = time.Second
	for _, c := range []struct {
		status      int
		code        string
		least, most time.Duration
	}{
		{400, "INVALID_REQUEST", 0, soon}, {400, "CHALLENGE_INVALID", 0, soon}, {400, "INVALID_CHALLENGE", 0, soon},
		{400, "CHALLENGE_EXPIRED", 0, soon}, {400, "CHALLENGE_WRONG_NETWORK", 0, soon}, {400, "POW_INVALID", 0, soon},
		{401, "PROOF_OF_POSSESSION_FAILED", 0, soon}, {409, "CHALLENGE_USED", 0, soon}, {409, "AGENT_KEY_EXISTS", 0, soon},
		{503, "SERVICE_MISCONFIGURED", 0, soon}, {400, "CLIENT_IP_UNAVAILABLE", 0, soon},
		{429, "RATE_LIMITED", time.Minute, 75 * time.Second}, {429, "REGISTRATION_LIMIT", time.Hour, 70 * time.Minute},
	} {
		t.Run(c.code, func(t *testing.T) {
			r := newRig(t, map[string]http.HandlerFunc{pathRegister: refuse(c.status, c.code)})
			first, _ := r.waiting()
			status, long := r.Status(), c.code == "REGISTRATION_LIMIT"
			if status.Ready || !strings.Contains(status.Cause, c.code) || (status.State == chain.Limited) != long {
				t.Errorf("status %+v", status)
			}

			r.heal()
			waits, total := r.finish(first)
			if total < c.least || total > c.most {
				t.Errorf("waited %s, want %s to %s", total, c.least, c.most)
			}
			for _, wait := range waits[:len(waits)-1] {
				if long && wait != time.Minute || !long && wait != 0 && (wait < 2*time.Second || wait > 3*time.Second) {
					t.Errorf("asked again after %s", wait)
				}
			}
			if r.count(pathChallenge) != 2 || r.count(pathMe) != len(waits)+1 {
				t.Errorf("%d challenges and %d checks around %d waits", r.count(pathChallenge), r.count(pathMe), len(waits))
			}
		})
	}
}

func TestALastingFaultStaysUnderTheOnboardingLimit(t *testing.T) {
	for code, most := range map[string]int{"CHALLENGE_WRONG_NETWORK": 9, "AGENT_KEY_EXISTS": 9, "POW_INVALID": 3} {
		r := newRig(t, map[string]http.HandlerFunc{pathRegister: refuse(http.StatusBadRequest, code)})
		for start := r.now(); r.now().Sub(start) < time.Minute; {
			p, _ := r.waiting()
			r.pass(p)
		}
		if n := r.count(pathChallenge); n < 3 || n > most {
			t.Errorf("%s: %d challenges in the first minute, want 3 to %d", code, n, most)
		}
	}
}

func TestAnAbsentServiceIsRetriedSoonAndThenSteadily(t *testing.T) {
	r := newRig(t, map[string]http.HandlerFunc{pathMe: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }})
	var p pause
	for i := range 12 {
		p, _ = r.waiting()
		if i == 0 && p.length > 2*time.Second || p.length+checkTimeout > 30*time.Second || i > 5 && p.length < 10*time.Second {
			t.Errorf("wait %d is %s", i, p.length)
		}
		if status := r.Status(); !status.Ready || status.State != chain.Unconfirmed || status.Cause == "" {
			t.Errorf("status %+v", status)
		}
		if i == 11 {
			r.heal()
		}
		r.pass(p)
	}
	if _, waits := r.waiting(); waits {
		t.Error("the identity was not confirmed once the service was back")
	}
}

func TestAPageThatIsNotTheServicesConfirmsNothing(t *testing.T) {
	r := newRig(t, map[string]http.HandlerFunc{pathMe: func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<h1>Log in</h1>") }})
	if _, waits := r.waiting(); !waits || r.count(pathChallenge) > 0 {
		t.Errorf("status %+v after %d challenges", r.Status(), r.count(pathChallenge))
	}
}

func challengeOf(algorithm string, bits int, lifetime time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"challenge_id":"id","challenge":%q,"algorithm":%q,"difficulty_bits":%d,"expires_at":%q}`,
			strings.Repeat("c", 43), algorithm, bits, time.Now().Add(lifetime).Format(time.RFC3339Nano))
	}
}

func TestAnUnsolvableChallengeIsRefusedAndRequestsDoNotWaitForIt(t *testing.T) {
	for cause, handler := range map[string]http.HandlerFunc{
		"argon2": challengeOf("argon2", 16, time.Minute), "41": challengeOf("sha256-hashcash-v1", 41, time.Minute),
	} {
		r := newRig(t, map[string]http.HandlerFunc{pathChallenge: handler})
		r.transport.registrationWait = time.Hour
		r.waiting()
		p := chain.ErrorFrom(r.request(), http.MethodGet)
		if p.Code != "SIDESIGN_NOT_READY" || !strings.Contains(p.Message, cause) || p.RetryAfter < longWait || r.count(pathRegister) > 0 {
			t.Errorf("got %+v after %d registrations", p, r.count(pathRegister))
		}
	}
}

func TestALongSolveShowsProgressAndEndsWithItsChallenge(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for seconds, which -short leaves out")
	}
	r := newRig(t, map[string]http.HandlerFunc{pathChallenge: challengeOf("sha256-hashcash-v1", 40, 1500*time.Millisecond)})
	first, _ := r.waiting()
	if cause := r.Status().Cause; !strings.Contains(cause, "expired") || r.logs.FilterMessage("solving the proof of work").Len() == 0 {
		t.Errorf("cause %q, log %v", cause, r.logs.All())
	}
	r.heal()
	r.finish(first)
}

func TestARequestGivesUpOnARegistrationThatDrags(t *testing.T) {
	r := newRig(t, map[string]http.HandlerFunc{pathChallenge: refuse(http.StatusTooManyRequests, "RATE_LIMITED")})
	r.transport.registrationWait = time.Millisecond
	r.waiting()
	if p := chain.ErrorFrom(r.request(), http.MethodGet); p.Status != http.StatusServiceUnavailable || !strings.Contains(p.Message, "RATE_LIMITED") {
		t.Errorf("got %+v", p)
	}
}

func TestRegisterGivesUpRatherThanWaitAnHour(t *testing.T) {
	r := newRig(t, map[string]http.HandlerFunc{pathRegister: refuse(http.StatusTooManyRequests, "REGISTRATION_LIMIT")})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := NewKeeper(r.opts).Register(ctx, signer.GenerateKey()); err == nil || !strings.Contains(err.Error(), "REGISTRATION_LIMIT") {
		t.Errorf("got %v", err)
	}
}
