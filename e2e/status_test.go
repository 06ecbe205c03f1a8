//go:build unix

package e2e

import (
	"crypto/ed25519"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"sidesign/internal/keys/ca"
	"sidesign/internal/keys/state"
	"sidesign/internal/observe/admin"
	"sidesign/internal/testkit"
)

// nowhere is a loopback URL at which nothing listens.
const nowhere = "http://127.0.0.1:1"

// wantFinding waits for a finding with this level and summary, and checks that
// `sidesign status` has its words, and the given parts, too.
func wantFinding(t *testing.T, proxy *testkit.Process, level admin.Level, summary string, parts ...string) {
	t.Helper()
	var found admin.Notice
	testkit.Eventually(t, fmt.Sprintf("%s: %s", level, summary), func() bool {
		status := proxy.Status()
		for _, svc := range status.Services {
			status.Findings = append(status.Findings, svc.Health)
		}
		for _, found = range status.Findings {
			if found.Level == level && strings.Contains(found.Summary, summary) {
				return true
			}
		}
		return false
	})
	if level == admin.Failing && (found.Cause == "" || found.Advice == "") {
		t.Errorf("no cause or no advice in %+v", found)
	}
	testkit.Contains(t, printedStatus(t, proxy), append(parts, found.Summary, found.Advice)...)
}

func printedStatus(t *testing.T, proxy *testkit.Process) string {
	t.Helper()
	return testkit.Run(t, adminOf(proxy), "status").Stdout()
}

func TestHealthFollowsTheLatestCallsAndReadinessDoesNot(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	recall := func() testkit.Reply { return testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall) }
	wantFinding(t, proxy, admin.OK, "Achromat is working")
	testkit.Lacks(t, printedStatus(t, proxy), "UNKNOWN", "store", "cache", "audit", "signer")

	services.Once(pathRecall, testkit.Answer(502, `{"error":"the service's own words"}`))
	recall().Want(502, "")
	wantFinding(t, proxy, admin.Failing, "Achromat is failing", "HTTP 502")
	testkit.Contains(t, proxy.Metrics(), `sidesign_service_health{level="failing",service="achromat"} 1`)
	testkit.Lacks(t, testkit.Do(t, "GET", proxy.AdminURL+"/status", "").Body, "own words", "supplier", "UNVERIFIED", pathRecall)
	testkit.Do(t, "GET", proxy.AdminURL+"/readyz", "").OK()
	testkit.Equal(t, "exit code", testkit.Run(t, adminOf(proxy), "status").Wait(), 0)

	testkit.Do(t, "GET", proxy.URL+"/api/v1/health", "").OK()
	wantFinding(t, proxy, admin.Warning, "Achromat answers, but its latest recall call failed")
	recall().OK()
	wantFinding(t, proxy, admin.OK, "Achromat is working", "recall fintech send_wire: miss")

	services.Once(pathRecall, testkit.Refuse(403, "AGENT_KEY_INACTIVE"))
	recall().Want(403, "AGENT_KEY_INACTIVE")
	wantFinding(t, proxy, admin.Failing, "Achromat has revoked the key", "sidesign rotate achromat")
	recall().OK()
	wantFinding(t, proxy, admin.OK, "Achromat is working")
}

func TestTheEndOfTheFreeLessonsIsNoFault(t *testing.T) {
	t.Parallel()
	proxy, _ := sidecar(t)
	testkit.Do(t, "POST", proxy.URL+pathNext, `{"unit_id":"07"}`).Want(403, "ENTITLEMENT_REQUIRED")
	proxy.WaitForLog("request")
	testkit.Equal(t, "health", proxy.Status().AIgent.Health.Level, "ok")
}

func TestAServiceThatGoesDownIsNamed(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	services.Close()
	testkit.Eventually(t, "the kept connection's end", func() bool {
		return testkit.Do(t, "POST", proxy.URL+pathRecall, testkit.BlockedCall).Code == "SIDESIGN_UPSTREAM_UNREACHABLE"
	})
	wantFinding(t, proxy, admin.Failing, "Achromat cannot be reached", "The connection was refused.", "sidesign doctor")
}

