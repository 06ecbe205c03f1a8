package sandbox

import (
	"slices"
	"time"
)

const trapLifetime = day

// A trap is a block that waits for its fix.
type trap struct {
	id              string
	attempts        int
	opened, expires time.Time
	block           evaluation // the first one: later blocks only join it
}

// An agentTask is what a trap is found by.
type agentTask struct {
	by *agent
	task
}

type trapReply struct {
	Recorded bool   `json:"recorded"`
	Reason   string `json:"reason,omitzero"` // why it is not
	*recordedTrap
}

type recordedTrap struct {
	ID            string `json:"trap_id"`
	AttemptSeq    int    `json:"attempt_seq"`
	Joined        bool   `json:"joined"`
	OpenedAt      string `json:"opened_at"`
	ExpiresAt     string `json:"expires_at"`
	ViolationRule string `json:"violation_rule"`
}

type pairing struct {
	Paired          bool    `json:"paired"`
	Handle          *string `json:"handle"` // what became of the call's trap_id; null if it had none
	Outcome         string  `json:"outcome,omitzero"`
	Reason          string  `json:"reason,omitzero"`
	TrapID          string  `json:"trap_id,omitzero"`
	LessonID        string  `json:"lesson_id,omitzero"`
	ReviewStatus    string  `json:"review_status,omitzero"`
	CorroborationID string  `json:"corroboration_id,omitzero"`
}

// openTrap returns nil unless the agent has a trap for t that can still be paired.
func (a *achromat) openTrap(t agentTask, now time.Time) *trap {
	if open, found := a.traps.get(t); found && now.Before(open.expires) {
		return open
	}
	return nil
}

// recordBlock opens a trap for the call's task, or joins the one that is open.
func (a *achromat) recordBlock(caller *agent, block evaluation, now time.Time) trapReply {
	key := agentTask{caller, block.task}
	t := a.openTrap(key, now)
	if t == nil {
		t = &trap{id: newUUID(), opened: now, expires: now.Add(trapLifetime), block: block}
		a.traps.put(key, t)
	}
	if _, had := a.firstExpiry.get(key); !had {
		a.firstExpiry.put(key, t.expires)
	}
	t.attempts++
	return trapReply{Recorded: true, recordedTrap: &recordedTrap{
		ID:            t.id,
		AttemptSeq:    t.attempts,
		Joined:        t.attempts > 1,
		OpenedAt:      isoTime(t.opened),
		ExpiresAt:     isoTime(t.expires),
		ViolationRule: block.violation.RuleName,
	}}
}

// pair closes the trap of an allowed call's task and keeps the call as a lesson.
// The task finds the trap; trap_id only confirms it.
func (a *achromat) pair(r *request, caller *agent, fix evaluation) pairing {
	var p pairing
	if fix.trapID != "" {
		p.Handle = new("ignored")
	}
	key := agentTask{caller, fix.task}
	t := a.openTrap(key, r.now)
	if t == nil {
		p.Outcome, p.Reason = "unpaired_no_trap", "NO_OPEN_TRAP"
		if expiry, had := a.firstExpiry.get(key); had && !r.now.Before(expiry) {
			p.Outcome = "unpaired_expired"
		}
		return p
	}
	a.traps.remove(key)
	p.Paired, p.TrapID = true, t.id
	if fix.trapID == t.id {
		p.Handle = new("matched")
	}
	// A task has one lesson for a rule, even if that is another key's or in quarantine.
	known := a.lessonsFor(fix.task)
	if slices.ContainsFunc(known, func(l *lesson) bool { return l.violated == *t.block.violation }) {
		p.CorroborationID = newUUID()
		return p
	}

	l := a.newLesson(t.block, fix, r.now)
	withinKey := caller.taught.add(l.ID, a.limits.keyLessons, r.now)
	withinNetwork := a.networkOf(r.client).taught.add(l.ID, a.limits.networkLessons, r.now)
	l.author = caller
	if !withinKey || !withinNetwork || failsTriage(t.block.call, fix.call) {
		l.status = quarantined
	}
	a.lessons.put(fix.task, append(known, l))
	p.LessonID, p.ReviewStatus = l.ID, "pending_triage" // The reply never tells of a quarantine.
	return p
}
