package screen

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sidesign/internal/chain"
	"sidesign/internal/screen/credential"
	"sidesign/internal/text/rawjson"
)

const (
	maxLabel   = 64 // the length of Achromat's longest domain or tool
	maxDetails = 10 // as many faults as Achromat lists in a refusal

	// Reading a request can take many times its size for a moment. So those over smallRequest take
	// turns, which costs no time, since reading waits for nothing but a processor.
	smallRequest = 2 << 10
	largeAtOnce  = 4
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

// A Step screens each request as its service's [chain.Screening] says. In every mode
// it writes its part of the request's Outcome.
type Step struct {
	screen   *Screen
	mode     Mode
	findings *prometheus.CounterVec
	turns    chan struct{}
}

// NewStep returns a Step, and registers its metric.
func NewStep(screen *Screen, mode Mode, metrics prometheus.Registerer) *Step {
	findings := promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "sidesign_screen_findings_total",
		Help: "Requests in which the screen found a kind of data, by whether it refused, masked or sent them.",
	}, []string{"kind", "action"})
	return &Step{screen: screen, mode: mode, findings: findings, turns: make(chan struct{}, largeAtOnce)}
}

// Handle implements [chain.Step].
func (s *Step) Handle(ctx context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	if req.Route.StaysHere {
		return next.Handle(ctx, req)
	}
	notice, refusal := s.apply(req)
	if refusal != nil {
		return nil, refusal
	}
	reply, err := next.Handle(ctx, req)
	if err != nil {
		return nil, err
	}
	maps.Copy(reply.Header, notice)
	return reply, nil
}

// apply refuses or masks a request. It returns the headers that tell the agent of it, and
// nothing else that it has built is kept while the service answers.
func (s *Step) apply(req *chain.Request) (notice http.Header, refusal *chain.Error) {
	if len(req.Body)+len(req.URL.Path)+len(req.URL.RawQuery) > smallRequest || bytes.HasPrefix(req.Body, []byte(gzipMagic)) {
		s.turns <- struct{}{}
		defer func() { <-s.turns }()
	}
	screen := s.screen.ForCaller(req.Principal.Token)
	if s.mode == Off && req.Route.Carries != chain.CallToJudge { // The audit file must know of a credential in any mode.
		screen.label(req, false)
		return nil, nil
	}
	sightings, refusal := screen.inspect(req, req.Service.Screening.Fields)
	screen.label(req, sightings == nil && refusal == nil)
	if s.mode == Off {
		req.Outcome.HoldsCredential = refusal != nil ||
			slices.ContainsFunc(sightings, func(s sighting) bool { return !s.kind.IsPersonal() })
		return nil, nil
	} else if refusal != nil {
		return nil, refusal
	}
	refused, masked, warned := s.sort(req, sightings)
	switch {
	case refused != nil:
		refusal = refusalOf(refused)
	case s.mode == Strict && req.Route.Carries == chain.CallToLookUp:
		refusal = blankRecall(req)
	case masked != nil:
		refusal = screen.maskRecall(req)
	}
	if refusal != nil {
		s.count(slices.Concat(refused, masked, warned), "refused")
		return nil, refusal
	}
	s.count(masked, "masked")
	s.count(warned, "sent")
	screen.dropSecretHeaders(req.Header)
	return noticeOf(masked, warned), nil
}

func noticeOf(masked, warned []sighting) http.Header {
	if masked == nil && warned == nil {
		return nil
	}
	notice := http.Header{}
	if warned != nil {
		notice.Set(chain.WarningHeader, "personal-data")
	}
	for _, m := range masked {
		if !chain.AddMask(notice, chain.Mask{Pointer: m.place.pointer(), Kind: string(m.kind)}) {
			break
		}
	}
	return notice
}

// sort says what the mode does about each sighting. It leaves out those that pass without a word.
func (s *Step) sort(req *chain.Request, sightings []sighting) (refused, masked, warned []sighting) {
	for _, seen := range sightings {
		// Achromat neither uses nor keeps the values of a recall.
		isUnused := req.Route.Carries == chain.CallToLookUp && seen.isInArguments()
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
func (s *Screen) maskRecall(req *chain.Request) *chain.Error {
	if req.Fields() == nil {
		return invalid("this recall has personal data that cannot be masked, so nothing was sent",
			"send one JSON object, uncompressed and in UTF-8")
	}
	document, maskBytes := strings.TrimPrefix(string(req.Body), byteOrderMark), 0
	var values []Value
	s.walk(document, func(v Value) { // Whatever is found elsewhere than in those values has been refused.
		for _, f := range v.Findings {
			maskBytes += len(f.Kind.Placeholder())
		}
		if maskBytes <= maxArguments {
			values = append(values, v)
		}
	})
	if maskBytes > maxArguments {
		return blankRecall(req)
	}
	req.SetBody([]byte(MaskJSON(document, values)))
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
func refusalOf(refused []sighting) *chain.Error {
	kinds := strings.Join(kindsOf(refused), ", ")
	refusal := invalid("sidesign's screen found "+kinds+" in the request, so nothing was sent",
		"send a placeholder such as "+refused[0].kind.Placeholder()+" in its place")
	refusal.Reason, refusal.Details = "the screen found "+kinds, nil
	for _, s := range refused[:min(len(refused), maxDetails)] {
		message := fmt.Sprintf("found %s in %s; send %s in its place", s.kind, s, s.kind.Placeholder())
		refusal.Details = append(refusal.Details, chain.Detail{Path: s.field, Message: message})
	}
	return refusal
}

// invalid refuses a request as the services would.
func invalid(cause, advice string) *chain.Error {
	refusal := chain.NewError(http.StatusBadRequest, "INVALID_REQUEST", cause, advice)
	refusal.Details = []chain.Detail{{Message: refusal.Message}}
	return refusal
}

// label notes a call's domain and tool as they may be shown. Each is a copy, so that keeping it does not keep the body.
func (s *Screen) label(req *chain.Request, isClean bool) {
	if !req.HasCall() {
		return
	}
	var domain, tool []byte
	for name, value := range rawjson.Members(req.Fields()) { // One pass finds both.
		switch name {
		case "domain":
			domain = value
		case "tool":
			tool = value
		}
	}
	label := func(value []byte) string {
		text := rawjson.Unquote(value)
		if !isClean && s.Find(text) != nil {
			return ""
		}
		return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxLabel)], ""))
	}
	req.Outcome.Domain, req.Outcome.Tool = label(domain), label(tool)
}
