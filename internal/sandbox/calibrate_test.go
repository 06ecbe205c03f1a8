package sandbox

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const (
	recallPath    = "/api/v1/recall"
	calibratePath = "/api/v1/calibrate"
	description   = "Pay the café its invoice"
	blockedCall   = `{"amount":9007199254740993,"a/b":{"by":["[UNVERIFIED_STATE]"]}}`
	allowedCall   = `{"amount":9007199254740993,"a/b":{"by":["[VERIFIED_STATE]"]}}`
	sharedCall    = `{"domain":"devsecops","tool":"rotate_certificate","task_description":"Rotate the certificate of the staging gateway","arguments":{"a":1}}`
)

func callBody(description, arguments string) string {
	return fmt.Sprintf(`{"domain":"fintech","tool":"pay","task_description":%s,"arguments":%s}`, marshal(description), arguments)
}

// withField sets one field of a JSON object to a JSON value.
func withField(body, name, value string) string {
	fields := parseObject([]byte(body))
	fields[name] = []byte(value)
	return marshal(fields)
}

func (f fixture) recall(k testKey, description string) response {
	return f.signed(k, "POST", recallPath, callBody(description, `{"amount":1}`))
}

func (f fixture) calibrate(k testKey, description, arguments string) response {
	return f.signed(k, "POST", calibratePath, callBody(description, arguments))
}

func (f fixture) teach(k testKey, description string) response {
	f.Helper()
	f.calibrate(k, description, blockedCall).want(200, "verdict=BLOCK")
	return f.calibrate(k, description, allowedCall).want(200, "pairing.paired=true")
}

func TestBlockAndAllowPairIntoALessonThatRecallFinds(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	f.recall(k, description).want(200, "success=true", "match=false", "lesson="+absent).wantHeader("Cache-Control", "no-store")

	trap := f.calibrate(k, description, blockedCall).
		want(200, "verdict=BLOCK", "allowed=false", "receipt_verified=true", "trap.recorded=true", "trap.attempt_seq=1").
		at("trap.trap_id")
	f.calibrate(k, description, blockedCall).want(200, "trap.trap_id="+trap, "trap.attempt_seq=2")

	allow := f.signed(k, "POST", calibratePath, withField(callBody(description, allowedCall), "trap_id", marshal(trap))).
		want(200, "verdict=ALLOW", "allowed=true", "steering_directive=null", "receipt_verified=true",
			"pairing.paired=true", "pairing.handle=matched", "pairing.trap_id="+trap)
	if !isUUID(allow.at("receipt_id")) {
		t.Errorf("no receipt_id in %s", allow.body)
	}

	f.recall(k, description).wantHeader("Cache-Control", "no-store").
		want(200, "match=true", "tier=exact", "score=1", "lesson.lesson_id="+allow.at("pairing.lesson_id"),
			"lesson.review_status=pending",
			`lesson.compliant_arguments={"amount":9007199254740992,"a/b":{"by":["[VERIFIED_STATE]"]}}`, `lesson.changed_paths=["/a~1b/by"]`)
}

func TestRecallMatchesTheNormalisedTaskOfTheSameKey(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	f.teach(k, description)
	f.recall(k, " Pay\tthe\u00a0 cafe\u0301\nits\ufeffinvoice ").want(200, "match=true")
	f.recall(k, strings.ToLower(description)).want(200, "match=false")
	f.recall(f.registered(), description).want(200, "match=false")
	for field, value := range map[string]string{"domain": `"robotics"`, "tool": `"refund"`} {
		f.signed(k, "POST", recallPath, withField(callBody(description, allowedCall), field, value)).want(200, "match=false")
	}
}

func TestAllowPairsOnlyWithAnOpenTrap(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	unpaired := []string{"verdict=ALLOW", "pairing.paired=false", "pairing.reason=NO_OPEN_TRAP"}
	f.calibrate(k, description, blockedCall).want(200)
	f.calibrate(f.registered(), description, allowedCall).want(200, unpaired...).want(200, "pairing.outcome=unpaired_no_trap")
	f.wait(24 * time.Hour)
	f.calibrate(k, description, allowedCall).want(200, unpaired...).want(200, "pairing.outcome=unpaired_expired")
	f.teach(k, description)
	f.calibrate(k, description, allowedCall).want(200, unpaired...)
}

func TestSecondPairCorroboratesTheLesson(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	first := f.teach(k, description).at("pairing.lesson_id")
	if second := f.teach(k, description).want(200, "pairing.lesson_id="+absent); !isUUID(second.at("pairing.corroboration_id")) {
		t.Errorf("no corroboration_id in %s", second.body)
	}
	f.recall(k, description).want(200, "lesson.lesson_id="+first)

	other := f.registered()
	f.teach(other, description).want(200, "pairing.lesson_id="+absent)
	f.recall(other, description).want(200, "match=false")
}

