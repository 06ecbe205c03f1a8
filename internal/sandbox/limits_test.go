package sandbox

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

const (
	untilReset    = 2800 * time.Second // from testEpoch
	untilMidnight = untilReset + 9*time.Hour
)

func TestNothingIsLimitedWithoutQuotas(t *testing.T) {
	f := start(t, Options{})
	for range 11 {
		f.registered()
		f.issueKey()
	}
	k, bearer := f.registered(), f.issueKey()
	for n := range 21 {
		f.wantLesson(k, numbered(n), true)
	}
	for range 241 {
		f.recall(k, description).want(200)
		f.calibrate(k, description, allowedCall).want(200)
		f.next(bearer, `{"unit_id":"00"}`).want(200)
	}
}

func TestHourlyQuotasAreSpentBeforeValidation(t *testing.T) {
	for path, quota := range map[string]int{recallPath: 240, calibratePath: 120} {
		f := start(t, Options{Quotas: true})
		k, body := f.registered(), callBody(description, allowedCall)
		f.signed(k, "GET", me, "").want(200)
		for range quota {
			f.signed(k, "POST", path, "{}").want(400)
		}
		f.signed(k, "POST", path, body).want(429, "code=RATE_LIMITED").wantHeader("Retry-After", "2800")
		f.signed(f.registered(), "POST", path, body).want(200)
		f.wait(untilReset - time.Second)
		f.signed(k, "POST", path, body).want(429).wantHeader("Retry-After", "1")
		f.wait(time.Second)
		f.signed(k, "POST", path, body).want(200)
	}
}

func numbered(n int) string { return fmt.Sprint(description, " number ", n) }

func TestFiftyNewLessonsOfOthersInARollingDay(t *testing.T) {
	f := start(t, Options{Quotas: true})
	author, k := f.registered(), f.registered()
	for n := range 101 {
		f.teach(author, numbered(n))
		f.wait(time.Hour)
	}
	a := f.sandbox.achromat
	a.mu.Lock()
	for _, l := range slices.Concat(a.lessons.values()...) {
		l.status = approved
	}
	a.mu.Unlock()
	f.teach(k, description)

	for n := range 50 {
		f.recall(k, numbered(n)).want(200, "match=true")
	}
	f.wait(24*time.Hour - time.Second)
	f.recall(k, numbered(50)).want(200, "match=false", "budget_exhausted=true")
	f.recall(k, description).want(200, "match=true")
	f.wait(time.Second)
	for n := range 100 { // The first fifty stay free.
		f.recall(k, numbered(n)).want(200, "match=true")
	}
	f.recall(k, numbered(100)).want(200, "budget_exhausted=true")
}

func TestLessonsBeyondFiveForAKeyInARollingHourAreQuarantined(t *testing.T) {
	f := start(t, Options{Quotas: true})
	k := f.registered()
	f.wait(untilReset - time.Second)
	for n := range 5 {
		f.wantLesson(k, numbered(n), true)
	}
	f.wait(time.Hour - time.Second)
	f.wantLesson(k, numbered(5), false)
	f.wait(time.Second)
	for n := range 5 { // The quarantined one counts too.
		f.wantLesson(k, numbered(6+n), n < 4)
	}
}

func TestLessonsBeyondTwentyForANetworkAreQuarantined(t *testing.T) {
	f := start(t, Options{Quotas: true})
	var k testKey
	for n := range 21 {
		if n%5 == 0 {
			k = f.registered()
		}
		f.wantLesson(k, numbered(n), n < 20)
	}
	f.from("192.0.2.1").wantLesson(k, description, true)
}

func TestPublicRoutesAreLimitedByNetwork(t *testing.T) {
	for _, c := range []struct {
		method, target, body string
		perMinute            int
	}{
		{"GET", "/api/v1/feed", "", 60},
		{"GET", "/api/v1/feed/" + sharedLessonID, "", 60},
		{"GET", "/api/v1/search?domain=fintech&q=wire", "", 30},
		{"POST", recallPath, sharedCall, 30},
	} {
		f := start(t, Options{Quotas: true})
		for range c.perMinute {
			f.send(c.method, c.target, c.body, nil).want(200)
		}
		f.send(c.method, c.target, c.body, nil).want(429, "code=RATE_LIMITED").wantHeader("Retry-After", "60").wantHeader("Cache-Control", "no-store")
		f.from("192.0.2.1").send(c.method, c.target, c.body, nil).want(200)
		f.wait(time.Minute)
		f.send(c.method, c.target, c.body, nil).want(200)
	}
}

func TestUnsignedRecallsShareAnAllowanceThatSignedOnesDoNotNeed(t *testing.T) {
	if testing.Short() {
		t.Skip("it keeps a core busy, which -short leaves out")
	}
	f := start(t, Options{Quotas: true})
	for n := range 3000 {
		f.from(fmt.Sprintf("10.0.%d.1", n/30)).post(recallPath, sharedCall).want(200)
	}
	f.post(recallPath, sharedCall).want(429, "code=RATE_LIMITED").wantHeader("Retry-After", "2800")
	f.recall(f.registered(), description).want(200)
}

func TestCalibrateCapacityIsSharedAndCostsTheKeyToo(t *testing.T) {
	if testing.Short() {
		t.Skip("it keeps a core busy, which -short leaves out")
	}
	f := start(t, Options{Quotas: true})
	var k testKey
	for range 10 {
		k = f.registered()
		for range 100 {
			f.calibrate(k, description, allowedCall).want(200)
		}
	}
	for range 20 {
		f.calibrate(k, description, allowedCall).want(503, "code=UPSTREAM_CAPACITY").wantHeader("Retry-After", "2800")
	}
	f.calibrate(k, description, allowedCall).want(429)
}

func TestOnboardingAllowsTenAMinuteAndTenKeysADay(t *testing.T) {
	f := start(t, Options{Quotas: true})
	for range 10 {
		f.registered()
	}
	f.get("/api/v1/agents/challenge").want(429, "code=RATE_LIMITED").wantHeader("Retry-After", "")
	f.redeem(nil).want(429, "code=RATE_LIMITED").wantHeader("Retry-After", "")
	f.from("192.0.2.1").registered()

	f.wait(24*time.Hour - time.Second)
	k, c := newKey(), f.challenge()
	lazy := k.solve(c)
	lazy["nonce"] = k.nonceWith(c, 0)
	f.redeem(lazy).want(400, "code=POW_INVALID")
	f.redeem(k.solve(c)).want(429, "code=REGISTRATION_LIMIT")
	f.wait(time.Second)
	f.redeem(k.solve(c)).want(201)
}

func TestAIgentKeysAndCallsLastUntilMidnight(t *testing.T) {
	f := start(t, Options{Quotas: true})
	f.issueKey()
	f.callTool("get_key", "{}").want(200, "result.isError=false")
	key := f.issueKey()
	for n := range 100 {
		f.next(key, `{"unit_id":"00"}`).want(200, fmt.Sprint("budget_remaining=", 99-n))
	}

	f.wait(untilMidnight - time.Second)
	f.post("/v0/key", "").want(429, "code=RATE_LIMITED", "retryable=true", "retry_after=00:00 UTC")
	f.from("192.0.2.1").issueKey()
	f.next(key, "").want(429, "code=BUDGET_EXHAUSTED", "retryable=true", "retry_after=00:00 UTC", "unit_sha256=null")
	f.wait(time.Second)
	f.issueKey()
	f.next(key, "").want(200, "fragment_id=00", "budget_remaining=99", "call_n=101")
}
