package fleet

import (
	"context"
	"time"
)

// Status is the fleet's part of what the admin listener reports.
type Status struct {
	Quotas []QuotaStatus `json:"quotas"`
	Cache  *CacheStatus  `json:"cache,omitempty"` // nil when off
	Store  string        `json:"store"`           // "memory", "shared" or "degraded"

	// BudgetExhausted counts the recalls that this process has seen turned down
	// because the key had had its lessons for the day.
	BudgetExhausted uint64 `json:"budget_exhausted"`
}

// QuotaStatus is one route's quota in the current hour, over all replicas.
type QuotaStatus struct {
	Route            string         `json:"route"`
	Limit            int            `json:"limit"`
	Spent            int            `json:"spent"`
	ResetsInSeconds  int            `json:"resets_in_seconds"`
	PausedForSeconds int            `json:"paused_for_seconds,omitempty"`
	Clients          []ClientStatus `json:"clients,omitempty"`
}

// ClientStatus is one client's share of a quota. It is sure of Reserved, and can
// get up to Limit.
type ClientStatus struct {
	Name     string `json:"name"`
	Spent    int    `json:"spent"`
	Reserved int    `json:"reserved"`
	Limit    int    `json:"limit"`
}

// CacheStatus counts this process's recalls that could be cached. A hit is one
// that was answered with no call of its own to the service.
type CacheStatus struct {
	Hits   uint64 `json:"hits"`
	Misses uint64 `json:"misses"`
}

const (
	storeMemory   = "memory"
	storeShared   = "shared"
	storeDegraded = "degraded"
)

// Status waits for the store no longer than a request would.
func (f *Fleet) Status(ctx context.Context) Status {
	status := Status{Store: storeMemory, BudgetExhausted: f.exhausted.Load()}
	if f.store != nil {
		status.Store = storeDegraded
		if f.store.up() && f.store.refresh(ctx) {
			status.Store = storeShared
		}
	}
	if f.cache != nil {
		status.Cache = &CacheStatus{Hits: f.cache.hits.Load(), Misses: f.cache.misses.Load()}
	}
	for _, t := range f.current() {
		status.Quotas = append(status.Quotas, t.status(f.shares(t.route), f.opts.Now()))
	}
	return status
}

func (t *tally) status(s shares, now time.Time) QuotaStatus {
	spent, pausedUntil := t.read()
	status := QuotaStatus{
		Route:            string(t.route),
		Limit:            s.limit,
		Spent:            spent.total(),
		ResetsInSeconds:  secondsUntil(t.end(), now),
		PausedForSeconds: secondsUntil(pausedUntil, now),
	}
	if s.clients != nil {
		for _, name := range s.clients.names {
			status.Clients = append(status.Clients, ClientStatus{Name: name, Spent: spent[name], Reserved: s.part(), Limit: s.ceiling()})
		}
	}
	return status
}

// secondsUntil rounds up, as Retry-After does.
func secondsUntil(t, now time.Time) int {
	return int((max(t.Sub(now), 0) + time.Second - 1) / time.Second)
}
