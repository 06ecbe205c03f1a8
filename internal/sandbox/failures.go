package sandbox

import (
	"maps"
	"net/http"
	"slices"
	"time"
)

// The routes that a test can fail, and whose calls it can read.
const (
	routeRecall    = "recall"
	routeCalibrate = "calibrate"
	routeNext      = "next_lesson"
)

// The faults that are not error codes.
const (
	faultBudget = "budget_exhausted"
	faultHTML   = "html_502"
	faultReset  = "reset"

	// These three give a 200 with a verdict.
	faultReceiptInvalid = "receipt_invalid"
	faultReceiptAbsent  = "receipt_absent"
	faultPolicyErrored  = "policy_errored"
)

const stagedMessage = "the test has staged this failure"

// faultNames returns the faults that a route can stage, in order, or nil for no such route.
func faultNames(route string, now time.Time) []string {
	names := slices.Collect(maps.Keys(failures(route, now)))
	if route == routeCalibrate {
		names = append(names, faultReceiptInvalid, faultReceiptAbsent, faultPolicyErrored)
	}
	slices.Sort(names)
	return names
}

// failures returns the reply to each fault that keeps a route's call from running, or nil for no such route.
func failures(route string, now time.Time) map[string]reply {
	var replies map[string]reply
	switch route {
	case routeRecall:
		replies = achromatFailures(now)
		replies[faultBudget] = ok(recallReply{Success: true, BudgetExhausted: true})
	case routeCalibrate:
		replies = achromatFailures(now)
		replies["UPSTREAM_UNAVAILABLE"] = refuse(http.StatusBadGateway, "UPSTREAM_UNAVAILABLE", stagedMessage)
		replies["UPSTREAM_INVALID"] = refuse(http.StatusBadGateway, "UPSTREAM_INVALID", stagedMessage)
		replies["UPSTREAM_TIMEOUT"] = refuse(http.StatusGatewayTimeout, "UPSTREAM_TIMEOUT", stagedMessage)
		replies["UPSTREAM_CAPACITY"] = refuseForTheHour(http.StatusServiceUnavailable, "UPSTREAM_CAPACITY", now)
	case routeNext:
		replies = aigentFailures()
		replies[faultBudget] = replies["BUDGET_EXHAUSTED"]
	default:
		return nil
	}
	replies[faultHTML], replies[faultReset] = edgeRefusal(http.StatusBadGateway), reply{}
	return replies
}

// achromatFailures are those that recall and calibrate have in common.
func achromatFailures(now time.Time) map[string]reply {
	replies := map[string]reply{
		"INVALID_REQUEST": invalidRequest(detail{"arguments", stagedMessage}),
		"DOMAIN_UNKNOWN":  unknownDomain(),
		"BODY_TOO_LARGE":  oversized(),
		"RATE_LIMITED":    refuseForTheHour(http.StatusTooManyRequests, "RATE_LIMITED", now),
	}
	for code, status := range map[string]int{
		"CLIENT_IP_UNAVAILABLE":    http.StatusBadRequest,
		"AGENT_SIGNATURE_REQUIRED": http.StatusUnauthorized,
		"AGENT_SIGNATURE_INVALID":  http.StatusUnauthorized,
		"AGENT_SIGNATURE_EXPIRED":  http.StatusUnauthorized,
		"AGENT_KEY_UNKNOWN":        http.StatusUnauthorized,
		"AGENT_NONCE_REPLAYED":     http.StatusUnauthorized,
		"AGENT_KEY_INACTIVE":       http.StatusForbidden,
		"AGENT_ROLE_FORBIDDEN":     http.StatusForbidden,
		"SERVICE_MISCONFIGURED":    http.StatusServiceUnavailable,
	} {
		replies[code] = refuse(status, code, stagedMessage)
	}
	return replies
}

func refuseForTheHour(status int, code string, now time.Time) reply {
	return refuse(status, code, stagedMessage).with("Retry-After", limit{period: time.Hour}.retryAfter(now))
}

func aigentFailures() map[string]reply {
	replies := map[string]reply{}
	for _, f := range []*failure{
		failUntilMidnight("BUDGET_EXHAUSTED", stagedMessage),
		failUntilMidnight("RATE_LIMITED", stagedMessage),
		{status: http.StatusInternalServerError, Code: "INTERNAL_ERROR", Error: stagedMessage, Retryable: true},
		fail(http.StatusOK, "CORPUS_EXHAUSTED", stagedMessage),
		fail(http.StatusBadRequest, "TASK_INPUT_REQUIRED", stagedMessage),
		fail(http.StatusBadRequest, "INVALID_REQUEST", stagedMessage),
		fail(http.StatusBadRequest, "UNKNOWN_FIELD", stagedMessage, "staged"),
		fail(http.StatusBadRequest, "INVALID_FIELD", stagedMessage, "return_deposit"),
		unauthorized(), unknownUnit(), entitlementRequired(), bodyTooLarge(), malformedJSON(),
	} {
		replies[f.Code] = tabletAnswer(nil, f)
	}
	for _, deposit := range []string{"", "short"} { // A shut gate also serves the unit before it.
		served, shut := (&walk{cursor: gatedUnit}).advance(deposit)
		replies[shut.Code] = tabletAnswer(served, shut)
	}
	return replies
}
