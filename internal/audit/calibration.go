package audit

import (
	"context"
	"crypto/rand"
	"time"

	"sidesign/internal/chain"
)

// CalibrationStep returns the step that stands just before a calibration is sent. It lets
// none leave, and no verdict return, until its record is on disk.
func (l *Log) CalibrationStep() chain.Step { return calibrationStep{l} }

type calibrationStep struct{ *Log }

// Agents are told no cause, which would name the operator's files. The log and the status have it.
const (
	cannotRecord = "the audit file cannot be written, so the calibration was not sent"
	seeStatus    = "sidesign's status tells its operator why"
	unrecorded   = "the calibration was sent, but its outcome is withheld because the audit file cannot be written"
)

func (l calibrationStep) Handle(ctx context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	if req.Route.Carries != chain.CallToJudge {
		return next.Handle(ctx, req)
	}
	if ctx.Err() != nil || !l.begin() {
		return nil, errAbandoned()
	}
	defer l.inFlight.Done()
	req.Outcome.IsAudited = true

	r := record{
		Time: now(), Event: eventSending, ID: rand.Text(), Request: copyOf(req.Body), Query: digestOf([]byte(req.URL.RawQuery)),
	}
	r.describe(req)
	secret := req.Outcome.HoldsCredential
	if secret {
		r.Request, r.Domain, r.Tool = r.Request.digest(), "", ""
	}
	if l.writer.commit(r) != nil {
		refusal := chain.NotReady(cannotRecord, seeStatus, retryInterval)
		refusal.Unaudited = true
		return nil, l.unsent(r, req, refusal)
	}
	if ctx.Err() != nil {
		return nil, l.unsent(r, req, errAbandoned())
	}

	reply, err := l.send(ctx, req, next)
	if err != nil && !chain.ErrorFrom(err, req.Method).MayHaveRun() {
		return nil, l.unsent(r, req, err)
	}
	r.conclude(req, reply, err)
	if err == nil {
		r.ClockOffset, r.Reply = reply.ClockOffset.Milliseconds(), copyOf(reply.Content)
		if req.Outcome.IsWithheld {
			r.Reply = copyOf(req.Outcome.WithheldReply)
		}
		if secret { // A reply repeats the arguments.
			r.Reply = r.Reply.digest()
		}
	}
	if l.writer.commit(r) == nil {
		return reply, err
	}

	if err == nil {
		_ = reply.Body.Close()
	}
	withheld := chain.Interrupted(req.Method, unrecorded)
	withheld.Local, withheld.Unaudited = true, true
	r.fail(withheld)
	l.writer.add(r) // The verdict is recorded after all if the file recovers.
	return nil, withheld
}

func errAbandoned() error {
	return chain.NotReady("the calibration was not sent, because its agent has gone or sidesign is stopping", "", time.Second)
}

// unsent queues the short outcome of a calibration that never left, and returns err.
func (l calibrationStep) unsent(r record, req *chain.Request, err error) error {
	r.Request = r.Request.digest()
	r.conclude(req, nil, err)
	l.writer.add(r)
	return err
}

// send passes req on. Its agent can no longer cancel it, or a calibration could run and leave no verdict.
func (l calibrationStep) send(agent context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(agent))
	defer context.AfterFunc(l.stopped, cancel)()
	defer func() { context.AfterFunc(agent, cancel) }() // The reply's body may be read until the agent is done.
	return next.Handle(ctx, req)
}
