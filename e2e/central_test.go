//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/fleet/clients"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

const centralRules = `[[rule]]
tools = ["wipe"]
clients = ["agent-00"]
action = "block"
message = "Wipes go through the change board."

[[rule]]
tools = ["pay"]
match."/payee" = "Mallory"
action = "block"

[[rule]]
tools = ["pay", "query_db"]
domain = "fintech"
task = "Pay the supplier by the rule"
private = ["/memo", "/password"]

[[rule]]
tools = ["watched"]
action = "observe"
domain = "fintech"
task = "Pay the supplier by the rule"
private = ["/memo"]

[[rule]]
tools = ["lenient"]
domain = "fintech"
task = "Pay the supplier by the rule"
unavailable = "allow"

[[rule]]
tools = ["free"]
action = "run"

[[rule]]
tools = ["deploy"]
action = "ask"

[[rule]]
tools = ["mail"]
match."/to" = "@example.com$"
domain = "fintech"
task = "Send a statement by mail"
private = ["/to"]

[[rule]]
tools = ["mail"]
action = "block"

[[rule]]
commands = ["terraform destroy"]
action = "block"
`

// A ruledFleet is a signer with rules and two clients, and a relay that is the first of them.
type ruledFleet struct {
	t             *testing.T
	services      *testkit.Services
	signer, relay *testkit.Process
	tokens        []string
	rules, audit  string
}

func newRuledFleet(t *testing.T) *ruledFleet {
	t.Helper()
	dir := t.TempDir()
	f := &ruledFleet{t: t, services: testkit.NewServices(t, sandbox.Options{})}
	f.rules, f.audit = filepath.Join(dir, "rules.toml"), filepath.Join(dir, "audit.jsonl")
	testkit.WriteFile(t, f.rules, centralRules)
	file, tokens := enrol(t, 2)
	env := trusting(f.services).With("SIDESIGN_CLIENTS_FILE", file, "SIDESIGN_RULES_FILE", f.rules, "SIDESIGN_AUDIT_FILE", f.audit)
	f.signer, f.tokens = testkit.Start(t, env).WaitForState(chain.Confirmed), tokens
	f.relay = testkit.Start(t, relayEnv(t, f.signer.URL, tokens[0]))
	return f
}

func (f *ruledFleet) ask(client int, body string) testkit.Reply {
	f.t.Helper()
	return testkit.Do(f.t, "POST", f.signer.URL+pathCheck, body, "Sidesign-Token", f.tokens[client])
}

func (f *ruledFleet) askRelay(body string) testkit.Reply {
	f.t.Helper()
	return testkit.Do(f.t, "POST", f.relay.URL+pathCheck, body)
}

func ruledCheck(tool, arguments string, more ...string) string {
	return fmt.Sprintf(`{"tool":%q,"arguments":%s%s}`, tool, arguments, strings.Join(more, ""))
}

func decisionsOf(client, decision, code string, n int) string {
	return fmt.Sprintf("sidesign_decisions_total{client=%q,code=%q,decision=%q} %d\n", client, code, decision, n)
}

const ownCheck = `,"domain":"fintech","task_description":"The caller's own words"`

