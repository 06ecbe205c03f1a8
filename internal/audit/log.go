package audit

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"sidesign/signer"
)

// Options are what a [Log] needs once there is a key.
type Options struct {
	// Key returns the key that signs the records, which can change at any time.
	Key func() signer.Signer

	// Grace is how long after the latest calibration began [Log.Close] still waits for outcomes.
	Grace time.Duration

	Log     *zap.Logger
	Metrics prometheus.Registerer
}

// A Log takes the records of one process.
type Log struct {
	sink    sink
	opts    Options
	writer  *writer
	repeats repeats

	// Calibrations outlive their agents, and are cut short only when stopped ends.
	stopped  context.Context
	stop     context.CancelFunc
	inFlight sync.WaitGroup

	mu      sync.Mutex
	closing bool
	latest  time.Time // when the latest calibration began
}

// Open creates the file at path if need be, and makes sure that it can be written.
// It needs no key and holds nothing to release. Call [Log.Start] before any other method.
func Open(path string, sandbox bool) (*Log, error) {
	s, err := openSink(path, sandbox)
	if err != nil {
		return nil, cannotOpen(err)
	}
	if sandbox {
		s = sandboxSink{s}
	}
	return &Log{sink: s}, nil
}

// Start begins to write, and registers the metrics. Close the Log after use.
func (l *Log) Start(opts Options) {
	l.opts, l.writer = opts, startWriter(l.sink, opts.Key, opts.Log)
	l.repeats.add = l.writer.add
	l.stopped, l.stop = context.WithCancel(context.Background())

	with := promauto.With(opts.Metrics)
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "sidesign_audit_writable", Help: "1 while the audit file takes records. At 0, calibrations are refused.",
	}, func() float64 {
		if l.Status().Writable {
			return 1
		}
		return 0
	})
	with.NewCounterFunc(prometheus.CounterOpts{
		Name: "sidesign_audit_records_total", Help: "Records written to the audit file.",
	}, func() float64 { return float64(l.Status().Records) })
	with.NewCounterFunc(prometheus.CounterOpts{
		Name: "sidesign_audit_records_lost_total",
		Help: "Short records dropped because too many were waiting for the audit file.",
	}, func() float64 { return float64(l.Status().Lost) })
}

// A WriterState is how the audit file is doing. Its counts are since the start.
type WriterState struct {
	Writable bool   `json:"writable"`
	Cause    string `json:"cause,omitempty"` // why it is not
	Records  uint64 `json:"records"`
	Queued   int    `json:"queued"`
	Lost     uint64 `json:"lost"`
}

// Status never waits for the file.
func (l *Log) Status() WriterState { return l.writer.status() }

// Reopen creates the file again if it has been renamed, without waiting for that.
// The next record would do the same.
func (l *Log) Reopen() { l.writer.nudge() }

// begin counts a calibration as in flight, unless the Log is closing.
func (l *Log) begin() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closing {
		l.latest = time.Now()
		l.inFlight.Add(1)
	}
	return !l.closing
}

// Close waits for the calibrations in flight, records those that outlast their
// grace as interrupted, and writes what is queued. An error says that records are lost.
func (l *Log) Close() error {
	l.mu.Lock()
	l.closing = true
	cutOff := time.AfterFunc(time.Until(l.latest.Add(l.opts.Grace)), l.stop)
	l.mu.Unlock()
	l.inFlight.Wait()
	cutOff.Stop()
	l.stop()
	l.repeats.flush()
	return l.writer.close()
}
