package audit

import (
	"net/http"
	"sync"
	"time"
)

// Of the refusals that are alike, and of a rule's decisions that took no verdict, only the first in each period get a record
// each. They cost a client nothing, so one that loops could fill the disk, and that would stop everybody's calibrations.
const (
	refusalsRecorded  = 10
	decisionsRecorded = 100
	repeatPeriod      = 10 * time.Minute
)

// repeats counts the outcomes that get no record each.
type repeats struct {
	add func(record)

	mu   sync.Mutex
	seen map[repeatKind]int // in this period; nil between periods
}

// A repeatKind has nothing that a client chooses freely, such as a tool's name.
type repeatKind struct {
	client, source, code          string
	status                        int
	rule, decision, would, reason string // of a check
}

func (k repeatKind) limit() int {
	if k.rule != "" {
		return decisionsRecorded
	}
	return refusalsRecorded
}

// admit reports whether r is to be written. If not, it has been counted.
func (rs *repeats) admit(r record) bool {
	if r.ReceiptID != "" || r.Status < http.StatusBadRequest && r.Rule == "" {
		return true
	}
	kind := repeatKind{client: r.Client, source: r.Source, code: r.Code, status: r.Status}
	if r.Decision != "" {
		kind.rule, kind.decision, kind.would, kind.reason = r.Rule, r.Decision, r.Would, r.Reason
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.seen == nil {
		rs.seen = map[repeatKind]int{}
		time.AfterFunc(repeatPeriod, rs.flush)
	}
	rs.seen[kind]++
	return rs.seen[kind] <= kind.limit()
}

// flush ends the period, with one record for each kind that has been counted.
func (rs *repeats) flush() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for kind, n := range rs.seen {
		if n > kind.limit() {
			rs.add(record{
				Time: now(), Event: eventRepeated, Repeats: n - kind.limit(),
				Client: kind.client, Source: kind.source, Code: kind.code, Status: kind.status,
				Rule: kind.rule, Decision: kind.decision, Would: kind.would, Reason: kind.reason,
			})
		}
	}
	rs.seen = nil
}
