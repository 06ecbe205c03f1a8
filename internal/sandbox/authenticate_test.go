package sandbox

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

const me = "/api/v1/agents/me"

func (k testKey) headers(host, method, target, body string, timestamp int64) http.Header {
	nonce := b64(randomBytes(16))
	canonical := fmt.Sprintf("achromat-mom-v1\n%s\n%s\n%s\n%x\n%d\n%s", host, method, target, sha256.Sum256([]byte(body)), timestamp, nonce)
	return http.Header{
		"Achromat-Agent-Key": {k.public()},
		"Achromat-Timestamp": {strconv.FormatInt(timestamp, 10)},
		"Achromat-Nonce":     {nonce},
		"Achromat-Signature": {k.sign(canonical)},
	}
}

func (f fixture) signed(k testKey, method, target, body string) response {
	return f.send(method, target, body, k.headers(f.addr, method, target, body, f.clock.Load()))
}

func TestSignatureHeadersMustBePresentSingleAndCanonical(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	good := k.headers(f.addr, "GET", me, "", testEpoch)
	for name := range good {
		h, value := good.Clone(), good.Get(name)
		h.Del(name)
		f.send("GET", me, "", h).want(401, "success=false", "code=AGENT_SIGNATURE_REQUIRED", "details.0.path="+strings.ToLower(name))

		misspelt := respell(value)
		if name == "Achromat-Timestamp" {
			misspelt = "+" + value
		}
		for _, values := range [][]string{{value, value}, {value + "="}, {misspelt}, {""}} {
			h[name] = values
			f.send("GET", me, "", h).want(401, "code=AGENT_SIGNATURE_INVALID", "details.0.path="+strings.ToLower(name))
		}
	}
	f.send("GET", me, "", good).want(200)
}

func TestSignatureCoversHostMethodTargetAndBody(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	for _, h := range []http.Header{
		k.headers("127.0.0.1", "GET", me, "", testEpoch),
		k.headers(f.addr, "POST", me, "", testEpoch),
		k.headers(f.addr, "GET", me+"?a", "", testEpoch),
		k.headers(f.addr, "GET", me, "{}", testEpoch),
	} {
		f.send("GET", me, "", h).want(401, "code=AGENT_SIGNATURE_INVALID")
	}
}

func TestSignatureCoversTheParsedHost(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	for signed, status := range map[string]int{"Sandbox.Test:80": 401, "sandbox.test:80": 401, "sandbox.test": 200} {
		h := k.headers(signed, "GET", me, "", testEpoch)
		h.Set("Host", "Sandbox.Test:80")
		f.send("GET", me, "", h).want(status)
	}
}

func TestSignatureCoversTheParsedTarget(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	for _, c := range []struct {
		sent, parsed string
		status       int
	}{
		{me + "/", me + "/", 404},
		{me + "?", me, 200},
		{me + "?b=2&a=1&b=3", me + "?b=2&a=1&b=3", 200},
		{me + "?a=1;b=2", me + "?a=1;b=2", 200},
		{me + "?flag&a=", me + "?flag&a=", 200},
		{me + "?a=b+c%20d", me + "?a=b+c%20d", 200},
		{me + "?q=it's", me + "?q=it%27s", 200},
		{me + "?q=%22%3ca%3e%22", me + "?q=%22%3Ca%3E%22", 200},
		{me + "?q=café", me + "?q=caf%C3%A9", 200},
		{me + "?a=%2f%7e", me + "?a=%2F~", 200},
		{me + "?a=100%", me + "?a=100%25", 200},
		{me + "?a={x}|[1]", me + "?a=%7Bx%7D%7C%5B1%5D", 200},
		{me + "?a=1#part", me + "?a=1", 200},
		{"/" + me, me, 200},
		{"http://" + f.addr + me, me, 200},
		{"/api/v1//agents/me", me, 200},
		{"/api/v1/./agents/me", me, 200},
		{"/../api/v1/x/../agents/me", me, 200},
		{"/api/v1/x/%2e%2E/agents/me", me, 200},
		{me + "/x/..", me + "/", 404},
		{"/api/v1/%61gents/me", me, 200},
		{`/api/v1/agents\me`, me, 200},
		{"/api/v1/a%2fb", "/api/v1/a%2Fb", 404},
		{"/api/v1/a%2Fb|c", "/api/v1/a%2Fb%7Cc", 404},
		{"/api/v1/a^b", "/api/v1/a%5Eb", 404},
		{"/api/v1/café", "/api/v1/caf%C3%A9", 404},
		{"/api/v1/a:b@c,d=e+f'g", "/api/v1/a:b@c,d=e+f'g", 404},
	} {
		t.Run(c.sent, func(t *testing.T) {
			f := f
			f.T = t
			f.signed(k, "GET", c.parsed, "").want(c.status)
			f.send("GET", c.sent, "", k.headers(f.addr, "GET", c.parsed, "", testEpoch)).want(c.status)
			if c.sent != c.parsed {
				f.signed(k, "GET", c.sent, "").want(401, "code=AGENT_SIGNATURE_INVALID")
			}
		})
	}
}

