package guard

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// The labels that are no decision's code.
const (
	labelWouldStop = "WOULD_STOP"
	labelOther     = "OTHER"
)

// codeLabels returns the values of the metric's code label that go with an answer.
func codeLabels(answer Answer) []string {
	switch answer {
	case Allow:
		return []string{"", codeUnchecked, codeObserved, labelWouldStop}
	case Block:
		return []string{codePolicy, codePolicyErrored, codeUncheckable, codeUnverified, codeRule, codeAsk, labelOther}
	default:
		return []string{codeUnverified, labelOther}
	}
}

// A tally counts decisions. Each client's counters are there from the start, since a rate misses the first event of a new series.
type tally struct {
	*prometheus.CounterVec
	clients func() []string // nil without clients
}

func newTally(clients func() []string) tally {
	return tally{clients: clients, CounterVec: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "sidesign_decisions_total", Help: "Tool calls that the guard has decided on.",
	}, []string{"decision", "client", "code"})}
}

// Collect implements [prometheus.Collector].
func (t tally) Collect(metrics chan<- prometheus.Metric) {
	clients := []string{""}
	if t.clients != nil {
		clients = t.clients()
	}
	for _, client := range clients {
		for _, answer := range []Answer{Allow, Block, Unavailable} {
			for _, code := range codeLabels(answer) {
				t.WithLabelValues(string(answer), client, code)
			}
		}
	}
	t.CounterVec.Collect(metrics)
}

func (t tally) count(client string, d Decision) {
	code := d.Code
	switch {
	case d.Would != "" && d.Would != Allow:
		code = labelWouldStop
	case !slices.Contains(codeLabels(d.Answer), code):
		code = labelOther
	}
	t.WithLabelValues(string(d.Answer), client, code).Inc()
}
