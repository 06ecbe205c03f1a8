//go:build unix

package e2e

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
	"sidesign/signer"
)

const achromatKeyFile = "achromat_agent_key.pem"

// together runs f on n goroutines at once.
func together(n int, f func()) {
	var group sync.WaitGroup
	for range n {
		group.Go(f)
	}
	group.Wait()
}

func TestAFirstStartSavesAKeyAsksAndRegistersOnOneConnection(t *testing.T) {
	t.Parallel()
	for _, services := range []*testkit.Services{testkit.NewServices(t, sandbox.Options{}), testkit.NewTLSServices(t, sandbox.Options{})} {
		env := services.Env().With("ACHROMAT_REF", "launch-post")
		var savedFirst atomic.Bool
		services.Once(pathMe, func(w http.ResponseWriter, r *http.Request) {
			key, err := signer.ParseKey([]byte(testkit.ReadFile(t, env["SIDESIGN_STATE_DIR"]+"/"+achromatKeyFile)), nil)
			savedFirst.Store(err == nil && key.PublicKey() == r.Header.Get("Achromat-Agent-Key"))
			services.Sandbox.ServeHTTP(w, r)
		})
		proxy := testkit.Start(t, env).WaitForState(chain.Confirmed)

		seen := services.Seen("")
		var order []string
		for _, request := range seen {
			order = append(order, request.RequestURI)
		}
		testkit.Equal(t, "calls", strings.Join(order, " "), pathMe+" "+pathChallenge+"?ref=launch-post "+pathRegister+"?ref=launch-post")
		testkit.Equal(t, "connection", seen[1].RemoteAddr, seen[2].RemoteAddr)
		testkit.Equal(t, "saved before the service heard of it", savedFirst.Load(), true)
		testkit.Equal(t, "key's mode", modeOf(t, proxy.StateFile(achromatKeyFile)), 0o600)
		testkit.Equal(t, "directory's mode", modeOf(t, proxy.StateFile("")), 0o700)

		key := proxy.Status().Achromat.PublicKey
		proxy.Stop()
		testkit.Equal(t, "key after a restart", testkit.Start(t, env).WaitForState(chain.Confirmed).Status().Achromat.PublicKey, key)
		testkit.Equal(t, "challenges", len(services.Seen(pathChallenge)), 1)
	}
}

func TestSeveralFirstStartsAtOnceMakeOneIdentityAndGetOneAIgentKey(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	env := services.Env()
	var proxies []*testkit.Process
	for range 6 {
		proxies = append(proxies, testkit.Prepare(t, env).Launch())
	}
	for _, proxy := range proxies {
		testkit.Equal(t, "key", proxy.Listening().WaitForState(chain.Confirmed).Status().Achromat.PublicKey, proxies[0].Status().Achromat.PublicKey)
	}
	testkit.Equal(t, "registrations", services.Registrations(), 1)
	testkit.Equal(t, "AIgent keys before any is needed", len(services.Seen(pathKey)), 0)

	var turn atomic.Int32
	together(30, func() {
		testkit.Do(t, "POST", proxies[int(turn.Add(1))%len(proxies)].URL+pathNext, `{"unit_id":"01"}`).OK()
	})
	testkit.Equal(t, "AIgent keys", len(services.Seen(pathKey)), 1)
}

func TestRequestsWaitForARegistrationButPublicRoutesDoNot(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	release := make(chan struct{})
	services.Once(pathRegister, func(w http.ResponseWriter, r *http.Request) {
		<-release
		services.Sandbox.ServeHTTP(w, r)
	})
	proxy := testkit.Start(t, services.Env()).WaitForState(chain.Registering)
	testkit.Do(t, "GET", proxy.AdminURL+"/healthz", "").OK()
	testkit.Do(t, "GET", proxy.AdminURL+"/readyz", "").Want(503, "")
	testkit.Do(t, "GET", proxy.URL+"/api/v1/health", "").OK()

	go func() {
		defer close(release)
		testkit.Eventually(t, "the requests to wait", func() bool { return strings.Contains(proxy.Metrics(), "sidesign_requests_in_flight 5") })
	}()
	together(5, func() { testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).OK() })
	testkit.Equal(t, "recalls sent", len(services.Seen(pathRecall)), 5)
	testkit.Do(t, "GET", proxy.AdminURL+"/readyz", "").OK()
}

func TestAKeyThatTheServiceForgetsIsRegisteredAgainOnce(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, services := sidecar(t)
	amnesiac := sandbox.New(sandbox.Options{Difficulty: 16})
	for _, path := range []string{pathMe, pathChallenge, pathRegister, pathRecall} {
		services.Handle(path, amnesiac.ServeHTTP)
	}
	together(20, func() { testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).OK() })
	testkit.Equal(t, "challenges", len(services.Seen(pathChallenge)), 2)
}

func TestALost201CostsNoSecondRegistration(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	services.Once(pathRegister, services.LoseReply())
	testkit.Start(t, services.Env()).WaitForState(chain.Confirmed)
	testkit.Equal(t, "attempts", len(services.Seen(pathRegister)), 1)
}

