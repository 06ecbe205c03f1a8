package audit

import (
	"sync"
	"time"
)

// Of the refusals that are alike, only the first few in each period get a record each. They cost
// a client nothing, so one that loops could fill the disk, and that would stop everybody's calibrations.
const (
	refusalsRecorded = 10
	refusalPeriod    = 10 * time.Minute
)

// refusals records refusals, or counts them.
type refusals struct {
	add func(record)

	mu   sync.Mutex
	seen map[refusalKind]int // in this period; nil between periods
}

type refusalKind struct {
	client, source, code string
	status               int
}

func (rs *refusals) note(r record) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.seen == nil {
		rs.seen = map[refusalKind]int{}
		time.AfterFunc(refusalPeriod, rs.flush)
	}
	kind := refusalKind{r.Client, r.Source, r.Code, r.Status}
	if rs.seen[kind]++; rs.seen[kind] <= refusalsRecorded {
		rs.add(r)
	}
}

// flush ends the period, with one record for each kind that has been counted.
func (rs *refusals) flush() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for kind, n := range rs.seen {
		if n > refusalsRecorded {
			rs.add(record{
				Time: now(), Event: eventRepeated, Repeats: n - refusalsRecorded,
				Client: kind.client, Source: kind.source, Code: kind.code, Status: kind.status,
			})
		}
	}
	rs.seen = nil
}
