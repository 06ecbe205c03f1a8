package sandbox

import (
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"
)

// The whole policy: a call is blocked while any argument is unverifiedState.
const (
	unverifiedState = "[UNVERIFIED_STATE]"
	ruleName        = "Sandbox evidence rule"
	directive       = "Obtain the evidence for each [UNVERIFIED_STATE] argument, then send [VERIFIED_STATE] in its place."
)

const trapLifetime = day

// A trap is a block that waits for its fix.
type trap struct {
	id       string
	attempts int
	expires  time.Time
	blocked  map[string]any // the arguments of the latest attempt
}

type calibrateReply struct {
	Success           bool        `json:"success"`
	Verdict           string      `json:"verdict"`
	Allowed           bool        `json:"allowed"`
	SteeringDirective *string     `json:"steering_directive"`
	Violations        []violation `json:"violations"`
	ReceiptID         string      `json:"receipt_id"`
	ReceiptVerified   bool        `json:"receipt_verified"` // never: no real policy has seen the call
	Trap              trapReply   `json:"trap,omitzero"`
	Pairing           pairing     `json:"pairing,omitzero"`
}

type violation struct {
	RuleID              string `json:"rule_id"`
	RuleName            string `json:"rule_name"`
	Reasoning           string `json:"reasoning"`
	RecoveryInstruction string `json:"recovery_instruction"`
}

type trapReply struct {
	Recorded   bool   `json:"recorded"`
	ID         string `json:"trap_id"`
	AttemptSeq int    `json:"attempt_seq"`
	ExpiresAt  string `json:"expires_at"`
}

type pairing struct {
	Paired          bool   `json:"paired"`
	Reason          string `json:"reason,omitzero"`
	Handle          string `json:"handle,omitzero"`
	TrapID          string `json:"trap_id,omitzero"`
	LessonID        string `json:"lesson_id,omitzero"`
	ReviewStatus    string `json:"review_status,omitzero"`
	CorroborationID string `json:"corroboration_id,omitzero"`
}

func (a *achromat) calibrate(r *request, caller *agent) reply {
	// The key's quota goes first: a bad body or a full service still costs it one.
	if !caller.calibrations.spend(a.limits.calibrations, r.now) {
		return refuse(http.StatusTooManyRequests, "RATE_LIMITED", "this key has had its calibrations for the hour").
			with("Retry-After", a.limits.calibrations.retryAfter(r.now))
	}
	c, refusal := parseCall(r.body, true)
	if c == nil {
		return refusal
	}
	if !a.calibrations.spend(a.limits.capacity, r.now) {
		return refuse(http.StatusServiceUnavailable, "UPSTREAM_CAPACITY", "all keys together have had their calibrations for the hour").
			with("Retry-After", a.limits.capacity.retryAfter(r.now))
	}

	maps.DeleteFunc(caller.traps, func(_ task, t *trap) bool { return !r.now.Before(t.expires) })
	result := calibrateReply{Success: true, Violations: []violation{}, ReceiptID: newUUID()}
	if unverified(c.arguments) {
		result.Verdict, result.SteeringDirective = "BLOCK", new(directive)
		result.Violations = []violation{{"sandbox-1", ruleName, "An argument is " + unverifiedState + ".", directive}}
		result.Trap = caller.recordBlock(c, r.now)
	} else {
		result.Verdict, result.Allowed = "ALLOW", true
		result.Pairing = caller.pair(c)
	}
	return ok(result)
}

func unverified(value any) bool {
	items, _ := members(value)
	return value == unverifiedState || slices.ContainsFunc(items, unverified)
}

// recordBlock opens a trap for the call's task, or joins the one that is open.
func (a *agent) recordBlock(c *call, now time.Time) trapReply {
	t := a.traps[c.task]
	if t == nil {
		t = &trap{id: newUUID(), expires: now.Add(trapLifetime)}
		a.traps[c.task] = t
	}
	t.attempts++
	t.blocked = c.arguments
	return trapReply{Recorded: true, ID: t.id, AttemptSeq: t.attempts, ExpiresAt: isoTime(t.expires)}
}

// pair closes the trap of an allowed call's task and keeps the call as a lesson.
// The task finds the trap; trap_id only confirms it.
func (a *agent) pair(c *call) pairing {
	t := a.traps[c.task]
	if t == nil {
		return pairing{Reason: "NO_OPEN_TRAP"}
	}
	delete(a.traps, c.task)
	p := pairing{Paired: true, TrapID: t.id}
	if c.trapID == t.id {
		p.Handle = "matched"
	}
	if _, known := a.lessonFor(c.task); known {
		p.CorroborationID = newUUID()
		return p
	}
	p.LessonID, p.ReviewStatus = newUUID(), "pending_triage"
	a.lessons[c.task] = lesson{
		ID:                 p.LessonID,
		ReviewStatus:       "pending",
		Domain:             c.domain,
		Tool:               c.tool,
		ViolationRule:      ruleName,
		SteeringDirective:  directive,
		CompliantArguments: c.rawArguments,
		ChangedPaths:       changedPaths("", t.blocked, c.arguments),
	}
	return p
}

// changedPaths lists, as sorted JSON Pointers, where two values differ. An array
// counts as one value.
func changedPaths(path string, before, after any) []string {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	was, wasObject := before.(map[string]any)
	is, isObject := after.(map[string]any)
	if !wasObject || !isObject {
		return []string{path}
	}
	either := maps.Clone(was)
	maps.Copy(either, is)
	escape := strings.NewReplacer("~", "~0", "/", "~1")
	var paths []string
	for _, name := range slices.Sorted(maps.Keys(either)) {
		paths = append(paths, changedPaths(path+"/"+escape.Replace(name), was[name], is[name])...)
	}
	return paths
}