func TestAConnectionThatDropsAfterTheChallengeIsRedialled(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	services.Once(pathChallenge, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		services.Sandbox.ServeHTTP(w, r)
	})
	testkit.Start(t, services.Env()).WaitForState(chain.Confirmed)
	testkit.Equal(t, "challenges", len(services.Seen(pathChallenge)), 1)
}

func TestASpentAllowanceGets503WithItsCauseAndLeavesTheOtherServiceWorking(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	services.Handle(pathRegister, testkit.Refuse(429, "REGISTRATION_LIMIT"))
	proxy := testkit.Start(t, services.Env()).WaitForState(chain.Limited)
	reply := testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).Want(503, "SIDESIGN_NOT_READY")
	testkit.Contains(t, reply.Error, "REGISTRATION_LIMIT", "ACHROMAT_AGENT_KEY_FILE")
	if wait, _ := time.ParseDuration(reply.Header.Get("Retry-After") + "s"); wait < 58*time.Minute || !reply.Retryable {
		t.Errorf("Retry-After is %s in %s", wait, reply.Body)
	}
	testkit.Do(t, "GET", proxy.AdminURL+"/readyz", "").Want(503, "")
	testkit.Do(t, "POST", proxy.URL+pathNext, "").OK()
	testkit.Equal(t, "recalls sent", len(services.Seen(pathRecall)), 0)
}

func TestAnOutageAtTheStartLeavesTheProxyReadyAndSigning(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	services.Handle(pathMe, testkit.Answer(503, "<h1>Starting</h1>"))
	services.Once(pathRecall, testkit.Answer(200, "{}"))
	proxy := testkit.Start(t, services.Env())
	testkit.Eventually(t, "readiness", func() bool { return testkit.Do(t, "GET", proxy.AdminURL+"/readyz", "").Status == 200 })
	testkit.Equal(t, "state", proxy.Status().Achromat.State, chain.Unconfirmed)
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).OK()
	testkit.Equal(t, "length of the signature", len(services.Last(pathRecall).Header.Get("Achromat-Signature")), 86)

	services.Handle(pathMe, nil)
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).OK()
}

func TestARevokedKeyIsRelayedLoggedShownAndNeverReplaced(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	services.Handle(pathRecall, testkit.Refuse(403, "AGENT_KEY_INACTIVE"))
	for range 3 {
		testkit.Do(t, "POST", proxy.URL+pathRecall, "{}").Want(403, "AGENT_KEY_INACTIVE")
	}
	testkit.Equal(t, "level", proxy.WaitForLog("sidesign rotate achromat").Level, "error")
	testkit.Equal(t, "log lines", len(proxy.LogLines("revoked")), 1)
	testkit.Contains(t, proxy.Metrics(), `sidesign_identity_state{service="achromat",state="revoked"} 1`)
	testkit.Do(t, "GET", proxy.AdminURL+"/readyz", "").OK()
	testkit.Equal(t, "challenges", len(services.Seen(pathChallenge)), 1)

	services.Handle(pathRecall, nil) // The service has reinstated it.
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).OK()
	proxy.WaitForState(chain.Confirmed)
}

func TestAClockThatIsOffAndThenCorrectedCostsOneResendEachTime(t *testing.T) {
	t.Parallel()
	var skew atomic.Int64
	services := testkit.NewServices(t, sandbox.Options{Now: func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }})
	skew.Store(int64(-3 * time.Hour))
	proxy := testkit.Start(t, services.Env()).WaitForState(chain.Confirmed)
	for i, offset := range []time.Duration{10 * time.Minute, 0} {
		skew.Store(int64(offset))
		for range 2 {
			testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).OK()
		}
		testkit.Equal(t, "recalls sent", len(services.Seen(pathRecall)), 3*(i+1))
		if got := time.Duration(*proxy.Status().Achromat.ClockOffsetSeconds) * time.Second; (got - offset).Abs() > 2*time.Second {
			t.Errorf("the offset is %s, want %s", got, offset)
		}
	}
}

func TestOnlyARefusalThatProvesNothingRanIsSignedAgain(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	for _, c := range []struct {
		method, code string
		attempts     int
	}{
		{"POST", "AGENT_SIGNATURE_EXPIRED", 2}, {"POST", "AGENT_NONCE_REPLAYED", 1}, {"GET", "AGENT_NONCE_REPLAYED", 2},
		{"POST", "AGENT_SIGNATURE_INVALID", 1}, {"POST", "AGENT_KEY_UNKNOWN", 3},
	} {
		path := "/api/" + c.method + c.code
		services.Handle(path, testkit.Refuse(401, c.code))
		testkit.Do(t, c.method, proxy.URL+path, "").Want(401, c.code)
		nonces := map[string]bool{}
		for _, seen := range services.Seen(path) {
			nonces[seen.Header.Get("Achromat-Nonce")] = true
		}
		testkit.Equal(t, "attempts at "+path, len(services.Seen(path)), c.attempts)
		testkit.Equal(t, "nonces at "+path, len(nonces), c.attempts)
	}
}

func TestACompressedRefusalIsUnderstood(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	services.Once(pathRecall, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = io.WriteString(w, gzipped(`{"code":"AGENT_SIGNATURE_EXPIRED"}`))
	})
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall, "Accept-Encoding", "gzip").OK()
}
