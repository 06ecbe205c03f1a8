package quota

import (
	"context"
	"time"
)

// Status is the quotas' part of what the admin listener reports.
type Status struct {
	Quotas []RouteStatus `json:"quotas"`
	Store  string        `json:"store"` // "memory", "shared" or "degraded"

	// BudgetExhausted counts the recalls that this process has seen turned down
	// because the key had had its lessons for the day.
	BudgetExhausted uint64 `json:"budget_exhausted"`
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
// get up to Limit.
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
func (s *Step) Status(ctx context.Context) Status {
	status := Status{Store: storeMemory, BudgetExhausted: s.exhausted.Load()}
	if s.opts.Store != nil {
		status.Store = storeDegraded
		if s.opts.Store.Up() && s.refresh(ctx) {
			status.Store = storeShared
		}
	}
	for _, t := range s.current() {
		status.Quotas = append(status.Quotas, t.status(s.shares(t.route), s.opts.Identity.Now()))
	}
	return status
}

func (t *tally) status(s shares, now time.Time) RouteStatus {
	spent, pausedUntil := t.read()
	status := RouteStatus{
		Route:            string(t.route),
		Limit:            s.limit,
		Spent:            spent.total(),
		ResetsInSeconds:  secondsUntil(t.end(), now),
		PausedForSeconds: secondsUntil(pausedUntil, now),
	}
	for _, name := range s.clients {
		status.Clients = append(status.Clients, ClientStatus{Name: name, Spent: spent[name], Reserved: s.reserved(), Limit: s.ceiling()})
	}
	return status
}

// secondsUntil rounds up, as Retry-After does.
func secondsUntil(t, now time.Time) int {
	return int((max(t.Sub(now), 0) + time.Second - 1) / time.Second)
}
