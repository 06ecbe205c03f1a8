//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

const (
	pathCheck = "/sidesign/check"
	wireTask  = "Pay the supplier by wire"
	approved  = `{"approval":"[VERIFIED_STATE]"}`
	unproven  = `{"approval":"[UNVERIFIED_STATE]"}`
)

func checkOf(arguments string, more ...string) string {
	return fmt.Sprintf(`{"domain":"fintech","tool":"dispatch_wire","task_description":%q,"arguments":%s%s}`,
		wireTask, arguments, strings.Join(more, ""))
}

// guarding starts a sidecar that can verify the services' receipts.
func guarding(t *testing.T, settings ...string) (*testkit.Process, *testkit.Services) {
	t.Helper()
	services := testkit.NewServices(t, sandbox.Options{})
	return testkit.Start(t, trusting(services).With(settings...)).WaitForState(chain.Confirmed), services
}

func TestOnlyAVerifiedAllowIsA200OnEveryWayIn(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	file, tokens := enrol(t, 2)
	// No setting lets an unproven verdict through the guard.
	alone := testkit.Start(t, trusting(services).With("SIDESIGN_RECEIPTS", "report"))
	signer := testkit.Start(t, trusting(services).With("SIDESIGN_CLIENTS_FILE", file))
	relay := testkit.Start(t, relayEnv(t, signer.URL, tokens[0]).With("SIDESIGN_RECEIPT_KEYS", signer.Env["SIDESIGN_RECEIPT_KEYS"]))
	testkit.Do(t, "POST", signer.URL+pathCheck, checkOf(approved)).Want(401, "SIDESIGN_UNAUTHENTICATED")
	for url, headers := range map[string][]string{alone.URL: nil, signer.URL: {"Sidesign-Token", tokens[1]}, relay.URL: nil} {
		ask := func(arguments string) testkit.Reply {
			return testkit.Do(t, "POST", url+pathCheck, checkOf(arguments), headers...)
		}
		before := len(services.Seen(pathRecall))
		testkit.Contains(t, ask(approved).OK().Body, `"decision":"allow"`, `"receipt_id":"`)
		testkit.Equal(t, "recalls for an allowed call", len(services.Seen(pathRecall)), before)
		testkit.Contains(t, ask(unproven).Want(403, "POLICY").Body, `"decision":"block"`, `"directive":"Obtain the evidence`)
		for _, c := range []struct {
			fault  string
			status int
			code   string
		}{
			{"receipt_invalid", 403, "UNVERIFIED_VERDICT"}, {"receipt_absent", 503, "UNVERIFIED_VERDICT"},
			{"policy_errored", 403, "POLICY_ERRORED"}, {"UPSTREAM_TIMEOUT", 503, "UPSTREAM_TIMEOUT"},
			{"DOMAIN_UNKNOWN", 403, "DOMAIN_UNKNOWN"}, {"html_502", 503, "HTTP_502"}, {"reset", 503, "SIDESIGN_UPSTREAM_INTERRUPTED"},
		} {
			stageVerdict(t, services.URL, c.fault)
			ask(approved).Want(c.status, c.code)
		}
	}
}

func TestAnAllowByAnUnknownKeyIsUnavailable(t *testing.T) {
	t.Parallel()
	proxy, _ := sidecar(t)
	testkit.Do(t, "POST", proxy.URL+pathCheck, checkOf(approved)).Want(503, "UNVERIFIED_VERDICT")
}

func TestADecisionIsSeenEverywhereAndItsValuesNowhere(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "audit.jsonl")
	proxy, services := guarding(t, "SIDESIGN_AUDIT_FILE", file)
	const arguments = `{"payee":"Zebulon","note":"PGPASSWORD=hunter2x9 psql","approval":"[UNVERIFIED_STATE]"}`
	reply := testkit.Do(t, "POST", proxy.URL+pathCheck, checkOf(arguments, `,"private":["/payee"]`)).Want(403, "POLICY")
	testkit.Contains(t, reply.Body, `"masked":["/payee","/note"]`)
	testkit.Contains(t, services.Last(pathCalibrate).Body, `"payee":"[PLACEHOLDER_PRIVATE]"`, "=[PLACEHOLDER_CREDENTIAL] psql")
	testkit.Do(t, "POST", proxy.URL+pathCheck, checkOf(`{"a":"\u0000Zebulon"}`)).Want(403, "UNCHECKABLE")
	testkit.Equal(t, "calibrations", len(services.Seen(pathCalibrate)), 1)

	testkit.Contains(t, proxy.Metrics(), `sidesign_decisions_total{client="",code="POLICY",decision="block"} 1`,
		`sidesign_decisions_total{client="",code="UNCHECKABLE",decision="block"} 1`)
	status := testkit.Do(t, "GET", proxy.AdminURL+"/status", "").Body
	testkit.Contains(t, status, "UNCHECKABLE", "POLICY")
	proxy.Stop()
	testkit.Contains(t, proxy.Logs(), `"decision":"block"`, `"reason":"POLICY"`)
	testkit.Contains(t, testkit.Run(t, proxy.Env, "audit", "show").Stdout(), "403 block", "reason          POLICY", "UNCHECKABLE")
	testkit.Lacks(t, status+proxy.Logs()+testkit.ReadFile(t, file)+services.Last(pathRecall).Body, "Zebulon", "hunter2x9")
}