func TestAFixIsComparedWithTheFirstBlock(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	first := f.calibrate(k, description, `{"n":1.0,"old":null,"ok":"[UNVERIFIED_STATE]","same":[{"a":1,"b":2}]}`).at("receipt_id")
	f.calibrate(k, description, `{"n":2,"ok":"[UNVERIFIED_STATE]"}`).want(200, "trap.joined=true")
	f.calibrate(k, description, `{"n":1,"new":null,"ok":"yes","same":[{"b":2,"a":1}]}`).want(200, "pairing.paired=true")
	f.recall(k, description).want(200, `lesson.changed_paths=["/new","/ok","/old"]`, "lesson.block_receipt.id="+first)
}

// wantLesson teaches a task, and checks whether its lesson can be recalled.
func (f fixture) wantLesson(k testKey, description string, recalled bool) {
	f.Helper()
	f.teach(k, description).want(200, "pairing.review_status=pending_triage")
	f.recall(k, description).want(200, fmt.Sprint("match=", recalled))
}

func TestALessonIsQuarantinedForWhatItSays(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	const unverified, verified = `"ok":"[UNVERIFIED_STATE]"`, `"ok":"[VERIFIED_STATE]"`
	for n, c := range []struct {
		block, fix string // besides unverified
		recalled   bool
	}{
		{`"n":5`, `"n":5`, false},
		{`"n":5`, `"n":5,"ok":" "`, false},
		{`"n":5`, `"n":5,"ok":null,"a":false,"b":[],"c":{},"d":0`, false},
		{`"n":5`, `"n":4`, true},
		{`"n":5`, `"n":0,"m":[0],` + verified, false},
		{`"n":5`, `"n":0,"m":[1],` + verified, true},
		{`"n":0`, `"n":0,` + verified, true},
		{`"n":5`, verified, true},
		{`"to":"a@example.com"`, verified, false},
		{`"n":5`, `"to":[{"+1 415 555 0123":1}],` + verified, false},
		{`"n":5`, `"db":"postgres://app:` + `secret@db",` + verified, false},
		{`"n":5`, `"card":"4111 1111 1111 1111",` + verified, false},
		{`"n":5`, `"card":4111111111111111,"routing":"021000021",` + verified, true},
	} {
		f.calibrate(k, numbered(n), "{"+c.block+","+unverified+"}").want(200, "verdict=BLOCK")
		f.calibrate(k, numbered(n), "{"+c.fix+"}").want(200, "pairing.paired=true", "pairing.review_status=pending_triage")
		if got := f.recall(k, numbered(n)).at("match"); got != fmt.Sprint(c.recalled) {
			t.Errorf("from {%s} to {%s}: match is %s", c.block, c.fix, got)
		}
	}
	f.wantLesson(k, "Pay the owner of GB82WEST12345698765432", false)

	// The quarantined lesson keeps its task, so a better fix comes too late.
	f.teach(k, numbered(0)).want(200, "pairing.lesson_id="+absent)
	f.recall(k, numbered(0)).want(200, "match=false")
}

func TestPublicRoutesShowOnlyTheSharedLesson(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	private := f.teach(k, description).at("pairing.lesson_id")
	shared := f.get("/api/v1/feed").want(200, "lessons.0.featured=false", "lessons.0.block_receipt="+absent, "lessons.1="+absent).
		wantHeader("Cache-Control", "public, max-age=30").at("lessons.0.lesson_id")
	f.get("/api/v1/feed/"+shared).want(200, "lesson.lesson_id="+shared)
	f.get("/api/v1/feed/"+private).want(404, "code=LESSON_NOT_FOUND")
	f.get("/api/v1/feed/"+strings.ToUpper(private)).want(404, "code=LESSON_NOT_FOUND")

	f.get("/api/v1/search?domain=devsecops&q=expired;+certificate").want(200, "results.0.lesson.lesson_id="+shared, "results.0.score=0.5")
	f.get("/api/v1/search?domain=fintech&q=invoice+certificate").want(200, "results=[]")
	f.get("/api/v1/search?domain=fintech").want(400, "details.0.path=q")
	f.get("/api/v1/search?domain=robotics&q=wire").want(200, "results=[]")
	f.get("/api/v1/search?domain=fintech&q=wire%00").wantFaults("q")
	f.get("/api/v1/search?domain=fintech&q=wire&q=pay").wantFaults("query")
	f.get("/api/v1/search?domain=fintech&q=wire&page=2").wantFaults("page")
	f.get("/api/v1/search?q=invoice").want(400, "code=DOMAIN_UNKNOWN")

	f.signed(k, "POST", recallPath, sharedCall).want(200, "lesson.lesson_id="+shared)
}
