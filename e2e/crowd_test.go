//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// Not parallel: thirty proofs of work would starve the other tests.
func TestThirtyReplicasOnOneNewKeyRegisterOnceAndNoneWaitsOutTheRateLimit(t *testing.T) {
	testkit.Slow(t)
	const replicas, challengesAMinute = 30, 10

	// The sandbox's clock stays in one minute, so the limit never lifts: a replica
	// that needs a challenge of its own stays unready, however slow the machine is.
	// The middle of that minute is near enough to now for signatures to pass.
	minute := time.Now().Truncate(time.Minute).Add(30 * time.Second)
	opts := sandbox.Options{Quotas: true, Difficulty: 22, Now: func() time.Time { return minute }}
	if testkit.Race() {
		opts.Difficulty = 16 // The detector makes hashing many times slower.
	}
	services := testkit.NewServices(t, opts)

	// Processes are launched in turn. Holding the challenges until each replica has
	// asked for one makes the worst case certain: twenty are refused.
	together := make(chan struct{})
	services.Handle(pathChallenge, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-together:
			services.Sandbox.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})

	made := testkit.Run(t, services.Env(), "init")
	testkit.Equal(t, "init's exit code", made.Wait(), 0)
	key := testkit.ReadFile(t, made.StateFile("achromat_agent_key.pem"))
	crowd := make([]*testkit.Process, replicas)
	for i := range crowd {
		// A directory each, as on different nodes: no file lock can help them.
		crowd[i] = testkit.Prepare(t, services.Env())
		testkit.WriteFile(t, crowd[i].StateFile("achromat_agent_key.pem"), key)
	}

	began := time.Now()
	for _, p := range crowd {
		p.Launch()
	}
	testkit.Eventually(t, "every replica to ask for a challenge", func() bool { return len(services.Seen(pathChallenge)) >= replicas })
	close(together)
	for _, p := range crowd {
		p.Listening().WaitForState(chain.Confirmed)
		testkit.Do(t, http.MethodGet, p.AdminURL+"/readyz", "").OK()
	}
	took := time.Since(began)
	t.Logf("%d replicas were ready %s after the first was launched, at %d bits", replicas, took.Round(10*time.Millisecond), opts.Difficulty)

	// A replica that is refused a challenge asks for no other for at least a minute.
	if took >= time.Minute {
		t.Errorf("the crowd took %s, as if it had waited for the rate limit", took)
	}
	refused := 0
	for _, seen := range services.Seen(pathChallenge) {
		if seen.Status == http.StatusTooManyRequests {
			refused++
		}
	}
	if refused < replicas-challengesAMinute {
		t.Errorf("%d challenges were refused, want %d: the limit was not put to the test", refused, replicas-challengesAMinute)
	}
	testkit.Equal(t, "registrations", services.Registrations(), 1)
	for _, p := range crowd {
		testkit.Do(t, http.MethodPost, p.URL+pathRecall, testkit.BlockedCall).OK()
		testkit.Contains(t, made.Stdout(), p.Status().Achromat.PublicKey)
	}
}

// launchHooks starts hooks that share a state directory, each with a call that is checked and allowed.
// The calls differ, or else each would wait for the verdict on the first.
func launchHooks(t *testing.T, env testkit.Env, n int) (hooks []*testkit.Process) {
	for i := range n {
		p := testkit.Prepare(t, env, "hook", "--rules", "../examples/guard/payments.toml")
		p.Cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"tool_name":"send_wire","tool_input":{"amount":%d}}`, n+i))
		hooks = append(hooks, p.Launch())
	}
	return hooks
}

func TestOfManyHooksOnAFirstStartOneRegisters(t *testing.T) {
	services := testkit.NewServices(t, sandbox.Options{})
	const hooks = 30
	services.Handle(pathChallenge, func(w http.ResponseWriter, r *http.Request) { // None is served before all have the need.
		for len(services.Seen(pathMe)) < hooks && r.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		services.Sandbox.ServeHTTP(w, r)
	})
	for _, p := range launchHooks(t, trusting(services), hooks) {
		testkit.Equal(t, "exit code", p.Wait(), 0)
	}
	testkit.Equal(t, "challenges", len(services.Seen(pathChallenge)), 1)
}

func TestHooksWaitOutASlowRegistration(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	services.Once(pathChallenge, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(11 * time.Second) // A proxy's request would have given up.
		services.Sandbox.ServeHTTP(w, r)
	})
	for _, p := range launchHooks(t, trusting(services), 3) {
		testkit.Equal(t, "exit code", p.Wait(), 0)
	}
	testkit.Equal(t, "challenges", len(services.Seen(pathChallenge)), 1)
}

func TestAHookThatDiesOrStopsWhileItRegistersHoldsNobodyForLong(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			services := testkit.NewServices(t, sandbox.Options{})
			services.Once(pathChallenge, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
			env := trusting(services)
			first := launchHooks(t, env, 1)[0]
			testkit.Eventually(t, "the first to ask for a challenge", func() bool { return len(services.Seen(pathChallenge)) == 1 })
			first.Signal(signal)
			for _, p := range launchHooks(t, env, 5) {
				testkit.Equal(t, "exit code", p.Wait(), 0)
			}
			testkit.Equal(t, "challenges", len(services.Seen(pathChallenge)), 2)
		})
	}
}
