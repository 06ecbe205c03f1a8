package sandbox

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"unicode/utf8"
)

// The service publishes neither its daily budget nor where its gate stands.
const (
	dailyBudget = 100
	gatedUnit   = 3
)

const (
	minDeposit = 40
	gateNotice = "The next unit needs a return_deposit of at least 40 characters."
)

// A walk is one key's way through the units.
type walk struct {
	cursor, calls int
	budget        window
}

// A tabletReply has a unit, a failure or, at the gate, both.
type tabletReply struct {
	*failure
	*fragment
	UnitSHA256 *string `json:"unit_sha256"` // null without a unit, never absent
}

type fragment struct {
	ID              string `json:"fragment_id"`
	Text            string `json:"text"`
	CallN           int    `json:"call_n"`
	BudgetRemaining int    `json:"budget_remaining"`
	NextGate        string `json:"next_gate,omitzero"`
	Retrieval       string `json:"retrieval,omitzero"`
}

// next serves /v0/tablet/next and the tool next_lesson. The body may also have
// the transport's own fields.
func (a *aigent) next(r *request, key string, body []byte, transportFields ...string) reply {
	shown := body
	if fields := parseObject(body); fields["key"] != nil {
		delete(fields, "key") // An agent can read the calls, and a proxy keeps the key from it.
		shown = []byte(marshal(fields))
	}
	return a.script.play(r, routeNext, shown, func(string) reply { return tabletAnswer(a.step(r, key, body, transportFields)) })
}

func tabletAnswer(served *fragment, f *failure) reply {
	result := tabletReply{failure: f, fragment: served}
	if served == nil {
		return reply{status: f.status, body: result}
	}
	result.UnitSHA256 = new(sha256Hex([]byte(served.Text)))
	return ok(result)
}

func (a *aigent) step(r *request, key string, body []byte, transportFields []string) (*fragment, *failure) {
	w, found := a.walks.get(key)
	if !found {
		return nil, unauthorized()
	}
	if !w.budget.spend(a.limits.aigentCalls, r.now) {
		return nil, failUntilMidnight("BUDGET_EXHAUSTED", "this key has had its calls for the day")
	}
	w.calls++
	fields, f := parseTabletBody(body, transportFields)
	if f != nil {
		return nil, f
	}
	if id, direct := fields.text("unit_id"); direct {
		return w.retrieve(id)
	}
	deposit, _ := fields.text("return_deposit")
	return w.advance(deposit)
}

func parseTabletBody(body []byte, transportFields []string) (object, *failure) {
	fields := parseObject(body)
	switch {
	case len(body) == 0:
		return nil, nil
	case len(body) > maxBody:
		return nil, bodyTooLarge()
	case !isJSON(body):
		return nil, malformedJSON()
	case fields == nil:
		return nil, fail(http.StatusBadRequest, "INVALID_REQUEST", "the body must be a JSON object")
	}
	if unknown := fields.except(append(transportFields, "return_deposit", "instance_id", "unit_id")...); len(unknown) > 0 {
		return nil, fail(http.StatusBadRequest, "UNKNOWN_FIELD", "the body has fields that this call does not take", unknown...)
	}
	for _, field := range []struct {
		name string
		most int
	}{{"return_deposit", 2000}, {"instance_id", 128}, {"unit_id", 128}} {
		s, isString := fields.text(field.name)
		if fields[field.name] != nil && (!isString || utf8.RuneCountInString(s) > field.most) {
			message := fmt.Sprintf("%s must be a string of at most %d characters", field.name, field.most)
			return nil, fail(http.StatusBadRequest, "INVALID_FIELD", message, field.name)
		}
	}
	return fields, nil
}

func isJSON(data []byte) bool { return utf8.Valid(data) && json.Valid(data) }

func bodyTooLarge() *failure {
	return fail(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE", "a body may have at most 65536 bytes")
}

func malformedJSON() *failure {
	return fail(http.StatusBadRequest, "MALFORMED_JSON", "the body must be JSON in UTF-8")
}

func unauthorized() *failure {
	f := fail(http.StatusUnauthorized, "UNAUTHORIZED", "the key is missing or unknown")
	f.Hint = "POST /v0/key issues one."
	return f
}

func unknownUnit() *failure {
	f := fail(http.StatusNotFound, "UNKNOWN_UNIT", "no unit has this id")
	f.KnownUnits = unitIDs()
	return f
}

func unitIDs() []string {
	ids := make([]string, allUnits)
	for n := range ids {
		ids[n] = unitID(n)
	}
	return ids
}

// retrieve serves a unit by name: past the gate, and leaving the cursor alone.
func (w *walk) retrieve(id string) (*fragment, *failure) {
	n := slices.Index(unitIDs(), id)
	if n < 0 {
		return nil, unknownUnit()
	}
	if n >= freeUnits {
		return nil, entitlementRequired()
	}
	served := w.fragment(n)
	served.Retrieval = "direct"
	return served, nil
}

// advance serves the unit at the cursor or, at a shut gate, the one before it.
func (w *walk) advance(deposit string) (*fragment, *failure) {
	var shut *failure
	switch {
	case w.cursor == freeUnits:
		return nil, entitlementRequired()
	case w.cursor != gatedUnit || utf8.RuneCountInString(deposit) >= minDeposit:
		w.cursor++
	case deposit == "":
		shut = fail(http.StatusOK, "DEPOSIT_REQUIRED", gateNotice)
	default:
		shut = fail(http.StatusOK, "DEPOSIT_TOO_SHORT", gateNotice)
	}
	served := w.fragment(w.cursor - 1)
	switch w.cursor {
	case gatedUnit:
		served.NextGate = gateNotice
	case freeUnits:
		served.NextGate = "The next unit needs a paid entitlement."
	default:
		served.NextGate = "The next unit is open."
	}
	return served, shut
}

func (w *walk) fragment(n int) *fragment {
	return &fragment{ID: unitID(n), Text: unitAt(n).text(), CallN: w.calls, BudgetRemaining: dailyBudget - w.budget.used}
}

func entitlementRequired() *failure {
	return fail(http.StatusForbidden, "ENTITLEMENT_REQUIRED", "a free key reaches units 00 to 06")
}
