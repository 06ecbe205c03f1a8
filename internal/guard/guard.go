// Package guard answers one question: may this tool call run?
//
// A call comes over HTTP (route.go), or from the hook or the MCP wrapper with the rule that fits it (case.go). Unless
// that rule decides by itself, the guard masks the call (package mask) and has it judged (calibrate.go), where only an
// ALLOW with a verified receipt says yes. A BLOCK stands (standing.go), for other processes too (record.go).
package guard

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/internal/guard/journal"
	"sidesign/internal/guard/mask"
	"sidesign/internal/screen"
)

const (
	// maxFitting is how many calls are masked at once. That waits for nothing, and can take megabytes for a small call.
	maxFitting = 4

	// maxMaskedBytes bounds the pointers that a decision lists, each of which repeats every key above it.
	maxMaskedBytes = 16 << 10
)

// Options configure a [Guard].
type Options struct {
	Backend chain.Backend // nil for a guard that is given local cases only
	Screen  *screen.Screen
	Metrics prometheus.Registerer
	Log     *zap.Logger

	// Witnesses log and audit a check from within the process, as the listener and the chain do one that comes over HTTP.
	Witnesses []chain.Step

	// Journal is that of a hook or a wrapper, and otherwise nil.
	Journal *journal.Journal
	// Service names in the journal whoever judges. It is empty for one that ends with the process, as its outages then do.
	Service string
}

// A Guard decides on calls. It is safe for concurrent use.
type Guard struct {
	backend   chain.Backend
	screen    *screen.Screen
	log       *zap.Logger
	witnesses []chain.Step
	journal   *journal.Journal
	service   string

	memory    atomic.Pointer[memory]
	decisions *prometheus.CounterVec
	fitting   chan struct{} // holds one for each call that is being masked
}

// New returns a Guard, and registers its metric.
func New(opts Options) *Guard {
	g := &Guard{
		backend: opts.Backend, screen: opts.Screen, log: opts.Log, witnesses: opts.Witnesses,
		journal: opts.Journal, service: opts.Service, fitting: make(chan struct{}, maxFitting),
	}
	g.decisions = promauto.With(opts.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "sidesign_decisions_total", Help: "Tool calls that the guard has decided on.",
	}, []string{"decision"})
	for _, answer := range []Answer{Allow, Block, Unavailable} {
		g.decisions.WithLabelValues(string(answer))
	}
	g.Restart()
	return g
}

// Restart builds the guard's memory again, as a sandbox's reset asks.
func (g *Guard) Restart() { g.memory.Store(newMemory()) }

// Decide implements [Decider]. The call is logged, counted and audited like one on the check route.
func (g *Guard) Decide(ctx context.Context, c *Case) (d Decision) {
	if g.backend == nil {
		return g.decide(ctx, &chain.Request{}, c)
	}
	check := g.backend.Services().Named(chain.Own).NewRequest(chain.Principal{}, http.MethodPost, &url.URL{Path: path})
	decide := chain.HandlerFunc(func(ctx context.Context, check *chain.Request) (*chain.Reply, error) {
		d = g.decide(ctx, check, c)
		return Decision{Answer: Answer(check.Outcome.Decision), RetryAfter: d.RetryAfter}.reply(nil), nil
	})
	if _, err := chain.Before(decide, g.witnesses...).Handle(ctx, check); err != nil {
		return blocked(codeUncheckable, "It cannot be checked: "+err.Error()+".")
	}
	return d
}

// decide decides a case, by whichever way it came in. The check's outcome has what was found, enforced or not.
func (g *Guard) decide(ctx context.Context, check *chain.Request, c *Case) Decision {
	var found finding
	var err error
	if !c.IsLocal() {
		err = c.call.Validate()
	}
	if err == nil {
		found.call, err = g.fitInTurn(check, c.call)
	}
	switch {
	case c.IsLocal():
		found.Decision = c.byRule()
	case err != nil:
		found.Decision = uncheckable(err)
	default:
		found.key = keyOf(check.Principal.Name, found.call)
		defer g.takeTurn(ctx, found.key)()
		g.judge(ctx, check, &found)
		found.Masked = found.call.Pointers
	}
	d := c.enforce(ctx, found.Decision)
	g.record(c, found, d)
	g.decisions.WithLabelValues(string(found.Answer)).Inc()
	o := &check.Outcome
	o.Domain, o.Tool, o.Decision, o.Reason = found.call.Domain, found.call.Tool, string(found.Answer), found.Code
	if found.isSent {
		o.ReceiptID = found.ReceiptID
	}
	return d
}

// takeTurn keeps two copies of a call from being two throws, in this process and among those that share a journal.
func (g *Guard) takeTurn(ctx context.Context, key string) (done func()) {
	doneHere := g.memory.Load().takeTurn(ctx, key)
	if g.journal == nil {
		return doneHere
	}
	doneElsewhere := g.journal.TakeTurn(ctx, key)
	return func() {
		doneElsewhere()
		doneHere()
	}
}

// judge repeats a BLOCK that stands, or an outage that is known, or else asks Achromat.
func (g *Guard) judge(ctx context.Context, check *chain.Request, found *finding) {
	memory, recent := g.memory.Load(), g.recent(found.key)
	elsewhere := standingBlock{at: recent.Block.Time, directive: recent.Block.Directive, receiptID: recent.Block.ReceiptID}
	for _, block := range []standingBlock{memory.block(found.key), elsewhere} {
		if block.stands() {
			found.Decision = block.repeat()
			return
		}
	}
	if !recent.Pause.PausedUntil.IsZero() {
		found.Decision = paused(recent.Pause)
		return
	}
	began := time.Now()
	found.Decision, found.isSent = g.calibrate(ctx, check, found.call), true
	if found.Answer == Block && found.Code == codePolicy {
		memory.keep(found.key, found.Decision)
	}
	if pause := pauseAfter(ctx, found.Decision, time.Since(began), recent.Failures); pause > 0 && g.service != "" {
		found.pausedUntil = time.Now().Add(pause).UTC().Truncate(time.Millisecond)
	}
}

// fitInTurn fits a call, and keeps little of it for the wait on Achromat.
func (g *Guard) fitInTurn(check *chain.Request, call mask.Call) (mask.Masked, error) {
	g.fitting <- struct{}{}
	defer func() { <-g.fitting }()
	fitted, err := mask.Apply(g.screen.ForCaller(check.Principal.Token), call)
	if err != nil {
		return mask.Masked{Call: mask.Call{Domain: fitted.Domain, Tool: fitted.Tool}}, err
	}
	size := 0
	for i, pointer := range fitted.Pointers {
		if size += len(pointer); size > maxMaskedBytes {
			fitted.Pointers = slices.Clone(fitted.Pointers[:i])
			break
		}
	}
	return fitted, nil
}
