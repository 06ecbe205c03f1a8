package receipt

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sidesign/internal/service"
)

// A Step checks the receipt of each calibration, and notes the result beside the
// verdict. It never changes the reply's status or body.
type Step struct {
	keys    Keys
	results *prometheus.CounterVec
}

// NewStep returns a Step that trusts keys, and registers its metric.
func NewStep(keys Keys, metrics prometheus.Registerer) *Step {
	s := &Step{keys: keys, results: promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "sidesign_receipts_total", Help: "Calibrations answered with a verdict, by the result of checking the receipt.",
	}, []string{"result"})}
	for _, result := range []Result{Verified, Invalid, UnknownKey, Absent} {
		s.results.WithLabelValues(string(result)) // An alert sees the first only as a rise from zero.
	}
	return s
}

// Handle implements [service.Step].
func (s *Step) Handle(ctx context.Context, req *service.Request, next service.Handler) (*service.Reply, error) {
	if req.Route.Kind != service.Calibrate {
		return next.Handle(ctx, req)
	}
	reply, err := next.Handle(ctx, req)
	if err != nil || reply.StatusCode != http.StatusOK {
		return reply, err
	}

	// The reply's Date is no witness: an old reply played again would bring its own.
	fields := parseObject(reply.Content)
	result := check(s.keys, req.Body, fields, time.Now().Add(reply.ClockOffset))
	reply.Verdict, reply.ReceiptID = fields.text("verdict"), fields.text("receipt_id")
	reply.Header.Set(service.ReceiptHeader, string(result))
	s.results.WithLabelValues(string(result)).Inc()
	return reply, nil
}
