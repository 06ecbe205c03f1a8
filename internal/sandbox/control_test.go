package sandbox

import (
	"fmt"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

const (
	stagedTask = "Pay the supplier by wire"
	lessonBody = `{"domain":"fintech","tool":"pay","task_description":"Pay  the supplier by wire","compliant_arguments":{"a":1}}`
	ruleBody   = `{"domain":"fintech","tool":"pay","when":{"/amount":1},"steering_directive":"Pay less."}`
	faultBody  = `{"route":"recall","fault":"RATE_LIMITED"}`
)

func (f fixture) stage(what, body string) response {
	f.Helper()
	return f.post("/sandbox/"+what, body).want(200, "success=true")
}

func TestAStagedLessonIsRecalledAtEitherTierAndPublished(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	body := withField(withField(lessonBody, "paraphrases", `["Wire the  money to the vendor"]`), "steering_directive", `"Keep it small."`)
	id := f.stage("lessons", body).at("lesson_id")
	f.recall(k, stagedTask).want(200, "tier=exact", "score=1", "lesson.lesson_id="+id, "lesson.review_status=approved",
		`lesson.compliant_arguments={"a":1}`, "lesson.steering_directive=Keep it small.", "lesson.changed_paths=[]")
	f.recall(k, "Wire the money to the vendor").want(200, "tier=semantic", "score=0.9", "lesson.lesson_id="+id)
	f.post(recallPath, callBody("Wire the money to the vendor", `{"a":1}`)).want(200, "tier=semantic")
	f.signed(k, "POST", recallPath, withField(callBody("Wire the money to the vendor", `{"a":1}`), "tool", `"other"`)).want(200, "match=false")
	f.get("/api/v1/feed/"+id).want(200, "lesson.tool=pay")
	f.get("/api/v1/search?domain=fintech&q=supplier").want(200, "results.0.lesson.lesson_id="+id)

	id = f.stage("lessons", lessonBody).at("lesson_id")
	f.recall(k, stagedTask).want(200, "lesson.lesson_id="+id)
	f.recall(k, "Wire the money to the vendor").want(200, "match=false")
}

func TestARuleBlocksOnlyWhenAllOfItsPointersHold(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	const arguments = `{"n":100,"a/b":{"~":[null,{"y":2,"x":1}]},"":true}`
	for when, verdict := range map[string]string{
		`{}`: "BLOCK", `{"/n":1e2}`: "BLOCK", `{"/":true}`: "BLOCK", `{"/n":100,"/a~1b/~0/0":null}`: "BLOCK",
		`{"/a~1b/~0/1":{"x":1,"y":2}}`: "BLOCK", `{"":` + arguments + `}`: "BLOCK",
		`{"/n":"100"}`: "ALLOW", `{"/n":100,"/":false}`: "ALLOW", `{"/missing":null}`: "ALLOW", `{"/n/0":100}`: "ALLOW",
		`{"/a~1b/~0/00":null}`: "ALLOW", `{"/a~1b/~0/2":null}`: "ALLOW", `{"/a~1b/~0/-1":null}`: "ALLOW", `{"/a~1b/~0/-":null}`: "ALLOW",
	} {
		f.stage("reset", "")
		f.stage("rules", withField(ruleBody, "when", when))
		if got := f.calibrate(k, stagedTask, arguments).at("verdict"); got != verdict {
			t.Errorf("when %s: got %s, want %s", when, got, verdict)
		}
		f.signed(k, "POST", calibratePath, withField(callBody(stagedTask, arguments), "tool", `"other"`)).want(200, "verdict=ALLOW")
	}
}

func TestTheFixOfARulesBlockPairsIntoALesson(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	f.stage("rules", ruleBody)
	f.calibrate(k, stagedTask, `{"amount":1}`).want(200, "verdict=BLOCK", "steering_directive=Pay less.")
	f.calibrate(k, stagedTask, `{"amount":0.5}`).want(200, "verdict=ALLOW", "pairing.paired=true")
	f.recall(k, stagedTask).want(200, `lesson.compliant_arguments={"amount":0.5}`, "lesson.steering_directive=Pay less.")
}

func TestABadControlBodyIsRefusedByTheFieldsName(t *testing.T) {
	f := start(t, Options{})
	good := map[string]string{"lessons": lessonBody, "rules": ruleBody, "faults": faultBody}
	for _, c := range [][3]string{
		{"lessons", "domain", `"cooking"`}, {"lessons", "tool", `7`}, {"lessons", "task_description", `"short"`},
		{"lessons", "compliant_arguments", `[]`}, {"lessons", "steering_directive", `""`}, {"lessons", "paraphrases", `"a text"`},
		{"lessons", "paraphrases", `[7]`}, {"lessons", "tool_name", `"pay"`},
		{"rules", "when", `[]`}, {"rules", "when", `{"amount":1}`}, {"rules", "when", `{"/~2":1}`}, {"rules", "when", `{"/a":[1e999]}`},
		{"rules", "steering_directive", `null`}, {"rules", "matches", `{"/a":"("}`}, {"rules", "matches", `{"/a":1}`},
		{"rules", "above", `{"/a":"1"}`}, {"rules", "above", `{"a":1}`}, {"faults", "retry_after", `0`},
		{"faults", "route", `"feed"`}, {"faults", "fault", `"UPSTREAM_CAPACITY"`}, {"faults", "times", `0`}, {"faults", "times", `1.5`},
		{"faults", "times", `"2"`}, {"faults", "delay_ms", `-1`}, {"faults", "delay_ms", `1e999`}, {"faults", "delay", `5`},
	} {
		refusal := f.post("/sandbox/"+c[0], withField(good[c[0]], c[1], c[2])).want(400, "details.0.path="+c[1])
		if !strings.HasPrefix(refusal.at("error"), c[1]+": ") {
			t.Errorf("%q: the error is %s", c, refusal.at("error"))
		}
	}
	f.post("/sandbox/faults", `{"route":"recall"}`).wantFaults("fault")
	for what := range good {
		for _, body := range []string{"", "[]", "{", strings.Repeat(" ", maxBody) + good[what]} {
			f.post("/sandbox/"+what, body).wantFaults("")
		}
	}
	f.recall(f.registered(), stagedTask).want(200, "match=false") // None of them has been half applied.
}

func TestFaultsTakeTurnsAndEveryCallIsListed(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	f.stage("faults", withField(faultBody, "times", "2"))
	f.stage("faults", `{"route":"recall","fault":"reset"}`)
	f.calibrate(k, stagedTask, allowedCall).want(200)
	f.recall(k, stagedTask).want(429).wantHeader("Retry-After", "2800")
	f.recall(k, stagedTask).want(429)
	f.recall(k, stagedTask).want(0)
	f.signed(k, "POST", recallPath, "not JSON").want(400)
	f.post(calibratePath, "").want(401)
	f.recall(newKey(), stagedTask).want(401, "code=AGENT_KEY_UNKNOWN")
	f.callTool("next_lesson", fmt.Sprintf(`{"key":%q,"unit_id":"01"}`, f.issueKey())).want(200)
	f.get("/sandbox/calls").want(200, "calls.0.route=calibrate", "calls.0.request.arguments="+allowedCall, "calls.0.status=200",
		"calls.1.route=recall", "calls.2.status=429", "calls.3.status=0", "calls.4.request=not JSON", "calls.5.status=401",
		`calls.6={"route":"next_lesson","request":{"unit_id":"01"},"status":200}`, "calls.7="+absent)
}

func TestResetForgetsAllButTheKeys(t *testing.T) {
	f := start(t, Options{Quotas: true})
	k, key, late := f.registered(), f.issueKey(), newKey()
	f.stage("lessons", lessonBody)
	f.stage("rules", ruleBody)
	f.calibrate(k, stagedTask, `{"amount":1}`).want(200, "verdict=BLOCK")
	f.next(key, "").want(200, "fragment_id=00")
	for range realLimits().recalls.count {
		f.recall(k, stagedTask)
	}
	f.recall(k, stagedTask).want(429)
	f.stage("faults", faultBody)
	underWay := f.challenge()

	f.stage("reset", "")
	f.get("/sandbox/calls").want(200, "calls=[]")
	f.recall(k, stagedTask).want(200, "match=false")
	f.calibrate(k, stagedTask, `{"amount":1}`).want(200, "verdict=ALLOW", "pairing.outcome=unpaired_no_trap")
	f.next(key, "").want(200, "fragment_id=00", "call_n=1", "budget_remaining=99")
	f.signed(k, "POST", recallPath, sharedCall).want(200, "match=true")
	f.redeem(late.solve(underWay)).want(201)
}

func TestWhatATestCanStageIsBounded(t *testing.T) {
	f := start(t, Options{})
	for range maxRules {
		f.stage("rules", ruleBody)
	}
	f.post("/sandbox/rules", ruleBody).want(400)
	for range maxFaults {
		f.stage("faults", faultBody)
	}
	f.post("/sandbox/faults", faultBody).wantFaults("route")
	for n := range maxCalls + 1 {
		f.sandbox.script.note(routeRecall, []byte(strconv.Itoa(n)), 200)
	}
	if calls := f.sandbox.script.history(); len(calls) != maxCalls || string(calls[0].Request) != "1" {
		t.Errorf("%d calls are kept, from %s on", len(calls), calls[0].Request)
	}
}

func TestARuleCanMatchAnExpressionOrBoundANumber(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	for conditions, verdict := range map[string]string{
		`"matches":{"/command":"^rm "}`: "BLOCK", `"matches":{"/list":"\"b\""}`: "BLOCK", `"above":{"/n":99.5}`: "BLOCK",
		`"matches":{"/command":"^ls"}`: "ALLOW", `"above":{"/n":100}`: "ALLOW", `"above":{"/command":0}`: "ALLOW",
		`"above":{"/n":1},"matches":{"/missing":""}`: "ALLOW", `"above":{"/n":1},"when":{"/n":100}`: "BLOCK",
	} {
		f.stage("reset", "")
		f.stage("rules", strings.Replace(ruleBody, `"when":{"/amount":1}`, conditions, 1))
		f.calibrate(k, stagedTask, `{"n":100,"command":"rm -r x","list":["a","b"]}`).want(200, "verdict="+verdict)
	}
	f.post("/sandbox/rules", strings.Replace(ruleBody, `"when":{"/amount":1},`, "", 1)).wantFaults("when")
}

func TestAFaultCanSayWhenToRetry(t *testing.T) {
	f := start(t, Options{})
	f.stage("faults", withField(faultBody, "retry_after", "7"))
	f.recall(f.registered(), stagedTask).want(429).wantHeader("Retry-After", "7")
}

func TestATaskHasALessonForEachViolatedRule(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	f.stage("rules", ruleBody)
	var ids []string
	for _, blocked := range []string{`{"amount":1}`, `{"amount":"[UNVERIFIED_STATE]"}`, `{"amount":1}`} {
		f.calibrate(k, stagedTask, blocked).want(200, "verdict=BLOCK")
		ids = append(ids, f.calibrate(k, stagedTask, `{"amount":2}`).want(200, "pairing.paired=true").at("pairing.lesson_id"))
	}
	if ids[0] == absent || ids[1] == absent || ids[0] == ids[1] || ids[2] != absent {
		t.Errorf("want two lessons and a corroboration, got %q", ids)
	}
}

func TestThePublicRoutesShowOnlyTheFirstLessons(t *testing.T) {
	f := start(t, Options{})
	for n := range 14 {
		f.stage("lessons", withField(lessonBody, "task_description", fmt.Sprintf(`"Pay the supplier number %d"`, n)))
	}
	if feed := f.get("/api/v1/feed").at("lessons"); strings.Count(feed, `"fintech"`) != 12 || strings.Count(feed, `"devsecops"`) != 1 {
		t.Errorf("the feed is %s", feed)
	}
	f.get("/api/v1/search?domain=fintech&q=supplier").want(200, "results.4.lesson.tool=pay", "results.5="+absent)
	alone := httptest.NewServer(f.sandbox.Achromat())
	defer alone.Close()
	f.addr = alone.Listener.Addr().String()
	f.callTool("achromat_recall", `{"domain":"fintech","tool_name":"pay","task_description":"Pay the supplier by wire","arguments":{"a":1}}`).
		want(200, "result.structuredContent.lessons.4.tool=pay", "result.structuredContent.lessons.5="+absent)
}

func TestEachDomainHasAPage(t *testing.T) {
	f := start(t, Options{})
	if page := f.get("/fintech.md").want(200); !strings.Contains(page.body, "- release_payment\n") {
		t.Errorf("the page is %s", page.body)
	}
	f.get("/cooking.md").want(404)
}
