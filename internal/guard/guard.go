// Package guard answers one question: may this tool call run?
//
// A call comes over HTTP (route.go), where the listener's rules apply (central.go) or a relay passes it on (relay.go),
// or it comes from the hook or the MCP wrapper with the rule that fits it (case.go). Unless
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
	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/internal/guard/journal"
	"sidesign/internal/guard/mask"
	"sidesign/internal/guard/rules"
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

	// Rules returns the listener's rules as they are now, and Clients the names of its clients. Each may be nil.
	Rules   func() rules.Rules
	Clients func() []string

	// Signer decides the checks that come over HTTP, in a relay.
	Signer chain.Handler

	// Witnesses log and audit a check from within the process, as the listener and the chain do one that comes over HTTP.
	Witnesses []chain.Step
	// Audit, if there is an audit file, returns once a check's record is on disk. No override is offered before that.
	Audit func(*chain.Request, *chain.Reply) error

	// Journal is that of a hook or a wrapper, and otherwise nil.
	Journal *journal.Journal
	// Service names in the journal whoever judges. It is empty for one that ends with the process, as its outages then do.
	Service string
	// Judge takes the place of the Backend beside a sidecar.
	Judge Judge
}

// A Guard decides on calls. It is safe for concurrent use.
type Guard struct {
	backend   chain.Backend
	sidecar   Judge
	screen    *screen.Screen
	log       *zap.Logger
	witnesses []chain.Step
	audit     func(*chain.Request, *chain.Reply) error
	journal   *journal.Journal
	service   string
	signer    chain.Handler
	rules     func() rules.Rules

	memory    atomic.Pointer[memory]
	decisions tally
	fitting   chan struct{} // holds one for each call that is being masked
}

// New returns a Guard, and registers its metric.
func New(opts Options) *Guard {
	g := &Guard{
		backend: opts.Backend, sidecar: opts.Judge, screen: opts.Screen, log: opts.Log, witnesses: opts.Witnesses,
		journal: opts.Journal, service: opts.Service, fitting: make(chan struct{}, maxFitting),
		rules: opts.Rules, signer: opts.Signer, audit: opts.Audit, decisions: newTally(opts.Clients),
	}
	if opts.Metrics != nil {
		opts.Metrics.MustRegister(g.decisions)
	}
	g.Restart()
	return g
}

// Restart builds the guard's memory again, as a sandbox's reset asks.
func (g *Guard) Restart() { g.memory.Store(newMemory()) }

// Decide implements [Decider]. The call is logged, counted and audited like one on the check route.
func (g *Guard) Decide(ctx context.Context, c *Case) Decision {
	if g.backend == nil {
		return g.decide(ctx, &chain.Request{}, c)
	}
	return g.decideWitnessed(ctx, chain.Principal{}, c)
}

// decideWitnessed decides a case that has no request of its own.
func (g *Guard) decideWitnessed(ctx context.Context, who chain.Principal, c *Case) (d Decision) {
	check := g.backend.Services().Named(chain.Own).NewRequest(who, http.MethodPost, &url.URL{Path: path})
	decide := chain.HandlerFunc(func(ctx context.Context, check *chain.Request) (*chain.Reply, error) {
		d = g.decide(ctx, check, c)
		return d.reply(nil), nil
	})
	if _, err := chain.Before(decide, g.witnesses...).Handle(ctx, check); err != nil {
		return blocked(codeUncheckable, "It cannot be checked: "+err.Error()+".")
	}
	return d
}

// decide decides a case, by whichever way it came in.
func (g *Guard) decide(ctx context.Context, check *chain.Request, c *Case) Decision {
	var found finding
	err := c.fault
	if err == nil && c.Action.Sends() {
		err = c.call.Validate()
	}
	if err == nil && (c.Action.Sends() || g.journal != nil) {
		found.call, err = g.fitInTurn(check, c.call)
	} else {
		found.call = mask.Labels(g.screen.ForCaller(check.Principal.Token), c.call)
	}
	switch {
	case c.Action == rules.Run:
		found.Decision = allowed(codeUnchecked, "No rule asks for a check of this tool call, so it may run.")
	case c.IsLocal() && c.fault == nil:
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
	d.Rule = c.place()
	g.decisions.count(check.Principal.Name, d)
	g.note(check, found, d)
	if isOverride := d.Prompt != "" && !c.IsLocal(); isOverride && g.audit != nil && g.audit(check, d.reply(nil)) != nil {
		d.Prompt = ""
		d.Message += "\nNobody can override this while the audit file cannot be written. Tell the user."
	}
	g.record(c, found, d)
	return d
}

// note leaves a decision for the log, the status and the audit file.
func (g *Guard) note(check *chain.Request, found finding, d Decision) {
	safe := g.screen.ForCaller(check.Principal.Token).Mask
	o := &check.Outcome
	o.Domain, o.Tool, o.Rule = found.call.Domain, found.call.Tool, d.Rule
	o.Decision, o.Would, o.Reason = string(d.Answer), string(d.Would), d.Code
	o.Cause, o.Directive = cut(safe(found.cause())), cut(safe(found.Directive))
	if found.isSent {
		o.ReceiptID = found.ReceiptID
	}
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
	found.Decision = g.verdictOn(ctx, check, found.call)
	found.isSent = !found.Repeated
	if found.Answer == Block && found.Code == codePolicy && found.isSent {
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
