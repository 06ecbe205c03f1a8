package quota

import (
	"context"
	"time"

	"sidesign/internal/chain"
)

// Usage is the quotas' part of what the admin listener reports.
type Usage struct {
	Quotas []RouteStatus `json:"quotas"`
	Store  string        `json:"store"` // "memory", "shared" or "degraded"

	// BudgetExhausted counts the recalls that this process has seen turned down
	// because the key had had its lessons for the day.
	BudgetExhausted   uint64    `json:"budget_exhausted"`
	BudgetExhaustedAt time.Time `json:"budget_exhausted_at,omitzero"` // the latest
}

// RouteStatus is one route's quota in the current hour, over all replicas.
type RouteStatus struct {
	Route            string         `json:"route"`
	Limit            int            `json:"limit"`
	Spent            int            `json:"spent"`
	ResetsInSeconds  int            `json:"resets_in_seconds"`
	ResetsAt         time.Time      `json:"resets_at"` // by the service's clock
	PausedForSeconds int            `json:"paused_for_seconds,omitempty"`
	Clients          []ClientStatus `json:"clients,omitempty"`

	// SinceStart says that the counts leave out what was spent earlier in the hour,
	// before this process started.
	SinceStart bool `json:"since_start,omitempty"`
}

// ClientStatus is one client's share of a quota. It is sure of Reserved, and can
// get up to Limit, which is zero if its rules do not allow the route.
type ClientStatus struct {
	Name     string `json:"name"`
	Spent    int    `json:"spent"`
	Reserved int    `json:"reserved"`
	Limit    int    `json:"limit"`

	// Remaining is how many requests it could make now, if no other client made any.
	Remaining int `json:"remaining"`
}

const (
	storeMemory   = "memory"
	storeShared   = "shared"
	storeDegraded = "degraded"
)

// Status returns the counts of all replicas. It waits for the store no longer than a request would.
func (s *Step) Status(context.Context) Usage {
	status := Usage{Store: storeMemory, BudgetExhausted: s.exhausted.Load()}
	if at := s.exhaustedAt.Load(); at != nil {
		status.BudgetExhaustedAt = at.UTC()
	}
	if s.opts.Store != nil {
		status.Store = storeDegraded
		if s.opts.Store.Try(new(time.Duration), s.sync) && s.opts.Store.Up() {
			status.Store = storeShared
		}
	}
	now := s.now()
	for _, t := range s.current() {
		route := t.status(s.division(t.route), now)
		sinceTheHour := time.Hour - t.end().Sub(now.service)
		route.SinceStart = now.monotonic.Sub(s.started) < sinceTheHour && !t.wasShared.Load()
		status.Quotas = append(status.Quotas, route)
	}
	return status
}

func (t *tally) status(d *division, now moment) RouteStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.usage.use(d)
	status := RouteStatus{
		Route:            string(t.route),
		Limit:            d.limit,
		Spent:            t.usage.total,
		ResetsInSeconds:  chain.Seconds(t.end().Sub(now.service)),
		ResetsAt:         t.end().UTC(),
		PausedForSeconds: chain.Seconds(t.pause.left(now)),
		Clients:          t.usage.clients(),
	}
	if status.PausedForSeconds > 0 {
		for i := range status.Clients {
			status.Clients[i].Remaining = 0
		}
	}
	return status
}

func (u *usage) clients() []ClientStatus {
	var list []ClientStatus
	for _, name := range u.names {
		s := u.shares[name]
		list = append(list, ClientStatus{
			Name: name, Spent: u.spent[name], Reserved: s.reserved, Limit: s.most, Remaining: u.remaining(name),
		})
	}
	return list
}