func TestClockMayBeSixtySecondsOff(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	for _, sign := range []int64{-1, 1} {
		f.send("GET", me, "", k.headers(f.addr, "GET", me, "", testEpoch+sign*60)).want(200)
		f.send("GET", me, "", k.headers(f.addr, "GET", me, "", testEpoch+sign*61)).want(401, "code=AGENT_SIGNATURE_EXPIRED")
	}
}

func TestNonceIsSpentForAsLongAsItsTimestampPasses(t *testing.T) {
	f := start(t, Options{})
	h := f.registered().headers(f.addr, "GET", me, "", testEpoch+60)
	f.send("GET", me, "", h).want(200)
	f.wait(120 * time.Second)
	f.send("GET", me, "", h).want(401, "code=AGENT_NONCE_REPLAYED")
}

func TestChecksRunInTheServicesOrder(t *testing.T) {
	f, k := start(t, Options{}), newKey()
	fits := strings.Repeat(" ", 65536)
	stale := k.headers(f.addr, "POST", recallPath, "", testEpoch-61)
	misshapen := stale.Clone()
	misshapen.Set("Achromat-Nonce", "short")
	forged := k.headers(f.addr, "POST", recallPath, "", testEpoch)
	good := k.headers(f.addr, "POST", recallPath, fits, testEpoch)

	f.send("POST", recallPath, fits+" ", misshapen).want(401, "code=AGENT_SIGNATURE_INVALID")
	f.send("POST", recallPath, fits+" ", stale).want(401, "code=AGENT_SIGNATURE_EXPIRED")
	f.send("POST", recallPath, fits+" ", forged).want(413, "code=BODY_TOO_LARGE")
	f.send("POST", recallPath, fits, forged).want(401, "code=AGENT_SIGNATURE_INVALID")
	f.send("POST", recallPath, fits, good).want(401, "code=AGENT_KEY_UNKNOWN")
	f.redeem(k.solve(f.challenge())).want(201)
	f.send("POST", recallPath, fits, good).want(400, "code=INVALID_REQUEST")
	f.send("POST", recallPath, fits, good).want(401, "code=AGENT_NONCE_REPLAYED")
}

func TestAllButPublicRoutesNeedASignatureFirst(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	for _, c := range []struct {
		method, target, code string
		status               int
	}{
		{"GET", "/api/v1/unknown", absent, 404},
		{"POST", "/api/v1/health", absent, 404},
		{"GET", "/api/v1/agents/register", absent, 404},
		{"GET", "/api/v1/feed/latest", "LESSON_NOT_FOUND", 404},
		{"DELETE", "/api/v1/feed/" + sharedLessonID, absent, 404},
		{"GET", "/api/v1/administer", absent, 404},
		{"POST", "/api/v1/admin/lessons", "AGENT_ROLE_FORBIDDEN", 403},
		{"GET", "/api/v1/bounties", "AGENT_ROLE_FORBIDDEN", 403},
	} {
		f.send(c.method, c.target, "", nil).want(401, "code=AGENT_SIGNATURE_REQUIRED")
		f.signed(k, c.method, c.target, "").want(c.status, "success=false", "code="+c.code)
	}
	f.signed(k, "HEAD", me, "").want(200)
	for target, status := range map[string]int{
		"health": 200, "feed": 200, "feed/" + sharedLessonID: 200, "search?domain=fintech&q=wire": 401, "agents/challenge": 401,
	} {
		f.send("HEAD", "/api/v1/"+target, "", nil).want(status)
	}
}

func TestRecallMayComeUnsignedButNotHalfSigned(t *testing.T) {
	f := start(t, Options{})
	k := f.registered()
	f.teach(k, description)
	body := callBody(description, allowedCall)
	f.post(recallPath, body).want(200, "match=false")
	f.post(recallPath, sharedCall).want(200, "lesson.review_status=approved", "lesson.block_receipt="+absent, "lesson.pair_attestation="+absent)
	f.post(recallPath, "[]").wantFaults("")
	f.post(recallPath, body+strings.Repeat(" ", 65536)).want(413, "code=BODY_TOO_LARGE")
	f.post(calibratePath, body).want(401, "code=AGENT_SIGNATURE_REQUIRED")
	for name, value := range k.headers(f.addr, "POST", recallPath, body, testEpoch) {
		f.send("POST", recallPath, body, http.Header{name: value}).want(401, "code=AGENT_SIGNATURE_REQUIRED")
	}
}
