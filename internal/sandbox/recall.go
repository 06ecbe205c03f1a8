package sandbox

import "net/http"

type recallReply struct {
	Success         bool            `json:"success"`
	Match           bool            `json:"match"`
	BudgetExhausted bool            `json:"budget_exhausted,omitzero"`
	Tier            string          `json:"tier,omitzero"`
	Score           int             `json:"score,omitzero"`
	Lesson          *recalledLesson `json:"lesson,omitzero"`
}

type recalledLesson struct {
	blueprint
	ReviewStatus reviewStatus `json:"review_status"`
	*proof                    // nil for an unsigned recall
}

func miss() reply { return ok(recallReply{Success: true}) }

func hit(l *lesson, p *proof) reply {
	return ok(recallReply{Success: true, Match: true, Tier: "exact", Score: 1, Lesson: &recalledLesson{l.blueprint, l.status, p}})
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
	l := a.lessons[c.task]
	if l == nil || l.status == quarantined || l.status == pending && l.author != caller {
		return miss()
	}
	if l.author != caller && !caller.served[l.ID] {
		if !caller.newlyServed.admit(l.ID, a.limits.lessons, r.now) {
			return ok(recallReply{Success: true, BudgetExhausted: true})
		}
		caller.served[l.ID] = true
	}
	return hit(l, &l.proof)
}

// recallUnsigned serves approved lessons from an allowance that all callers share.
func (a *achromat) recallUnsigned(r *request) reply {
	switch {
	case !a.networkOf(r.client).recalls.spend(a.limits.unsigned, r.now):
		return networkLimited("unsigned recalls").with("Retry-After", "60")
	case !a.unsigned.spend(a.limits.allUnsigned, r.now):
		return refuse(http.StatusTooManyRequests, "RATE_LIMITED", "all callers together have had their unsigned recalls for the hour").
			with("Retry-After", a.limits.allUnsigned.retryAfter(r.now))
	case len(r.body) > maxBody:
		return oversized()
	}
	c, refusal := parseCall(r.body, false)
	if c == nil {
		return refusal
	}
	if l := a.lessons[c.task]; l != nil && l.status == approved {
		return hit(l, nil)
	}
	return miss()
}
