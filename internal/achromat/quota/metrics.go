package quota

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
)

// A collector reads the metrics off [Step.Status] at each scrape. Requests pay
// nothing for them, and a removed client's series go with it.
type collector struct {
	step *Step

	spent, limit, clientSpent, clientLeft, exhausted, storeUp *prometheus.Desc
}

func newCollector(s *Step) *collector {
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	return &collector{
		step:  s,
		spent: desc("sidesign_quota_spent", "Requests counted against this hour's quota, by all replicas.", "route"),
		limit: desc("sidesign_quota_limit", "The hourly quota.", "route"),
		clientSpent: desc("sidesign_client_quota_spent",
			"One client's requests counted against this hour's quota, by all replicas.", "route", "client"),
		clientLeft: desc("sidesign_client_quota_remaining",
			"How many more requests one client could make this hour, if no other made any.", "route", "client"),
		exhausted: desc("sidesign_lesson_budget_exhausted_total",
			"Recalls turned down because the key has had its lessons for the day."),
		storeUp: desc("sidesign_store_up", "1 while quota and cache are shared through Valkey or Redis, else 0."),
	}
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.spent, c.limit, c.clientSpent, c.clientLeft, c.exhausted, c.storeUp} {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	total := func(desc *prometheus.Desc, value uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}

	status := c.step.Status(context.Background())
	for _, quota := range status.Quotas {
		gauge(c.spent, quota.Spent, quota.Route)
		gauge(c.limit, quota.Limit, quota.Route)
		for _, client := range quota.Clients {
			gauge(c.clientSpent, client.Spent, quota.Route, client.Name)
			gauge(c.clientLeft, client.Remaining, quota.Route, client.Name)
		}
	}
	total(c.exhausted, status.BudgetExhausted)
	switch status.Store {
	case storeShared:
		gauge(c.storeUp, 1)
	case storeDegraded:
		gauge(c.storeUp, 0)
	}
}
