//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/observe/admin"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// hangingRecall sends a recall that the service never answers. It returns once that has arrived, with a way to give up.
func hangingRecall(t *testing.T, proxy *testkit.Process, services *testkit.Services) (giveUp func()) {
	t.Helper()
	arrived := make(chan struct{})
	services.Once(pathRecall, func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, proxy.URL+pathRecall, strings.NewReader(testkit.BlockedCall))
	go func() {
		if resp, err := http.DefaultClient.Do(req); err == nil {
			_ = resp.Body.Close()
		}
	}()
	<-arrived
	return cancel
}

func TestACallThatWaitsIsAWarningWithAdviceForAnOutage(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, services := sidecar(t)
	giveUp := hangingRecall(t, proxy, services)
	testkit.Eventually(t, "a warning", func() bool { return proxy.Status().Achromat.Health.Level == admin.Warning })
	wantFinding(t, proxy, admin.Warning, "Achromat is keeping calls waiting", "One recall call has had no answer", "may be down")
	giveUp()
	wantFinding(t, proxy, admin.Failing, "Achromat is not answering", "may be down")
	testkit.Lacks(t, printedStatus(t, proxy), "calibration", "TIMEOUT")
}

func TestACallThatTimesOutGetsAdviceForAnOutage(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, services := sidecar(t, "SIDESIGN_UPSTREAM_TIMEOUT", "2s")
	steer(t, services.URL, "faults", `{"route":"recall","delay_ms":600000}`)
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).Want(504, "SIDESIGN_UPSTREAM_TIMEOUT")
	wantFinding(t, proxy, admin.Failing, "Achromat is not answering", "may be down")
	testkit.Lacks(t, printedStatus(t, proxy), "calibration", "raise")
}

func TestAgentsThatKeepGivingUpAreAWarning(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	for range 3 {
		hangingRecall(t, proxy, services)()
	}
	wantFinding(t, proxy, admin.Warning, "Agents keep giving up on Achromat", "may be down")
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).OK()
	wantFinding(t, proxy, admin.OK, "Achromat is working")
}

func TestA429IsAWarningAndNoSuccess(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	services.Once(pathRecall, testkit.Refuse(429, "RATE_LIMITED"))
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).Want(429, "RATE_LIMITED")
	wantFinding(t, proxy, admin.Warning, "Achromat is limiting recall calls", "did not say for how long")
	testkit.Lacks(t, printedStatus(t, proxy), "last success")

	steer(t, services.URL, "faults", `{"route":"next_lesson","fault":"BUDGET_EXHAUSTED"}`)
	testkit.Do(t, "POST", proxy.URL+pathNext, `{}`).Want(429, "BUDGET_EXHAUSTED")
	wantFinding(t, proxy, admin.Warning, "AIgent Sphere's daily budget is spent", "until")
	until := proxy.Status().AIgent.Health.Until
	if until.Sub(until.Round(24*time.Hour)).Abs() > time.Minute {
		t.Errorf("the budget returns at %v, and not at midnight", until)
	}
}

func TestARelayWarnsWhenItsShareIsSpent(t *testing.T) {
	t.Parallel()
	signer, _, tokens := strainedSigner(t)
	relay := testkit.Start(t, relayEnv(t, signer.URL, tokens[0]))
	testkit.Do(t, "POST", relay.URL+pathRecall, testkit.BlockedCall).Want(429, "RATE_LIMITED")
	wantFinding(t, relay, admin.Warning, "The signer is limiting recall calls", "until")
}

func TestALoneUserWhoHasSpentTheQuotaIsToldSo(t *testing.T) {
	t.Parallel()
	offset := time.Until(time.Now().Truncate(time.Hour).Add(time.Hour + 10*time.Minute)) // No hour ends during the test.
	services := testkit.NewServices(t, sandbox.Options{Now: func() time.Time { return time.Now().Add(offset) }})
	proxy := testkit.Start(t, services.Env().With("SIDESIGN_RECALL_LIMIT", "1")).WaitForState(chain.Confirmed)
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).OK()
	steer(t, services.URL, "faults", `{"route":"recall","fault":"RATE_LIMITED"}`)
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).Want(429, "RATE_LIMITED")
	wantFinding(t, proxy, admin.Warning, "The hour's recall quota is used up", "until")
	testkit.Lacks(t, printedStatus(t, proxy), "what else", "paused")
}

func TestEachCheckIsOneRowInWordsThatGoodCallsDoNotPushOut(t *testing.T) {
	t.Parallel()
	rules := filepath.Join(t.TempDir(), "rules.toml")
	testkit.WriteFile(t, rules, "[[rule]]\ntools = [\"dispatch_wire\"]\ndomain = \"fintech\"\ntask = \"Pay the supplier by wire\"\n")
	proxy, _ := guarding(t, "SIDESIGN_RULES_FILE", rules)
	list := func(flags ...string) string {
		return testkit.Run(t, adminOf(proxy), append([]string{"status"}, flags...)...).Stdout()
	}
	testkit.Contains(t, list("--stopped"), "no call has been stopped since 2")

	var decision struct {
		ReceiptID string `json:"receipt_id"`
	}
	testkit.Do(t, "POST", proxy.URL+pathCheck, `{"tool":"dispatch_wire","arguments":`+unproven+`}`).Want(403, "POLICY").Decode(&decision)
	testkit.Do(t, "POST", proxy.URL+pathCheck, checkOf(`{"__proto__":1}`)).Want(403, "UNCHECKABLE")
	testkit.Eventually(t, "two rows", func() bool { return len(proxy.Status().StoppedCalls) == 2 })
	testkit.Equal(t, "rows for two checks", len(proxy.Status().Calls), 2)

	for n := range 55 {
		testkit.Do(t, "POST", proxy.URL+pathRecall, strings.Replace(testkit.BlockedCall, "send_wire", fmt.Sprint("tool_", n), 1)).OK()
	}
	testkit.Contains(t, list("--stopped"), "guard check fintech dispatch_wire: blocked", "Achromat's policy forbids it.",
		`"Obtain the evidence`, "It cannot be checked as it stands: ", "rules.toml:1", "receipt     "+decision.ReceiptID+"\n")
	testkit.Contains(t, list(), "some earlier calls were stopped")
	testkit.Equal(t, "calls about one tool", strings.Count(list("--tool", "TOOL_17"), "recall fintech"), 1)
	testkit.Contains(t, list("--stopped", "--client", "nobody"), "no such call has been stopped since")
}

func TestARefusedTokensCallIsListedUnderItsRoute(t *testing.T) {
	t.Parallel()
	proxy, _, _ := meteredSigner(t, 1)
	for path, want := range map[string]string{
		pathRecall: "achromat recall", "/achromat" + pathCalibrate: "achromat calibrate", pathNext: "aigent next", pathCheck: "sidesign check",
	} {
		postAs(t, "not-a-token", proxy.URL+path, testkit.BlockedCall).Want(401, "SIDESIGN_UNAUTHENTICATED")
		testkit.Eventually(t, want, func() bool {
			calls := proxy.Status().StoppedCalls
			return len(calls) > 0 && calls[0].Service+" "+calls[0].Route == want
		})
	}
}
