package audit

import (
	"context"
	"slices"
	"strings"

	"sidesign/internal/chain"
)

// maxPrivate bounds the private fields that one record lists. The body's hash covers them all.
const maxPrivate = 8

// unchecked is the guard's code for a call that runs unjudged. It has a record only if a rule says so.
const unchecked = "UNCHECKED"

// OutcomeStep returns the chain's first step, which gives a short record to each refusal
// and to each request that carries something of the agent's. It never waits.
func (l *Log) OutcomeStep() chain.Step { return outcomeStep{l} }

type outcomeStep struct{ *Log }

func (l outcomeStep) Handle(ctx context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	// Later steps may replace the body, or add a key to it.
	r := record{Request: digestOf(req.Body), Query: digestOf([]byte(req.URL.RawQuery))}
	if req.Route.Carries == chain.UnmaskedCall { // Its values are not masked yet, and a hash does not hide one that can be guessed.
		r.Request = content{}
	}
	r.Situations, r.ReturnDeposits = private(req, "situation"), private(req, "return_deposit")

	reply, err := next.Handle(ctx, req)

	// What sidesign serves itself leaves only by a request of its own, which is recorded.
	carries := req.Service.Origin != nil && (req.Route.Kind != chain.Plain || r.Request.Size+r.Query.Size > 0)
	o := &req.Outcome
	isDecided := o.Rule != "" || o.Decision != "" && o.Reason != unchecked
	if !o.IsAudited && (carries || err != nil || isDecided) {
		r.describe(req)
		r.conclude(req, reply, err)
		if l.repeats.admit(r) {
			l.writer.add(r)
		}
	}
	return reply, err
}

// Commit records a check's outcome in place of [Log.OutcomeStep], and returns nil once that is on disk.
func (l *Log) Commit(check *chain.Request, reply *chain.Reply) error {
	check.Outcome.IsAudited = true
	var r record
	r.describe(check)
	r.conclude(check, reply, nil)
	if !l.repeats.admit(r) {
		return l.writer.commit()
	}
	err := l.writer.commit(r)
	if err != nil {
		l.writer.add(r) // It is recorded after all if the file recovers.
	}
	return err
}

// describe says who asked for what. It leaves out the path, which could hold anything.
func (r *record) describe(req *chain.Request) {
	r.Client, r.TraceID, r.Service, r.Route = req.Principal.Name, req.TraceID, req.Service.Name, req.Route.Name
	r.Subject, r.Pod = req.Principal.Subject, req.Principal.Pod
	r.Domain, r.Tool = req.Outcome.Domain, req.Outcome.Tool
}

// conclude makes r the record of how req ended.
func (r *record) conclude(req *chain.Request, reply *chain.Reply, err error) {
	r.Time, r.Event, r.Nonce = now(), eventOutcome, req.Outcome.Nonce
	r.Decision, r.Reason = req.Outcome.Decision, req.Outcome.Reason
	r.Rule, r.Would, r.Cause = req.Outcome.Rule, req.Outcome.Would, req.Outcome.Cause
	if err != nil {
		r.fail(chain.ErrorFrom(err, req.Method))
		return
	}
	r.Status, r.Source, r.Code = reply.StatusCode, string(reply.Source()), reply.Code
	o := &req.Outcome
	r.Verdict, r.ReceiptID, r.Receipt, r.ReceiptFault = short(o.Verdict), short(o.ReceiptID), o.Receipt, o.ReceiptFault
}

func (r *record) fail(err *chain.Error) {
	r.Status, r.Source, r.Code = err.Status, string(chain.FromProxy), err.Code
	r.Reason = err.Reason
}

// short bounds a field that the service chose.
func short(text string) string { return strings.ToValidUTF8(text[:min(len(text), 64)], "") }

// private returns the hash and size of each value that req gives a field, in its
// query, its body or its MCP tool calls.
func private(req *chain.Request, name string) []content {
	if !slices.Contains(req.Service.Screening.Fields, name) {
		return nil
	}
	values := req.URL.Query()[name]
	if req.Route.Kind == chain.MCP {
		for message := range req.Messages().Messages() {
			if value := message.Fields.Object("params").Object("arguments").Text(name); value != "" {
				values = append(values, value)
			}
		}
	} else {
		values = append(values, req.Fields().Text(name))
	}
	var digests []content
	for _, value := range values {
		if value != "" && len(digests) < maxPrivate {
			digests = append(digests, digestOf([]byte(value)))
		}
	}
	return digests
}
