package sandbox

import (
	"encoding/json"
	"net/http"
)

type lesson struct {
	ID                 string          `json:"lesson_id"`
	ReviewStatus       string          `json:"review_status"`
	Domain             string          `json:"domain"`
	Tool               string          `json:"tool"`
	ViolationRule      string          `json:"violation_rule"`
	SteeringDirective  string          `json:"steering_directive"`
	CompliantArguments json.RawMessage `json:"compliant_arguments"`
	ChangedPaths       []string        `json:"changed_paths"`
}

type recallReply struct {
	Success         bool   `json:"success"`
	Match           bool   `json:"match"`
	BudgetExhausted bool   `json:"budget_exhausted,omitzero"`
	Tier            string `json:"tier,omitzero"`
	Score           int    `json:"score,omitzero"`
	Lesson          lesson `json:"lesson,omitzero"`
}

func (a *achromat) recall(r *request, caller *agent) reply {
	// The quota goes before validation, so a bad body costs a recall too.
	if !caller.recalls.spend(a.limits.recalls, r.now) {
		return refuse(http.StatusTooManyRequests, "RATE_LIMITED", "this key has had its recalls for the hour").
			with("Retry-After", a.limits.recalls.retryAfter(r.now))
	}
	c, refusal := parseCall(r.body, false)
	if c == nil {
		return refusal
	}
	l, found := caller.lessonFor(c.task)
	if !found {
		return ok(recallReply{Success: true})
	}
	if !caller.served.admit(l.ID, a.limits.lessons, r.now) {
		return ok(recallReply{Success: true, BudgetExhausted: true})
	}
	return ok(recallReply{Success: true, Match: true, Tier: "exact", Score: 1, Lesson: l})
}

func (a *agent) lessonFor(t task) (lesson, bool) {
	if t == sharedTask() {
		return sharedLesson(), true
	}
	l, found := a.lessons[t]
	return l, found
}
