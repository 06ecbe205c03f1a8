package proxy

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"sidesign/internal/target"
)

// Who made a reply.
const (
	sourceService = "service"
	sourceProxy   = "proxy"
	sourceCache   = "cache"
)

// statusAgentGone stands, as in nginx, for an agent that hung up before its reply.
const statusAgentGone = 499

// maxCodes bounds the code label, since the services add codes without notice.
const maxCodes = 100

type metrics struct {
	requests           *prometheus.CounterVec
	duration           *prometheus.HistogramVec
	errors             *prometheus.CounterVec
	refusedConnections prometheus.Counter

	mu    sync.Mutex
	codes map[string]bool
}

func newMetrics(s *Server) *metrics {
	with := promauto.With(s.opts.Metrics)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "sidesign_requests_in_flight", Help: "Requests being served."},
		func() float64 { return float64(s.inFlight.used.Load()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "sidesign_open_connections", Help: "Open connections from agents, tunnels included."},
		func() float64 { return float64(len(s.listener.open())) })
	return &metrics{
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "sidesign_requests_total", Help: "Requests answered.",
		}, []string{"service", "route", "status", "client"}),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "sidesign_request_duration_seconds", Help: "Time from a request's headers to the end of its reply.",
			Buckets: []float64{.001, .005, .025, .1, .25, .5, 1, 2.5, 5, 10, 25, 60},
		}, []string{"service", "route"}),
		errors: with.NewCounterVec(prometheus.CounterOpts{
			Name: "sidesign_errors_total", Help: "Replies with an error code, by whether the proxy or the service gave them.",
		}, []string{"service", "source", "code"}),
		refusedConnections: with.NewCounter(prometheus.CounterOpts{
			Name: "sidesign_refused_connections_total", Help: "Connections beyond the limit.",
		}),
		codes: map[string]bool{},
	}
}

func (m *metrics) boundedCode(code, source string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if source == sourceService && !m.codes[code] && len(m.codes) >= maxCodes {
		return "OTHER"
	}
	m.codes[code] = true
	return code
}

// record counts the request and writes its one log line, which never has a
// body, a query or a header in it.
func (s *Server) record(e *exchange) {
	elapsed := time.Since(e.start)
	if e.status >= http.StatusInternalServerError && e.source == sourceProxy && e.in.Context().Err() != nil {
		e.status, e.call.Code = statusAgentGone, ""
	}
	service, route := "none", "other"
	if e.svc != nil {
		service = e.svc.Name
	}
	switch {
	case e.in.Method == http.MethodConnect:
		route = "connect"
	case e.target != nil:
		route = e.svc.Route(target.Path(e.target))
	}

	level := zap.InfoLevel
	if route == "connect" && e.svc != nil && e.status == http.StatusOK {
		level = zap.DebugLevel // What counts is the requests inside.
	} else {
		s.metrics.requests.WithLabelValues(service, route, strconv.Itoa(e.status), e.call.Client).Inc()
		s.metrics.duration.WithLabelValues(service, route).Observe(elapsed.Seconds())
	}
	if e.call.Code != "" {
		s.metrics.errors.WithLabelValues(service, e.source, s.metrics.boundedCode(e.call.Code, e.source)).Inc()
	}
	if entry := s.opts.Log.Check(level, "request"); entry != nil {
		entry.Write(e.fields(service, elapsed)...)
	}
}

func (e *exchange) fields(service string, elapsed time.Duration) []zap.Field {
	fields := make([]zap.Field, 0, 8)
	add := func(name, value string) {
		if value != "" {
			fields = append(fields, zap.String(name, value[:min(len(value), 400)]))
		}
	}
	add("client", e.call.Client)
	add("service", service)
	add("method", e.in.Method)
	if e.target != nil {
		add("path", target.Path(e.target))
	} else if e.proxied {
		add("host", e.in.Host)
	}
	fields = append(fields, zap.Int("status", e.status), zap.Int64("bytes", e.written), zap.Duration("duration", elapsed))
	if e.source != sourceService {
		add("source", e.source)
	}
	add("code", e.call.Code)
	add("error", e.failure)
	add("nonce", e.call.Audit.Nonce)
	add("body_sha256", e.call.Audit.BodySHA256)
	add("verdict", e.call.Audit.Verdict)
	add("receipt_id", e.call.Audit.ReceiptID)
	return fields
}