func TestAListenersRulesDecideAlikeThroughARelay(t *testing.T) {
	t.Parallel()
	f := newRuledFleet(t)
	oversized := func(tool string) string { return fmt.Sprintf(`{"tool":%q,"oversized":true}`, tool) }
	private := func(pointer string) string { return fmt.Sprintf(`,"private":[%q]`, pointer) }
	for i, c := range []struct {
		body   string
		status int
		want   string
		sent   int
	}{
		{ruledCheck("other", unproven), 200, `"code":"UNCHECKED"`, 0},
		{ruledCheck("other", `{"sql":"DROP TABLE a"}`, private("/sql")), 200, `"code":"UNCHECKED"`, 0},
		{ruledCheck("free", "null"), 200, `"code":"UNCHECKED"`, 0},
		{ruledCheck("wipe", "{}"), 403, "change board", 0},
		{ruledCheck("wipe", approved, ownCheck), 403, `"code":"RULE"`, 0},
		{ruledCheck("deploy", "{}"), 403, `"code":"ASK"`, 0},
		{ruledCheck("deploy", "{}", `,"can_ask":true`), 403, `"prompt":"`, 0},
		{ruledCheck("pay", `{"payee":"Ann"}`), 200, `"receipt_id"`, 1},
		{ruledCheck("pay", `{"payee":"N","approval":"[UNVERIFIED_STATE]"}`), 403, `"code":"POLICY"`, 1},
		{ruledCheck("watched", `{"n":"N","approval":"[UNVERIFIED_STATE]"}`), 200, `"code":"OBSERVED","would":"block"`, 1},

		// A lax rule does not weaken the caller's own check.
		{ruledCheck("free", `{"n":"N","approval":"[UNVERIFIED_STATE]"}`, ownCheck), 403, `"code":"POLICY"`, 1},
		{ruledCheck("watched", `{"n":"N","approval":"[UNVERIFIED_STATE]"}`, ownCheck), 403, `"code":"POLICY"`, 1},
		{ruledCheck("watched", approved, strings.Replace(ownCheck, "fintech", "devsecops", 1)), 200, `"receipt_id"`, 2},

		// Nor does the caller weaken a rule.
		{ruledCheck("pay", `{"payee":"Ann","memo":{"a":1}}`, private("/memo/a")), 200, `"masked":["/memo"]`, 1},
		{ruledCheck("pay", `{"payee":"Ann"}`, private("/absent")), 200, `"receipt_id"`, 1},
		{ruledCheck("pay", `{"payee":"Ann","approval":"[UNVERIFIED_STATE]"}`, private("/approval")), 403, `"code":"UNCHECKABLE"`, 0},
		{ruledCheck("pay", `{"payee":"Ann","l":[{"k":1}]}`, private("/l/*/k")), 403, `"code":"UNCHECKABLE"`, 0},
		{ruledCheck("pay", `{"payee":"Mallory"}`, private("/payee")), 403, `"code":"RULE"`, 0},
		{ruledCheck("pay", `{"payee":{"name":"Mallory"}}`, private("/payee/name")), 403, `"code":"RULE"`, 0},
		{ruledCheck("mail", `{"to":"m@example.org"}`, private("/to")), 403, `"code":"RULE"`, 0},
		{ruledCheck("Bash", `{"command":"terraform destroy"}`, private("/command")), 403, `"code":"RULE"`, 0},
		{ruledCheck("Bash", `{"command":"terraform","args":["destroy"]}`, private("/args")), 403, `"code":"RULE"`, 0},
		{ruledCheck("Bash", `{"script":"terraform destroy"}`, `,"own_name":true,"host":"opencode"`), 403, `"code":"RULE"`, 0},
		{ruledCheck("other", `{"query":"DROP TABLE a"}`, ownCheck, private("/query")), 403, "hides the command", 0},
		{ruledCheck("bash_tool", `{"job":{"cmd":"ls"}}`, ownCheck, private("/job")), 403, "hides the command", 0},
		{ruledCheck("srv_wipe", "{}", `,"host":"opencode"`), 403, `"code":"RULE"`, 0},
		{ruledCheck("srv-wipe", "{}", `,"own_name":true`), 200, `"code":"UNCHECKED"`, 0},

		{oversized("other"), 200, `"code":"UNCHECKED"`, 0},
		{oversized("pay"), 403, `"code":"UNCHECKABLE"`, 0},
		{oversized("Bash"), 403, `"code":"UNCHECKABLE"`, 0},
		{oversized("watched"), 200, `"code":"OBSERVED","would":"block"`, 0},
		{ruledCheck("pay", "{}", `,"oversized":true`), 400, "oversized", 0},
		{`{"tool":"pay"}`, 400, "arguments", 0},
	} {
		for way, ask := range map[string]func(string) testkit.Reply{
			"signer": func(body string) testkit.Reply { return f.ask(0, body) }, "relay": f.askRelay,
		} {
			before := len(f.services.Seen(pathCalibrate))
			reply := ask(strings.Replace(c.body, `"N"`, fmt.Sprintf(`"%s %d"`, way, i), 1)) // A BLOCK would stand.
			if sent := len(f.services.Seen(pathCalibrate)) - before; reply.Status != c.status || !strings.Contains(reply.Body, c.want) || sent != c.sent {
				t.Errorf("%s to the %s: %d %s after %d calibrations; want %d %s after %d",
					c.body, way, reply.Status, reply.Body, sent, c.status, c.want, c.sent)
			}
		}
	}
}

