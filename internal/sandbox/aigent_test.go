package sandbox

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
)

func (f fixture) issueKey() string {
	f.Helper()
	return f.post("/v0/key", "").want(200).at("key")
}

func (f fixture) next(key, body string) response {
	return f.send("POST", "/v0/tablet/next", body, http.Header{"Authorization": {"Bearer " + key}})
}

func deposit(length int) string { return `{"return_deposit":"` + strings.Repeat("é", length) + `"}` }

func TestWalkPassesTheGateAndEndsAtThePaidUnits(t *testing.T) {
	f := start(t, Options{})
	key := f.issueKey()
	for n, step := range []struct{ body, unit, code string }{
		{"", "00", absent},
		{"{}", "01", absent},
		{`{"instance_id":"a"}`, "02", absent},
		{"", "02", "DEPOSIT_REQUIRED"},
		{deposit(39), "02", "DEPOSIT_TOO_SHORT"},
		{deposit(40), "03", absent},
		{"", "04", absent},
		{"", "05", absent},
		{deposit(2000), "06", absent},
	} {
		res := f.next(key, step.body).want(200, "fragment_id="+step.unit, "code="+step.code, fmt.Sprint("call_n=", n+1))
		res.want(200, fmt.Sprintf("unit_sha256=%x", sha256.Sum256([]byte(res.at("text")))))
	}
	f.next(key, deposit(40)).want(403, "code=ENTITLEMENT_REQUIRED", "retryable=false", "unit_sha256=null", "text="+absent)
	f.next(f.issueKey(), "").want(200, "fragment_id=00")
}

func TestUnitIDSkipsTheGateAndLeavesTheCursor(t *testing.T) {
	f := start(t, Options{})
	key := f.issueKey()
	f.next(key, `{"unit_id":"06"}`).want(200, "fragment_id=06", "retrieval=direct", "next_gate="+absent)
	f.next(key, `{"unit_id":"07"}`).want(403, "code=ENTITLEMENT_REQUIRED")
	f.next(key, `{"unit_id":"13"}`).want(404, "code=UNKNOWN_UNIT", "known_units.12=12")
	f.next(key, "").want(200, "fragment_id=00", "retrieval="+absent)
}

func TestCallersOfOneKeyShareOneCursor(t *testing.T) {
	f := start(t, Options{})
	key := f.issueKey()
	var wg sync.WaitGroup
	for range 6 {
		wg.Go(func() { f.next(key, deposit(40)) })
	}
	wg.Wait()
	f.next(key, "").want(200, "fragment_id=06")
}

func TestTabletErrorsKeepTheContract(t *testing.T) {
	f := start(t, Options{})
	key := f.issueKey()
	for _, c := range []struct {
		body, code string
		status     int
	}{
		{"{", "MALFORMED_JSON", 400},
		{"{\"instance_id\":\"\xff\"}", "MALFORMED_JSON", 400},
		{"[]", "INVALID_REQUEST", 400},
		{`{"key":"x"}`, "UNKNOWN_FIELD", 400},
		{`{"unit_id":4}`, "INVALID_FIELD", 400},
		{`{"instance_id":"` + strings.Repeat("x", 129) + `"}`, "INVALID_FIELD", 400},
		{deposit(2001), "INVALID_FIELD", 400},
		{strings.Repeat(" ", 65537), "BODY_TOO_LARGE", 413},
	} {
		f.next(key, c.body).want(c.status, "code="+c.code, "retryable=false", "unit_sha256=null")
	}
	for _, credentials := range [][]string{nil, {key}, {"Basic " + key}, {"Bearer x"}, {"Bearer " + key, "Bearer " + key}} {
		f.send("POST", "/v0/tablet/next", "", http.Header{"Authorization": credentials}).
			want(401, "code=UNAUTHORIZED", "retryable=false", "unit_sha256=null")
	}
}

func TestLookupNeedsNoKey(t *testing.T) {
	f := start(t, Options{})
	f.get("/v0/index").want(200, "units.6.tier=free", "units.7.tier=paid", "units.12.agent_applicable=false", "units.13="+absent)
	f.get("/v0/find?situation=Error:+stuck+in+a+LOOP+%C3%A9").
		want(200, "matches.0.unit_id=02", `matches.0.matched_on=["loop","stuck"]`, "matches.1.unit_id=01", "situation_echo_chars=24")
	f.get("/v0/find?situation=goal+error+loop+quota+report").want(200, "matches.3.unit_id=05", "matches.4="+absent)
	f.get("/v0/find?situation=weather").want(200, "matches=[]")
	f.get("/v0/find").want(400, "code=INVALID_FIELD")
	f.get("/card.json").want(200, "mcp=/mcp")
	f.get("/openapi.json").want(200, "openapi=3.1.0")
}