func TestTheStatusNamesEachPartThatFails(t *testing.T) {
	t.Parallel()
	t.Run("a service, from the start", func(t *testing.T) {
		t.Parallel()
		wantFinding(t, testkit.Start(t, testkit.Env{}), admin.Failing, "Achromat cannot be reached")
	})
	t.Run("the CA", func(t *testing.T) {
		t.Parallel()
		proxy := testkit.Prepare(t, testkit.Env{"SIDESIGN_FORWARD_PROXY": "true"})
		made := func() time.Time { return time.Now().AddDate(-11, 0, 0) }
		if _, err := ca.Open(state.Dir(proxy.StateFile("")), []string{"mom.achromat.ai"}, made); err != nil {
			t.Fatal(err)
		}
		wantFinding(t, proxy.Launch().Listening(), admin.Failing, "CA is out of date", "The CA expired on ", proxy.StateFile(ca.CertFile))
	})
	t.Run("ssh-agent", func(t *testing.T) {
		t.Parallel()
		key, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
		file := filepath.Join(t.TempDir(), "key.pub")
		testkit.WriteFile(t, file, string(ssh.MarshalAuthorizedKey(key)))
		proxy := testkit.Start(t, testkit.Env{"SIDESIGN_SSH_AGENT_KEY_FILE": file, "SSH_AUTH_SOCK": file + ".sock"})
		wantFinding(t, proxy, admin.Failing, "the key cannot sign", "SSH_AUTH_SOCK", "in ssh-agent")
	})
	t.Run("the OIDC issuer", func(t *testing.T) {
		t.Parallel()
		file, _ := enrol(t, 1)
		proxy, _ := sidecar(t, "SIDESIGN_CLIENTS_FILE", file, "SIDESIGN_OIDC_ISSUER", nowhere)
		wantFinding(t, proxy, admin.Failing, "OIDC issuer's keys cannot be fetched", "signing keys: 0")
		testkit.Contains(t, proxy.Metrics(), "\nsidesign_issuer_up 0\n", "\nsidesign_ready 1\n")
	})
	t.Run("the audit file", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		file := filepath.Join(dir, "audit.jsonl")
		proxy, _ := sidecar(t, "SIDESIGN_AUDIT_FILE", file)
		if err := os.RemoveAll(dir); err != nil {
			t.Fatal(err)
		}
		testkit.WriteFile(t, dir, "no longer a directory")
		testkit.Do(t, "POST", proxy.URL+pathCalibrate, testkit.AllowedCall).Want(503, "SIDESIGN_NOT_READY")
		wantFinding(t, proxy, admin.Failing, "The audit file cannot be written", "not a directory", "refused by sidesign: 503")
		wantFinding(t, proxy, admin.OK, "Achromat is working")
	})
}

func TestARelayTellsItsSignersFaultsFromTheServices(t *testing.T) {
	t.Parallel()
	signer, services, token, _ := sharedSigner(t)
	relay := testkit.Start(t, relayEnv(t, signer.URL, token))
	recall := func(p *testkit.Process) { testkit.Do(t, "POST", p.URL+pathRecall, testkit.BlockedCall) }
	services.Once(pathRecall, services.LoseReply())
	recall(relay)
	wantFinding(t, relay, admin.Failing, "Achromat is failing", "the connection broke")
	recall(relay)
	wantFinding(t, relay, admin.OK, "Achromat is working", "confirmed ("+signer.URL)
	testkit.Equal(t, "exit code", testkit.Run(t, adminOf(relay), "status").Wait(), 0)

	stranger := testkit.Start(t, relayEnv(t, signer.URL, "not-a-token"))
	recall(stranger)
	wantFinding(t, stranger, admin.Failing, "The signer refuses this relay", "SIDESIGN_SIGNER_TOKEN_FILE")

	signer.Kill()
	recall(relay)
	wantFinding(t, relay, admin.Failing, "The signer does not answer", "Achromat cannot be called without the signer")
	testkit.Contains(t, relay.Metrics(), `sidesign_signer_state{state="unreachable"} 1`, "\nsidesign_ready 1\n")
	testkit.Equal(t, "exit code", testkit.Run(t, adminOf(relay), "status").Wait(), 1)
}

// strainedSigner has a quota of 20 and three clients. The first has spent all
// that it may, which leaves the second no more than its reserved part.
func strainedSigner(t *testing.T) (*testkit.Process, *testkit.Services, []string) {
	t.Helper()
	proxy, services, tokens := meteredSigner(t, 3, "SIDESIGN_RECALL_LIMIT", "20")
	recallUntilRefused(t, proxy, tokens[0])
	recallUntilRefused(t, proxy, tokens[1])
	return proxy, services, tokens
}

func TestTheStatusSaysWhatEachClientCanStillSpend(t *testing.T) {
	t.Parallel()
	proxy, services, tokens := strainedSigner(t)
	wantFinding(t, proxy, admin.Warning, "The recall quota is spent for 2 of 3 clients",
		"agent-01      spent (used ", "agent-02      3 left (used 0", "resets in ", "counted since this process started")

	services.Once(pathRecall, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "600")
		testkit.Refuse(429, "RATE_LIMITED")(w, r)
	})
	postAs(t, tokens[2], proxy.URL+pathRecall, testkit.BlockedCall).Want(429, "RATE_LIMITED")
	wantFinding(t, proxy, admin.Warning, "The recall quota is paused", "agent-02      paused", "Achromat is limiting recall calls")
}

func TestALinkFromAnotherSiteOpensThePageAndNothingElse(t *testing.T) {
	t.Parallel()
	proxy := testkit.Start(t, testkit.Env{})
	from := func(path, dest string) testkit.Reply {
		return testkit.Do(t, "GET", proxy.AdminURL+path, "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", dest)
	}
	from("/", "document").OK()
	from("/", "iframe").Want(403, "SIDESIGN_FORBIDDEN")
	from("/status", "document").Want(403, "SIDESIGN_FORBIDDEN")
}

func TestTheManualNamesEveryStatusField(t *testing.T) {
	t.Parallel()
	manual := strings.ReplaceAll(testkit.ReadFile(t, "../docs/monitoring.md"), "[]`", "`")
	seen := map[reflect.Type]bool{}
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		switch {
		case seen[typ]:
		case typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice:
			check(typ.Elem())
		case typ.Kind() == reflect.Struct:
			seen[typ] = true
			for field := range typ.Fields() {
				if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" && !strings.Contains(manual, "`"+name+"`") {
					t.Errorf("docs/monitoring.md lacks the field %s of %s", name, typ)
				}
				check(field.Type)
			}
		}
	}
	check(reflect.TypeFor[admin.Status]())
}