func TestARuleReplacesWhatTheCallerAsksFor(t *testing.T) {
	t.Parallel()
	f := newRuledFleet(t)
	f.ask(0, ruledCheck("pay", `{"payee":"Ann","memo":"Zebulon"}`, `,"domain":"devsecops","task_description":"The caller's own words","teach":true`)).OK()
	sent := f.services.Last(pathCalibrate).Body
	testkit.Contains(t, sent, `"domain":"fintech"`, `"Pay the supplier by the rule `)
	testkit.Lacks(t, sent, "Zebulon")

	stageVerdict(t, f.services.URL, "UPSTREAM_TIMEOUT")
	f.ask(0, ruledCheck("lenient", approved)).Want(200, "UNCHECKED")
	stageVerdict(t, f.services.URL, "UPSTREAM_TIMEOUT")
	f.ask(0, ruledCheck("lenient", approved, ownCheck)).Want(503, "UPSTREAM_TIMEOUT")
}

func TestEveryDecisionOfARuleIsRecordedUnderItsClient(t *testing.T) {
	t.Parallel()
	f := newRuledFleet(t)
	testkit.Contains(t, f.signer.Metrics(), decisionsOf("agent-00", "block", "RULE", 0), decisionsOf("agent-01", "unavailable", "OTHER", 0))
	const blocks = 12 // More than the audit file keeps of other refusals.
	for range blocks {
		f.askRelay(ruledCheck("wipe", `{"disk":"Zebulon"}`)).Want(403, "RULE")
	}
	f.ask(1, ruledCheck("wipe", `{"disk":"Zebulon"}`)).Want(200, "UNCHECKED")
	f.ask(1, ruledCheck("free", `{"disk":"Zebulon"}`)).Want(200, "UNCHECKED")
	f.ask(1, ruledCheck("watched", unproven)).Want(200, "OBSERVED")
	f.ask(1, ruledCheck("watched", approved)).Want(200, "OBSERVED")
	f.ask(1, ruledCheck("pay", `{"payee":"Zebulon"}`, `,"private":["/payee"]`)).Want(403, "UNCHECKABLE")
	testkit.Contains(t, f.signer.Metrics(), decisionsOf("agent-00", "block", "RULE", blocks), decisionsOf("agent-01", "allow", "UNCHECKED", 2),
		decisionsOf("agent-01", "allow", "WOULD_STOP", 1), decisionsOf("agent-01", "allow", "OBSERVED", 1),
		decisionsOf("agent-01", "block", "UNCHECKABLE", 1))
	status := testkit.Do(t, "GET", f.signer.AdminURL+"/status", "").Body
	testkit.Contains(t, status, "RULE", "OBSERVED", "UNCHECKABLE")

	f.signer.Stop()
	testkit.Contains(t, f.signer.Logs(), `"rule":"`+f.rules+`:1"`, `"would":"block"`, `"cause":"It cannot be checked as it stands: private hides`)
	stopped := testkit.Run(t, f.signer.Env, "audit", "show", "--stopped").Stdout()
	testkit.Equal(t, "stopped calls", strings.Count(stopped, "sidesign check"), blocks+2)
	testkit.Contains(t, stopped, "would           block", "rule            "+f.rules+":1\n")
	testkit.Lacks(t, stopped, "calibrate", "free")
	testkit.Equal(t, "checks", strings.Count(testkit.ReadFile(t, f.audit), `"route":"check"`), blocks+4)
	testkit.Contains(t, testkit.Run(t, f.signer.Env, "audit", "verify").Stdout(), "all intact")
	testkit.Lacks(t, status+f.signer.Logs()+f.relay.Logs()+testkit.ReadFile(t, f.audit), "Zebulon")

	f.askRelay(ruledCheck("other", "{}")).Want(503, "SIDESIGN_UPSTREAM_UNREACHABLE")
	testkit.Contains(t, f.relay.Metrics(), decisionsOf("", "block", "RULE", 0), decisionsOf("", "unavailable", "OTHER", 1))
}

