package achromat

import (
	"context"
	"net/http"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/text/rawjson"
)

// PolicyErrored reports whether a calibration's BLOCK is only that of a policy that failed to run.
func PolicyErrored(reply rawjson.Object) bool {
	return reply.Object("trap").Text("reason") == "POLICY_ERRORED"
}

// NoteResult is the step that says in a few words what a recall or a calibration came to.
// It takes only single words from a reply, since the status shows them.
type NoteResult struct{}

// Handle implements [chain.Step].
func (NoteResult) Handle(ctx context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	reply, err := next.Handle(ctx, req)
	if err != nil || !req.HasCall() {
		return reply, err
	}
	fields, _ := rawjson.ParseObject(reply.Content)
	switch o := &req.Outcome; {
	case reply.StatusCode == http.StatusBadRequest:
		o.Result = faultyField(fields)
	case reply.StatusCode != http.StatusOK:
	case req.Route.Kind == Recall:
		o.Result = recalled(fields)
	case PolicyErrored(fields):
		o.Result = "a policy failed to run"
	default:
		// A call that is allowed at its first try has no trap to pair with, and is no Turn 2.
		reason := fields.Object("pairing").Text("reason")
		if reason != "" && (reason != "NO_OPEN_TRAP" || req.Fields().Text("trap_id") != "") {
			o.NotPaired = word(reason)
			o.Result = "not paired: " + o.NotPaired
		}
	}
	return reply, nil
}

func recalled(reply rawjson.Object) string {
	switch {
	case string(reply.Get("match")) == "true":
		return "hit, " + word(reply.Text("tier"))
	case string(reply.Get("budget_exhausted")) == "true":
		return "no lesson: the day's budget is spent"
	case string(reply.Get("match")) == "false":
		return "miss"
	}
	return ""
}

// faultyField names the top-level field of a refusal's first detail. The rest of its path is the agent's text.
func faultyField(refusal rawjson.Object) string {
	details, _ := rawjson.ParseArray(refusal.Get("details"))
	for _, detail := range details {
		fields, _ := rawjson.ParseObject(detail)
		for _, name := range []string{"domain", "tool", "task_description", "arguments", "trap_id"} {
			if strings.HasPrefix(fields.Text("path"), name) {
				return "in " + name
			}
		}
	}
	return ""
}

func word(text string) string {
	if text == "" || len(text) > 32 || strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz_") != "" {
		return "other"
	}
	return strings.Clone(text)
}
