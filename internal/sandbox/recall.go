package sandbox

import (
	"net/http"
	"slices"
)

type recallReply struct {
	Success         bool            `json:"success"`
	Match           bool            `json:"match"`
	BudgetExhausted bool            `json:"budget_exhausted,omitzero"`
	Tier            string          `json:"tier,omitzero"`
	Score           float64         `json:"score,omitzero"`
	Lesson          *recalledLesson `json:"lesson,omitzero"`
}

type recalledLesson struct {
	blueprint
	ReviewStatus reviewStatus `json:"review_status"`
	*proof                    // nil for an unsigned recall
}

func miss() reply { return ok(recallReply{Success: true}) }

// paraphraseScore stands in for a cosine similarity.
const paraphraseScore = 0.9

type servedLesson struct {
	to *agent
	id string
}

func hit(asked task, l *lesson, p *proof) reply {
	result := recallReply{Success: true, Match: true, Tier: "exact", Score: 1, Lesson: &recalledLesson{l.blueprint, l.status, p}}
	if asked != l.task {
		result.Tier, result.Score = "semantic", paraphraseScore
	}
	return ok(result)
}

// match returns the newest lesson that caller may recall for t, at either tier, or nil.
func (a *achromat) match(t task, caller *agent) *lesson {
	for _, l := range slices.Backward(a.lessonsFor(t)) {
		if l.status == approved || l.status == pending && l.author == caller {
			return l
		}
	}
	if l, found := a.paraphrases.get(t); found && a.isKept(l) {
		return l
	}
	return nil
}

// recall takes a nil caller for an unsigned request.
func (a *achromat) recall(r *request, caller *agent) reply {
	if caller == nil {
		return a.recallUnsigned(r)
	}
	// The quota goes before validation, so a bad body costs a recall too.
	if !caller.recalls.spend(a.limits.recalls, r.now) {
		return refuse(http.StatusTooManyRequests, "RATE_LIMITED", "this key has had its recalls for the hour").
			with("Retry-After", a.limits.recalls.retryAfter(r.now))
	}
	c, refusal := parseCall(r.body, false)
	if c == nil {
		return refusal
	}
	l := a.match(c.task, caller)
	if l == nil {
		return miss()
	}
	if _, served := a.served.get(servedLesson{caller, l.ID}); !served && l.author != caller {
		if !caller.newlyServed.admit(l.ID, a.limits.lessons, r.now) {
			return ok(recallReply{Success: true, BudgetExhausted: true})
		}
		a.served.put(servedLesson{caller, l.ID}, true)
	}
	return hit(c.task, l, &l.proof)
}

// recallUnsigned serves approved lessons from an allowance that all callers share.
func (a *achromat) recallUnsigned(r *request) reply {
	switch {
	case !a.networkOf(r.client).recalls.spend(a.limits.unsigned, r.now):
		return networkLimited("unsigned recalls").with("Retry-After", "60")
	case !a.unsigned.spend(a.limits.allUnsigned, r.now):
		return refuse(http.StatusTooManyRequests, "RATE_LIMITED",
			"all callers together have had their unsigned recalls for the hour").
			with("Retry-After", a.limits.allUnsigned.retryAfter(r.now))
	case len(r.body) > maxBody:
		return oversized()
	}
	c, refusal := parseCall(r.body, false)
	if c == nil {
		return refusal
	}
	if l := a.match(c.task, nil); l != nil {
		return hit(c.task, l, nil)
	}
	return miss()
}