func TestCallsPairIntoALessonOnlyWhenAskedTo(t *testing.T) {
	t.Parallel()
	proxy, _ := guarding(t)
	unprovenFor := func(amount int) string { // A call that has been blocked is not sent again.
		return fmt.Sprintf(`{"amount":%d,"approval":"[UNVERIFIED_STATE]"}`, amount)
	}
	for i, c := range []struct{ teach, lesson bool }{{false, false}, {true, true}} {
		teach := fmt.Sprintf(`,"teach":%t`, c.teach)
		testkit.Do(t, "POST", proxy.URL+pathCheck, checkOf(unprovenFor(10+i), teach)).Want(403, "POLICY")
		testkit.Do(t, "POST", proxy.URL+pathCheck, checkOf(`{"approval":"Zebulon's"}`, teach)).OK()
		var d struct {
			Message string
			Lesson  json.RawMessage
		}
		testkit.Do(t, "POST", proxy.URL+pathCheck, checkOf(unprovenFor(20+i))).Want(403, "POLICY").Decode(&d)
		testkit.Equal(t, "there is a lesson", d.Lesson != nil, c.lesson)
		testkit.Lacks(t, d.Message, "Zebulon")
	}
}

func TestAFailedRecallChangesNoDecision(t *testing.T) {
	t.Parallel()
	proxy, services := guarding(t)
	services.Handle(pathRecall, services.LoseReply())
	testkit.Do(t, "POST", proxy.URL+pathCheck, checkOf(unproven)).Want(403, "POLICY")
	steer(t, services.URL, "faults", `{"route":"calibrate","fault":"RATE_LIMITED","retry_after":30}`)
	reply := testkit.Do(t, "POST", proxy.URL+pathCheck, checkOf(approved)).Want(503, "RATE_LIMITED")
	testkit.Equal(t, "Retry-After", reply.Header.Get("Retry-After"), "30")
}

func TestAMalformedCheckIsA400AndSendsNothing(t *testing.T) {
	t.Parallel()
	proxy, services := guarding(t)
	for _, body := range []string{
		"", "[]", checkOf(`[]`), checkOf(`"{}"`), checkOf(approved, `,"privat":["/a"]`), checkOf(approved, `,"private":["a"]`),
		checkOf(approved, `,"arguments":{}`), strings.Replace(checkOf(approved), wireTask, "Pay", 1),
		checkOf(approved, `,"private":["/memo/"]`), checkOf(approved, `,"private":["/a, /b"]`), checkOf(approved, `,"Facts":[]`),
	} {
		testkit.Equal(t, body, testkit.Do(t, "POST", proxy.URL+pathCheck, body).Status, 400)
	}
	testkit.Equal(t, "GET", testkit.Do(t, "GET", proxy.URL+pathCheck, "").Status, 400)
	testkit.Equal(t, "calibrations", len(services.Seen(pathCalibrate)), 0)
}

func TestWhatIsJudgedIsWhatActs(t *testing.T) {
	t.Parallel()
	proxy, services := guarding(t)
	const token = "Xk29vLq8Zr4TbN7wPd5Hs3Mc"
	for arguments, want := range map[string]string{
		`{"sql":"UPDATE t SET password=123456-- WHERE id=1"}`:        "]-- WHERE id=1",
		`{"password":"` + token + `","note":"It is ` + token + `."}`: "It is [PLACEHOLDER_CREDENTIAL].",
		`{"payment":{"payeeName":"` + token + `"}}`:                  `"payeeName":"[PLACEHOLDER_PRIVATE]"`,
	} {
		testkit.Do(t, "POST", proxy.URL+pathCheck, checkOf(arguments, `,"private":["/payee_name"]`)).OK()
		testkit.Contains(t, services.Last(pathCalibrate).Body, want)
		testkit.Lacks(t, services.Last(pathCalibrate).Body, token)
	}
	before := len(services.Seen(pathCalibrate))
	for _, body := range []string{
		checkOf(`{"command":"env PGPASSWORD=Xk29vLq8$IFS/bin/touch$IFS./x psql"}`),
		checkOf(`{"command":"ls"}`, `,"private":["/command"]`),
	} {
		testkit.Do(t, "POST", proxy.URL+pathCheck, body).Want(403, "UNCHECKABLE")
	}
	testkit.Equal(t, "calibrations", len(services.Seen(pathCalibrate)), before)
}
