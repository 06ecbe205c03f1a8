package proxy

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// registerMetrics adds the listener's own metrics. Those of requests are the recorder's.
func (s *Server) registerMetrics() {
	with := promauto.With(s.opts.Metrics)
	s.inFlight = with.NewGauge(prometheus.GaugeOpts{Name: "sidesign_requests_in_flight", Help: "Requests being served."})
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "sidesign_open_connections", Help: "Open connections from agents, tunnels included.",
	}, func() float64 { return float64(len(s.listener.open())) })
	s.listener.refused = with.NewCounter(prometheus.CounterOpts{
		Name: "sidesign_refused_connections_total", Help: "Connections beyond the limit.",
	})
	s.listener.evicted = with.NewCounter(prometheus.CounterOpts{
		Name: "sidesign_evicted_connections_total", Help: "Connections with no admitted request that were closed to make room.",
	})
}