func TestALoopingClientsDecisionsAreCountedInTheAuditFile(t *testing.T) {
	t.Parallel()
	f := newRuledFleet(t)
	for range 103 {
		f.ask(0, ruledCheck("wipe", "{}")).Want(403, "RULE")
		f.ask(0, ruledCheck("free", "{}")).Want(200, "UNCHECKED")
	}
	f.ask(0, ruledCheck("deploy", "{}")).Want(403, "ASK")
	f.ask(1, ruledCheck("free", "{}")).Want(200, "UNCHECKED")
	f.signer.Stop()
	testkit.Equal(t, "checks with a record each", strings.Count(testkit.ReadFile(t, f.audit), `"route":"check"`), 2*100+2)
	testkit.Contains(t, testkit.Run(t, f.signer.Env, "audit", "show").Stdout(), "agent-00  3 more decisions with 200 allow")
	stopped := testkit.Run(t, f.signer.Env, "audit", "show", "--stopped").Stdout()
	testkit.Contains(t, stopped, "agent-00  3 more decisions with 403 block")
	testkit.Equal(t, "records that name the rule", strings.Count(stopped, f.rules+":1\n"), 100+1)
	testkit.Contains(t, testkit.Run(t, f.signer.Env, "audit", "verify").Stdout(), "all intact")
}

func TestIdenticalChecksAtOnceAreOneThrowThoughTheVerdictIsSlow(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	f := newRuledFleet(t)
	steer(t, f.services.URL, "faults", `{"route":"calibrate","delay_ms":4000}`)
	before := len(f.services.Seen(pathCalibrate))
	together(3, func() { f.askRelay(ruledCheck("query_db", unproven)).Want(403, "POLICY") })
	testkit.Equal(t, "calibrations", len(f.services.Seen(pathCalibrate))-before, 1)
}

func TestAnOutageWithNoCauseQuotesNone(t *testing.T) {
	t.Parallel()
	f := newRuledFleet(t)
	f.services.Handle(pathCalibrate, testkit.Answer(http.StatusBadGateway, "<html>Bad gateway</html>"))
	testkit.Contains(t, f.askRelay(ruledCheck("lenient", approved, ownCheck)).Body,
		`"unavailable"`, "The check failed with HTTP_502. Try it again")
}

func TestRulesAreReloadedUnlessTheyAreBad(t *testing.T) {
	t.Parallel()
	f := newRuledFleet(t)
	const changed = "[[rule]]\ntools = [\"wipe\"]\nclients = [\"agent-01\", \"newcomer\"]\naction = \"block\"\n"
	for bad, fault := range map[string]string{
		changed + "acton = 1\n": "line 5", changed + "[[test]]\ntool = \"wipe\"\nexpect = \"block\"\n": "expected block",
	} {
		testkit.WriteFile(t, f.rules, bad)
		f.signer.Signal(syscall.SIGHUP)
		testkit.Eventually(t, "the fault in the status", func() bool { return strings.Contains(f.signer.Status().ReloadErrors["rules"], fault) })
		f.ask(0, ruledCheck("wipe", "{}")).Want(403, "RULE")
		testkit.Contains(t, testkit.Run(t, f.signer.Env, "doctor").Stdout(), "rules file", fault)
		testkit.Contains(t, testkit.Run(t, f.signer.Env, "serve").Logs(), "SIDESIGN_RULES_FILE", fault)
	}

	testkit.WriteFile(t, f.rules, changed)
	if _, err := clients.Add(t.Context(), f.signer.Env["SIDESIGN_CLIENTS_FILE"], "latecomer"); err != nil {
		t.Fatal(err)
	}
	f.signer.Signal(syscall.SIGHUP)
	testkit.Eventually(t, "the new rules", func() bool { return f.ask(1, ruledCheck("wipe", "{}")).Status == http.StatusForbidden })
	f.ask(0, ruledCheck("wipe", "{}")).Want(200, "UNCHECKED")
	testkit.Eventually(t, "a warning, and the new client's counters", func() bool {
		return strings.Contains(f.signer.Logs(), "is for the client newcomer") &&
			strings.Contains(f.signer.Metrics(), decisionsOf("latecomer", "block", "RULE", 0))
	})
}

func TestACheckWithoutADomainNeedsRules(t *testing.T) {
	t.Parallel()
	signer, _, ann, _ := sharedSigner(t)
	env := relayEnv(t, signer.URL, ann)
	reply := testkit.Do(t, "POST", testkit.Start(t, env).URL+pathCheck, ruledCheck("pay", "{}"))
	testkit.Equal(t, "status", reply.Status, http.StatusBadRequest)
	testkit.Contains(t, reply.Body, "SIDESIGN_RULES_FILE")
	testkit.Contains(t, testkit.Run(t, env.With("SIDESIGN_RULES_FILE", "builtin:coding-agent"), "serve").Logs(), "belongs on the signer")
}
