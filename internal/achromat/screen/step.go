package screen

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sidesign/internal/service"
)

// maxLabel is the length of Achromat's longest domain or tool.
const maxLabel = 64

// A Mode says what the screen keeps back.
type Mode int

// The modes.
const (
	Off             Mode = iota
	StopCredentials      // and warn of personal data
	Strict               // stop personal data too, and blank a recall's values
)

// ParseMode reads SIDESIGN_SCREEN.
func ParseMode(setting string) (Mode, error) {
	switch setting {
	case "off":
		return Off, nil
	case "credentials", "":
		return StopCredentials, nil
	case "strict":
		return Strict, nil
	}
	return Off, fmt.Errorf("SIDESIGN_SCREEN: %q is not credentials, strict or off", setting)
}

// Options configure a [Step].
type Options struct {
	Service string // the name of the service whose requests are screened
	Mode    Mode

	// Patterns holds nil, or the latest that were loaded.
	Patterns *atomic.Pointer[Patterns]

	// AIgentKey returns the key in use, or "". It is nil while AIgent Sphere is off.
	AIgentKey func() string

	Metrics prometheus.Registerer
}

// A Step screens each request for one service. In every mode it sets the request's Labels.
type Step struct {
	opts     Options
	findings *prometheus.CounterVec
}

// NewStep returns a Step, and registers its metric.
func NewStep(opts Options) *Step {
	return &Step{opts: opts, findings: promauto.With(opts.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "sidesign_screen_findings_total", Help: "Requests in which the screen found a kind of data, by whether it refused or sent them.",
	}, []string{"kind", "action"})}
}

// Handle implements [service.Step].
func (s *Step) Handle(ctx context.Context, req *service.Request, next service.Handler) (*service.Reply, error) {
	if req.Service.Name != s.opts.Service || !req.Service.On() {
		return next.Handle(ctx, req)
	}
	in := inspection{finder: s.finderFor(req), isStrict: s.opts.Mode == Strict, isRecall: req.Route.Kind == service.Recall}
	var refusal *service.Error
	if s.opts.Mode != Off {
		refusal = in.readRequest(req)
	}
	if req.HasCall() {
		isClean := s.opts.Mode != Off && refusal == nil && in.found == nil
		req.Labels = service.Labels{Domain: in.label(req.Call().Domain, isClean), Tool: in.label(req.Call().Tool, isClean)}
	}
	if in.refused != nil {
		refusal = in.refusal()
	} else if refusal == nil && in.isStrict && in.isRecall {
		refusal = blankRecall(req)
	}
	if refusal != nil {
		s.count(in.found, "refused")
		return nil, refusal
	}

	s.count(in.found, "sent")
	reply, err := next.Handle(ctx, req)
	if err == nil && in.warns {
		reply.Header.Set(service.WarningHeader, "personal-data")
	}
	return reply, err
}

// HoldsCredential reports whether the default mode would refuse req, whatever the
// mode is. It counts nothing and leaves what will be sent alone.
func (s *Step) HoldsCredential(req *service.Request) bool {
	in, scratch := inspection{finder: s.finderFor(req)}, *req
	return in.readRequest(&scratch) != nil || in.refused != nil
}

func (s *Step) finderFor(req *service.Request) finder {
	f := finder{token: req.Principal.Token}
	if patterns := s.opts.Patterns.Load(); patterns != nil {
		f.patterns = *patterns
	}
	if s.opts.AIgentKey != nil {
		f.aigentKey = s.opts.AIgentKey()
	}
	return f
}

func (s *Step) count(kinds []Kind, action string) {
	for _, kind := range kinds {
		s.findings.WithLabelValues(string(kind), action).Inc()
	}
}

// label returns a domain or a tool as it may be shown. It is a copy, so that
// keeping it does not keep the body.
func (f *finder) label(text string, isClean bool) string {
	if !isClean && f.kinds(text) != nil {
		return ""
	}
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxLabel)], ""))
}
