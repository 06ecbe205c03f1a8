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
		want(200, "verdict=BLOCK", "allowed=false", "receipt_verified=false", "trap.recorded=true", "trap.attempt_seq=1").
		at("trap.trap_id")
	f.calibrate(k, description, blockedCall).want(200, "trap.trap_id="+trap, "trap.attempt_seq=2")

	allow := f.signed(k, "POST", calibratePath, withField(callBody(description, allowedCall), "trap_id", marshal(trap))).
		want(200, "verdict=ALLOW", "allowed=true", "steering_directive=null", "receipt_verified=false",
			"pairing.paired=true", "pairing.handle=matched", "pairing.trap_id="+trap)
	if !isUUID(allow.at("receipt_id")) {
		t.Errorf("no receipt_id in %s", allow.body)
	}

	f.recall(k, description).wantHeader("Cache-Control", "no-store").
		want(200, "match=true", "tier=exact", "score=1", "lesson.lesson_id="+allow.at("pairing.lesson_id"),
			"lesson.review_status=pending", "lesson.compliant_arguments="+allowedCall, `lesson.changed_paths=["/a~1b/by"]`)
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
	f.calibrate(f.registered(), description, allowedCall).want(200, unpaired...)
	f.wait(24 * time.Hour)
	f.calibrate(k, description, allowedCall).want(200, unpaired...)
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
}

func TestCallShapeIsCheckedToItsBounds(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	good := callBody(description, allowedCall)
	padded := func(prefix string, size int) string { return marshal(prefix + strings.Repeat("x", size-len(prefix))) }
	nested := func(levels int) string { return strings.Repeat(`{"a":`, levels) + "1" + strings.Repeat("}", levels) }
	sized := func(size int) string { return `{"a":` + padded("", size-len(`{"a":""}`)) + "}" }
	for _, c := range []struct{ field, bad, good string }{
		{"domain", "7", `"industrial_iot"`},
		{"tool", `"-pay"`, `"a_.:/-9"`},
		{"tool", `""`, `"a"`},
		{"tool", `"pay now"`, `"payNow"`},
		{"tool", padded("", 65), padded("", 64)},
		{"task_description", padded("a   b ", 17), padded("a   b ", 18)},
		{"task_description", marshal("a b " + strings.Repeat("e\u0301", 997)), marshal("a b " + strings.Repeat("e\u0301", 996))},
		{"task_description", padded("a ", 20), padded("a b ", 20)},
		{"task_description", padded("a b \u0085", 20), padded("a b \n", 20)},
		{"arguments", "{}", `{"a":null}`},
		{"arguments", "[1]", `{"a":[1]}`},
		{"arguments", nested(9), nested(8)},
		{"arguments", sized(16385), sized(16384)},
	} {
		for _, path := range []string{recallPath, calibratePath} {
			f.signed(k, "POST", path, withField(good, c.field, c.good)).want(200)
			f.signed(k, "POST", path, withField(good, c.field, c.bad)).want(400, "code=INVALID_REQUEST", "details.0.path="+c.field)
		}
	}
	f.signed(k, "POST", recallPath, withField(good, "domain", `"cooking"`)).want(400, "code=DOMAIN_UNKNOWN")
	f.signed(k, "POST", recallPath, withField(good, "tool_name", `"pay"`)).want(400, "details.0.path=tool_name")
	f.signed(k, "POST", recallPath, withField(good, "trap_id", marshal(newUUID()))).want(400, "details.0.path=trap_id")
	f.signed(k, "POST", calibratePath, withField(good, "trap_id", "null")).want(400, "details.0.path=trap_id")
	for _, body := range []string{"", "null", good + "}", "\ufeff" + good, strings.Replace(good, "é", "\xe9", 1)} {
		f.signed(k, "POST", recallPath, body).want(400, "code=INVALID_REQUEST", "details.1="+absent)
	}
}

func TestPublicRoutesShowOnlyTheSharedLesson(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	private := f.teach(k, description).at("pairing.lesson_id")
	shared := f.get("/api/v1/feed").want(200, "lessons.0.review_status=approved", "lessons.1="+absent).at("lessons.0.lesson_id")
	f.get("/api/v1/feed/"+shared).want(200, "lesson.lesson_id="+shared)
	f.get("/api/v1/feed/"+private).want(404, "code="+absent)

	f.get("/api/v1/search?domain=devsecops&q=expired;+certificate").want(200, "results.0.lesson.lesson_id="+shared, "results.0.score=0.5")
	f.get("/api/v1/search?domain=fintech&q=invoice+certificate").want(200, "results=[]")
	f.get("/api/v1/search?domain=fintech").want(400, "details.0.path=q")
	f.get("/api/v1/search?q=invoice").want(400, "code=DOMAIN_UNKNOWN")

	f.signed(k, "POST", recallPath,
		`{"domain":"devsecops","tool":"rotate_certificate","task_description":"Rotate the certificate of the staging gateway","arguments":{"a":1}}`).
		want(200, "lesson.lesson_id="+shared)
}
