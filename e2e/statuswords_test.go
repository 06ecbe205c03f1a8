//go:build unix

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/observe/admin"
	"sidesign/internal/testkit"
)

func TestAServiceThatHangsIsBlamedAndNotItsAgents(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, services := sidecar(t)
	testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).OK()
	worked := time.Now()
	steer(t, services.URL, "faults", `{"route":"recall","delay_ms":600000}`)
	agent := http.Client{Timeout: 5 * time.Second}
	if _, err := agent.Post(proxy.URL+pathRecall, "application/json", strings.NewReader(testkit.BlockedCall)); err == nil {
		t.Fatal("the call was answered")
	}
	wantFinding(t, proxy, admin.Failing, "Achromat is not answering", "no answer had come", "last success")
	if at := proxy.Status().Achromat.Health.At; at.IsZero() || at.After(worked.Add(2*time.Second)) {
		t.Errorf("the last success is given as %v, and was at %v", at, worked)
	}
}

func TestWithoutClientsTheStatusStillKnowsWhatIsSpent(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t, "SIDESIGN_RECALL_LIMIT", "2")
	recall := func() testkit.Reply { return testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall) }
	steer(t, services.URL, "faults", `{"route":"recall","fault":"RATE_LIMITED","retry_after":600}`)
	recall().Want(429, "RATE_LIMITED")
	wantFinding(t, proxy, admin.Warning, "The recall quota is paused", "until")
	steer(t, services.URL, "faults", `{"route":"recall","fault":"budget_exhausted"}`)
	recall().OK()
	wantFinding(t, proxy, admin.Warning, "new lessons a day is spent", "until", "no lesson: the day's budget is spent")
	recall().OK()
	wantFinding(t, proxy, admin.Warning, "recall quota is used up", "refuses none")
	testkit.Lacks(t, printedStatus(t, proxy), "paused", "get 429")
}

func TestEachCallIsDescribedOnASignerAndItsRelay(t *testing.T) {
	t.Parallel()
	signer, _, token, _ := sharedSigner(t)
	relay := testkit.Start(t, relayEnv(t, signer.URL, token))
	send := func(path, body string) { testkit.Do(t, "POST", relay.URL+path, body) }
	send(pathRecall, testkit.BlockedCall)
	send(pathCalibrate, testkit.BlockedCall)
	send(pathCalibrate, testkit.AllowedCall)
	send(pathRecall, testkit.BlockedCall)
	send(pathCalibrate, `{"trap_id":"00000000-0000-4000-8000-000000000007",`+testkit.AllowedCall[1:])
	send(pathRecall, strings.Replace(testkit.BlockedCall, wireTask, "Pay", 1))
	send(pathCalibrate, strings.Replace(testkit.BlockedCall, "[UNVERIFIED_STATE]", "ann@corp.org", 1))
	testkit.Do(t, "GET", relay.URL+pathMe, "").OK()
	for _, p := range []*testkit.Process{signer, relay} {
		wantFinding(t, p, admin.OK, "Achromat is working", ": miss", ": BLOCK", ": hit, exact", "ALLOW, not paired: NO_OPEN_TRAP",
			"400 INVALID_REQUEST, in task_description", "identity check: answered")
	}
	stopped := testkit.Run(t, adminOf(signer), "status", "--stopped").Stdout()
	testkit.Contains(t, stopped, "the screen found email-address", ": BLOCK")
	testkit.Lacks(t, stopped, "miss", "ALLOW")
	testkit.Contains(t, signer.Logs(), `"reason":"the screen found email-address"`, `"result":"hit, exact"`)
}

func TestASpentClientIsNamedFirstAndAnEmptyFileIsAWarning(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, _, tokens := meteredSigner(t, 300, "SIDESIGN_RECALL_LIMIT", "4")
	recallUntilRefused(t, proxy, tokens[280])
	_, clients, _ := strings.Cut(printedStatus(t, proxy), "\n  agent-")
	testkit.Equal(t, "the first client", clients[:3], "280")

	testkit.WriteFile(t, proxy.Env["SIDESIGN_CLIENTS_FILE"], "# Nobody yet.\n")
	proxy.Signal(syscall.SIGHUP)
	wantFinding(t, proxy, admin.Warning, "The clients file is empty")
}

func TestACertificatesEndIsSeenComing(t *testing.T) {
	t.Parallel()
	for left, level := range map[time.Duration]admin.Level{24 * time.Hour: admin.Warning, -time.Hour: admin.Failing} {
		public, key, _ := ed25519.GenerateKey(nil)
		template := &x509.Certificate{NotBefore: time.Now().AddDate(-1, 0, 0), NotAfter: time.Now().Add(left).Truncate(time.Second)}
		cert, _ := x509.CreateCertificate(rand.Reader, template, template, public, key)
		der, _ := x509.MarshalPKCS8PrivateKey(key)
		file := filepath.Join(t.TempDir(), "tls.pem")
		testkit.WriteFile(t, file, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))+
			string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
		proxy, _ := sidecar(t, "SIDESIGN_TLS_CERT_FILE", file, "SIDESIGN_TLS_KEY_FILE", file)
		wantFinding(t, proxy, level, "The listener's certificate expire")
		testkit.Contains(t, proxy.Metrics(), fmt.Sprint("sidesign_tls_expiry_timestamp_seconds ", float64(template.NotAfter.Unix())))
		doctor := testkit.Run(t, proxy.Env, "doctor")
		testkit.Contains(t, doctor.Stdout(), "renew SIDESIGN_TLS_CERT_FILE")
		testkit.Equal(t, "doctor fails", doctor.Wait() != 0, level == admin.Failing)
	}
}

func TestASignerThatCouldAdmitNobodyIsNotReady(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "clients")
	testkit.WriteFile(t, file, "billing oidc:system:serviceaccount:billing:*\n")
	proxy, _ := sidecar(t, "SIDESIGN_CLIENTS_FILE", file, "SIDESIGN_OIDC_ISSUER", nowhere)
	testkit.Contains(t, testkit.Do(t, "GET", proxy.AdminURL+"/readyz", "").Want(503, "").Body, "issuer's keys")
}
