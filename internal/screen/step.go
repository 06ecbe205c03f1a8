package screen

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sidesign/internal/screen/credential"
	"sidesign/internal/service"
)

const (
	maxLabel   = 64 // the length of Achromat's longest domain or tool
	maxDetails = 10 // as many faults as Achromat lists in a refusal
)

// A Mode is a value of SIDESIGN_SCREEN.
type Mode string

// The modes. Each but Off refuses a credential.
const (
	Off         Mode = "off"
	Credentials Mode = "credentials" // warns of personal data
	Standard    Mode = "standard"    // refuses personal data, or masks it in a recall's values
	Strict      Mode = "strict"      // refuses personal data, and blanks all of a recall's values
)

// A Step screens each request as its service's [service.Screening] says. In every mode
// it writes its part of the request's Outcome.
type Step struct {
	screen   *Screen
	mode     Mode
	findings *prometheus.CounterVec
}

// NewStep returns a Step, and registers its metric.
func NewStep(screen *Screen, mode Mode, metrics prometheus.Registerer) *Step {
	return &Step{screen: screen, mode: mode, findings: promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "sidesign_screen_findings_total",
		Help: "Requests in which the screen found a kind of data, by whether it refused, masked or sent them.",
	}, []string{"kind", "action"})}
}

// Handle implements [service.Step].
func (s *Step) Handle(ctx context.Context, req *service.Request, next service.Handler) (*service.Reply, error) {
	if req.Route.StaysHere {
		return next.Handle(ctx, req)
	}
	screen := s.screen.ForCaller(req.Principal.Token)
	if s.mode == Off && req.Route.Kind != service.Calibrate { // The audit file must know of a credential in any mode.
		screen.label(req, false)
		return next.Handle(ctx, req)
	}
	sightings, refusal := screen.inspect(req, req.Service.Screening.Fields)
	screen.label(req, sightings == nil && refusal == nil)
	if s.mode == Off {
		req.Outcome.HoldsCredential = refusal != nil ||
			slices.ContainsFunc(sightings, func(s sighting) bool { return !s.kind.IsPersonal() })
		return next.Handle(ctx, req)
	} else if refusal != nil {
		return nil, refusal
	}
	refused, masked, warned := s.sort(req, sightings)
	switch {
	case refused != nil:
		refusal = refusalOf(refused)
	case s.mode == Strict && req.Route.Kind == service.Recall:
		refusal = blankRecall(req)
	case masked != nil:
		refusal = maskRecall(req, masked)
	}
	if refusal != nil {
		s.count(slices.Concat(refused, masked, warned), "refused")
		return nil, refusal
	}
	s.count(masked, "masked")
	s.count(warned, "sent")
	screen.dropSecretHeaders(req.Header)

	reply, err := next.Handle(ctx, req)
	if err != nil {
		return nil, err
	}
	if warned != nil {
		reply.Header.Set(service.WarningHeader, "personal-data")
	}
	for _, m := range masked {
		if !service.AddMask(reply.Header, service.Mask{Pointer: m.value.Pointer(), Kind: string(m.kind)}) {
			break
		}
	}
	return reply, nil
}

// sort says what the mode does about each sighting. It leaves out those that pass without a word.
func (s *Step) sort(req *service.Request, sightings []sighting) (refused, masked, warned []sighting) {
	for _, seen := range sightings {
		// Achromat neither uses nor keeps the values of a recall.
		isUnused := req.Route.Kind == service.Recall && seen.field == "arguments" && seen.value != nil && !seen.value.IsKey
		switch {
		case !seen.kind.IsPersonal():
			refused = append(refused, seen)
		case req.Service.Screening.AllowsPersonalData:
		case isUnused && s.mode == Standard:
			masked = append(masked, seen)
		case isUnused:
		case s.mode == Credentials:
			warned = append(warned, seen)
		default:
			refused = append(refused, seen)
		}
	}
	return refused, masked, warned
}

// maskRecall puts placeholders in a recall's values. If those would make it too long, it blanks them all.
func maskRecall(req *service.Request, masked []sighting) *service.Error {
	if req.Fields() == nil {
		return invalid("this recall has personal data that cannot be masked, so nothing was sent; " +
			"send one JSON object, uncompressed and in UTF-8")
	}
	var values []Value
	for i, m := range masked {
		if i == 0 || m.value != masked[i-1].value {
			values = append(values, *m.value)
		}
	}
	req.SetBody([]byte(MaskJSON(strings.TrimPrefix(string(req.Body), byteOrderMark), values)))
	if len(req.Fields().Get("arguments")) > maxArguments {
		return blankRecall(req)
	}
	return nil
}

// dropSecretHeaders removes each header that has a secret's name, or a credential in it.
func (s *Screen) dropSecretHeaders(header http.Header) {
	for name, values := range header {
		isCredential := func(f Finding) bool { return !f.Kind.IsPersonal() }
		holdsOne := func(value string) bool { return slices.ContainsFunc(s.findNamed(name, value), isCredential) }
		if name == "Mcp-Session-Id" || name == "Last-Event-Id" { // The service issued these, in any form that it likes.
			continue
		}
		if credential.IsSecretName(name) || slices.ContainsFunc(s.Find(name), isCredential) ||
			slices.ContainsFunc(values, holdsOne) {
			delete(header, name)
		}
	}
}

func (s *Step) count(sightings []sighting, action string) {
	for _, kind := range kindsOf(sightings) {
		s.findings.WithLabelValues(kind, action).Inc()
	}
}

func kindsOf(sightings []sighting) (kinds []string) {
	for _, s := range sightings {
		if !slices.Contains(kinds, string(s.kind)) {
			kinds = append(kinds, string(s.kind))
		}
	}
	return kinds
}

// refusalOf names no field outside its details, because its message is logged.
func refusalOf(refused []sighting) *service.Error {
	refusal := invalid(fmt.Sprintf("sidesign's screen found %s in the request, so nothing was sent; "+
		"send a placeholder such as %s in its place", strings.Join(kindsOf(refused), ", "), refused[0].kind.Placeholder()))
	refusal.Reason, refusal.Details = "the screen found "+strings.Join(kindsOf(refused), ", "), nil
	for _, s := range refused[:min(len(refused), maxDetails)] {
		message := fmt.Sprintf("found %s in %s; send %s in its place", s.kind, s, s.kind.Placeholder())
		refusal.Details = append(refusal.Details, service.Detail{Path: s.field, Message: message})
	}
	return refusal
}

// invalid refuses a request as the services would.
func invalid(message string) *service.Error {
	details := []service.Detail{{Message: message}}
	return &service.Error{Status: http.StatusBadRequest, Code: "INVALID_REQUEST", Message: message, Details: details}
}

// label notes a call's domain and tool as they may be shown. Each is a copy, so that keeping it does not keep the body.
func (s *Screen) label(req *service.Request, isClean bool) {
	label := func(field string) string {
		text := req.Fields().Text(field)
		if !isClean && s.Find(text) != nil {
			return ""
		}
		return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxLabel)], ""))
	}
	if req.HasCall() {
		req.Outcome.Domain, req.Outcome.Tool = label("domain"), label("tool")
	}
}
