package receipt

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sidesign/internal/service"
)

// A Step checks the receipt of each calibration, and notes the result beside the
// verdict. It never changes the reply's status or body.
type Step struct {
	keys    Keys
	now     func() time.Time
	results *prometheus.CounterVec
}

// NewStep returns a Step that trusts keys, and registers its metric. Now tells the service's time.
func NewStep(keys Keys, now func() time.Time, metrics prometheus.Registerer) *Step {
	s := &Step{keys: keys, now: now, results: promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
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

	// The service's clock is learned from each reply's Date, so an old reply played
	// again with its Date would make its own receipt look fresh. The clock is therefore
	// read as the request leaves, and again if it is signed anew after a correction.
	var skew atomic.Int64
	readClock := func() { skew.Store(int64(time.Until(s.now()))) }
	readClock()
	reply, err := next.Handle(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: readClock}), req)
	if err != nil || reply.StatusCode != http.StatusOK {
		return reply, err
	}

	fields := parseObject(reply.Content)
	result := check(s.keys, req.Body, fields, time.Now().Add(time.Duration(skew.Load())))
	reply.Verdict, reply.ReceiptID = fields.text("verdict"), fields.text("receipt_id")
	reply.Header.Set(service.ReceiptHeader, string(result))
	s.results.WithLabelValues(string(result)).Inc()
	return reply, nil
}
