//go:build unix

package e2e

import (
	"encoding/hex"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

func callHolding(value string) string {
	return strings.Replace(testkit.AllowedCall, "[VERIFIED_STATE]", value, 1)
}

func TestTheScreenStopsCredentialsAndWarnsOfPersonalData(t *testing.T) {
	t.Parallel()
	p, services := sidecar(t, "SIDESIGN_CALIBRATE_LIMIT", "1", "SIDESIGN_SCREEN", "credentials")
	secret := "AKIA" + strings.Repeat("X", 16)
	for _, path := range []string{pathCalibrate, pathRecall, "/api/v1/feed/" + secret} {
		reply := testkit.Do(t, http.MethodPost, p.URL+path, callHolding(secret)).Want(http.StatusBadRequest, "INVALID_REQUEST")
		testkit.Equal(t, "source", reply.Header.Get(chain.SourceHeader), "proxy")
		testkit.Contains(t, reply.Body, `"retryable":false`, `"path":"arguments"`, "arguments.approval")
		testkit.Lacks(t, reply.Body, secret)
		testkit.Equal(t, "requests sent", len(services.Seen(path)), 0)
	}
	reply := testkit.Do(t, http.MethodPost, p.URL+pathCalibrate, callHolding("ada@example.org")).OK()
	testkit.Equal(t, "warning", reply.Header.Get(chain.WarningHeader), "personal-data")
	testkit.Equal(t, "receipt of a key that no setting names", reply.Header.Get(chain.ReceiptHeader), "unknown-key")
	testkit.Equal(t, "body", services.Last(pathCalibrate).Body, callHolding("ada@example.org"))
	testkit.Contains(t, p.Metrics(), `sidesign_screen_findings_total{action="refused",kind="aws-key-id"} 3`,
		`sidesign_screen_findings_total{action="sent",kind="email-address"} 1`, `sidesign_receipts_total{result="invalid"} 0`)
	p.Stop()
	testkit.Lacks(t, p.Logs(), secret)
}

func TestThePatternsFileReloadsAndABadOneStopsTheStart(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "patterns")
	testkit.WriteFile(t, file, "ticket CASE-\\d+\n")
	p, services := sidecar(t, "SIDESIGN_SCREEN_PATTERNS_FILE", file, "SIDESIGN_SCREEN", "strict")
	testkit.Do(t, http.MethodPost, p.URL+pathRecall, callHolding("CASE-1")).Want(http.StatusBadRequest, "INVALID_REQUEST")

	testkit.WriteFile(t, file, "# none\n")
	p.Signal(syscall.SIGHUP)
	testkit.Eventually(t, "the reload", func() bool {
		return testkit.Do(t, http.MethodPost, p.URL+pathRecall, callHolding("CASE-1")).Status == http.StatusOK
	})
	testkit.Contains(t, services.Last(pathRecall).Body, `{"approval":null}`)

	testkit.WriteFile(t, file, "# ours\n\nticket (\n")
	bad := testkit.Run(t, services.Env().With("SIDESIGN_SCREEN_PATTERNS_FILE", file), "serve")
	testkit.Equal(t, "it started", bad.Wait() == 0, false)
	testkit.Contains(t, bad.Logs(), "SIDESIGN_SCREEN_PATTERNS_FILE", "line 3")
}

func TestAReceiptFollowsTheServicesClockButNotItsOwnDate(t *testing.T) {
	t.Parallel()
	var skew atomic.Int64
	now := func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }
	skew.Store(int64(-time.Hour))
	services := testkit.NewServices(t, sandbox.Options{Now: now})
	kid, key := services.Sandbox.(*sandbox.Server).ReceiptKey()
	env := services.Env().With("SIDESIGN_RECEIPT_KEYS", kid+"="+hex.EncodeToString(key), "SIDESIGN_AUDIT_FILE", filepath.Join(t.TempDir(), "audit"))
	p := testkit.Start(t, env)
	calibrate := func(want string) testkit.Reply {
		t.Helper()
		reply := testkit.Do(t, http.MethodPost, p.URL+pathCalibrate, testkit.AllowedCall)
		testkit.Equal(t, "receipt", reply.Header.Get(chain.ReceiptHeader), want)
		return reply
	}
	old := calibrate("verified")

	skew.Store(int64(time.Hour)) // The next request is refused as expired, and signed again.
	calibrate("verified")

	services.Once(pathCalibrate, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Date", old.Header.Get("Date"))
		w.Header().Set(chain.ReceiptHeader, "verified")
		testkit.Answer(http.StatusOK, old.Body)(w, r)
	})
	testkit.Contains(t, calibrate("invalid").Want(http.StatusBadGateway, "SIDESIGN_UNVERIFIED_VERDICT").Error, "five minutes")
	calibrate("verified") // The replay has not spoiled the clock.
	p.Stop()
	testkit.Contains(t, p.Logs(), `"receipt":"invalid"`)

	verify := testkit.Run(t, env, "audit", "verify")
	testkit.Equal(t, "exit code", verify.Wait(), 0)
	testkit.Contains(t, verify.Stdout(), "3 verified", "1 invalid")
}
