// Package traffic counts each request, writes its one log line and keeps the
// latest for the status, whichever way they came in.
package traffic

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/internal/net/target"
	"sidesign/internal/screen"
)

// StatusAgentGone stands, as in nginx, for an agent that hung up before its reply.
const StatusAgentGone = 499

// silenceThreshold is how long an agent must have waited for that to count against the service.
const silenceThreshold = 4 * time.Second

// maxCodes bounds the code label, since the services add codes without notice.
const maxCodes = 100

// An Entry is what became of one request.
type Entry struct {
	Start     time.Time
	Principal chain.Principal
	Method    string

	// Service is nil if none was chosen. Request is nil then too, and for a CONNECT.
	Service *chain.Service
	Request *chain.Request

	// Host is what a forward-proxy client named, if there is no Request.
	Host string

	// Reply is nil unless the chain returned one.
	Reply *chain.Reply

	Status  int
	Bytes   int64
	Source  chain.Source
	Code    string
	Failure string // sidesign's own words on what went wrong

	reason string   // Failure in a few words
	left   bool     // the agent hung up while it waited for the service
	gaveUp bool     // and it had waited long
	meant  routeKey // what a request that was never routed asked for
	fault  chain.Fault
	local  bool // the fault was on this machine, though Code names the service
}

// Answered notes the chain's reply.
func (e *Entry) Answered(reply *chain.Reply) {
	e.Reply, e.Status, e.Source = reply, reply.StatusCode, reply.Source()
}

// Refused notes an error of sidesign's own.
func (e *Entry) Refused(err *chain.Error) {
	e.Status, e.Source, e.Code, e.Failure = err.Status, chain.FromProxy, err.Code, err.Message
	e.reason, e.local, e.fault = err.Reason, err.Local, err.Fault
}

// MeantFor notes what a request asked for, if it was refused before it was routed.
func (e *Entry) MeantFor(service, route string) { e.meant = routeKey{service, route} }

// NoteHangUp marks a failure of sidesign's own as the agent's doing, if the
// request's context has ended.
func (e *Entry) NoteHangUp(ctx context.Context) {
	if e.Status >= http.StatusInternalServerError && e.Source == chain.FromProxy && ctx.Err() != nil && !e.isUnproven() {
		e.left = failureOfCode(e.Code) != NoFailure
		e.gaveUp = e.left && time.Since(e.Start) >= silenceThreshold
		e.Status, e.Code, e.reason = StatusAgentGone, "", ""
	}
}

// isUnproven reports whether a verdict was withheld, or was passed on though its receipt is invalid.
func (e *Entry) isUnproven() bool {
	return e.Request != nil && e.Request.Outcome.IsUnproven()
}

// A Recorder takes the entries of a process. It is safe for concurrent use.
type Recorder struct {
	screen   *screen.Screen
	log      *zap.Logger
	requests *prometheus.CounterVec
	duration *prometheus.HistogramVec
	errors   *prometheus.CounterVec
	history  *history
	waiting  waiting

	mu    sync.Mutex
	codes map[string]bool
}

// New returns a Recorder, and registers its metrics. It shows nothing that the screen finds.
func New(screen *screen.Screen, log *zap.Logger, metrics prometheus.Registerer) *Recorder {
	with := promauto.With(metrics)
	return &Recorder{
		screen: screen, log: log,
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
		codes:   map[string]bool{},
		history: newHistory(),
		waiting: waiting{calls: map[*chain.Request]wait{}},
	}
}

// Record counts the request and writes its log line, which never has a body, a
// query or a header in it. Call it once the reply has been read.
func (r *Recorder) Record(e *Entry) {
	elapsed := time.Since(e.Start)
	if e.Code == "" && e.Reply != nil {
		e.Code = e.Reply.Code // Read only now, since an event stream's code comes late.
	}
	name, route := "none", "other"
	if e.Service != nil {
		name = e.Service.Name
	}
	switch {
	case e.Method == http.MethodConnect:
		route = "connect"
	case e.Request != nil:
		route = e.Request.Route.Name
	}

	// A request may have been refused before the screen's step, or have passed with the screen off.
	mask := r.screen.ForCaller(e.Principal.Token).Mask
	e.Failure, e.reason = mask(e.Failure), mask(e.reason)
	if e.Request != nil {
		e.reason = cmp.Or(e.reason, e.Request.Outcome.Reason)
	}
	r.history.add(e, name, route, e.Start.Add(elapsed))

	level := zap.InfoLevel
	if e.Method == http.MethodConnect && e.Service != nil && e.Status == http.StatusOK {
		level = zap.DebugLevel // What counts is the requests inside.
	} else {
		r.requests.WithLabelValues(name, route, strconv.Itoa(e.Status), e.Principal.Name).Inc()
		r.duration.WithLabelValues(name, route).Observe(elapsed.Seconds())
	}
	if e.isUnproven() {
		level = zap.WarnLevel
	}
	if e.Code != "" {
		r.errors.WithLabelValues(name, string(e.Source), r.boundedCode(e.Code, e.Source)).Inc()
	}
	if line := r.log.Check(level, "request"); line != nil {
		line.Write(e.fields(name, elapsed, mask)...)
	}
}

func (r *Recorder) boundedCode(code string, source chain.Source) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if source == chain.FromService && !r.codes[code] && len(r.codes) >= maxCodes {
		return "OTHER"
	}
	r.codes[code] = true
	return code
}

func (e *Entry) fields(serviceName string, elapsed time.Duration, mask func(string) string) []zap.Field {
	fields := make([]zap.Field, 0, 8)
	add := func(name, value string) {
		if value != "" {
			fields = append(fields, zap.String(name, value[:min(len(value), 400)]))
		}
	}
	add("client", e.Principal.Name)
	add("subject", e.Principal.Subject)
	add("pod", e.Principal.Pod)
	add("service", serviceName)
	add("method", mask(e.Method))
	if e.Request != nil {
		add("path", mask(target.Path(e.Request.URL)))
		add("domain", e.Request.Outcome.Domain)
		add("tool", e.Request.Outcome.Tool)
		add("trace_id", e.Request.TraceID)
	} else {
		add("host", mask(e.Host))
	}
	fields = append(fields, zap.Int("status", e.Status), zap.Int64("bytes", e.Bytes), zap.Duration("duration", elapsed))
	if e.Source != chain.FromService {
		add("source", string(e.Source))
	}
	add("code", e.Code)
	add("reason", e.reason)
	add("error", e.Failure)
	if req := e.Request; req != nil && req.Route.Carries == chain.CallToJudge && req.Outcome.Nonce != "" {
		add("nonce", req.Outcome.Nonce)
		add("body_sha256", req.BodySHA256())
	}
	if e.Request != nil {
		add("decision", e.Request.Outcome.Decision)
		add("would", e.Request.Outcome.Would)
		add("rule", e.Request.Outcome.Rule)
		add("cause", e.Request.Outcome.Cause)
		add("result", e.Request.Outcome.Result)
		add("verdict", e.Request.Outcome.Verdict)
		add("receipt_id", e.Request.Outcome.ReceiptID)
		add("receipt", e.Request.Outcome.Receipt)
		add("receipt_fault", e.Request.Outcome.ReceiptFault)
	}
	return fields
}
