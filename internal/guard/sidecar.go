package guard

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/guard/mask"
	"sidesign/internal/text/rawjson"
)

// A Judge is a sidecar, which has a masked call judged for a guard that has no key.
type Judge interface {
	Judge(context.Context, mask.Masked) Decision
}

// Unanswered returns the decision on a call about which the sidecar is silent. It is no outage that a rule
// could run through, since the sidecar's rules may block the call. A person may still override it.
func Unanswered(why string) Decision {
	d := blocked("SIDESIGN_SIDECAR_UNREACHABLE", why+" Tell the user.")
	d.isOverridable = true
	return d
}

// Refused returns the decision on a call that the sidecar has answered with something else than a decision.
func Refused(why string) Decision { return blocked("SIDESIGN_SIDECAR_REFUSED", why+" Tell the user.") }

// ReadDecision reads a reply of the check route, if it is one whole decision that agrees with its status.
func ReadDecision(status int, body []byte) (d Decision, ok bool) {
	if json.Unmarshal(body, &d) != nil || d.Message == "" || rawjson.FieldOf(body, "decision").InDoubt {
		return Decision{}, false
	}
	if !slices.Contains([]Answer{Allow, Block, Unavailable}, d.Answer) || status != d.Answer.status() {
		return Decision{}, false
	}
	d.isOverridable = d.Answer == Unavailable || d.Code == codeUncheckable || d.Code == codePolicy && d.Repeated
	d.why = strings.TrimPrefix(d.Message, blockedLead)
	if d.Code == codePolicy {
		d.why = forbidden(d.Directive).why
	}
	return d, true
}

// Why returns the cause of a decision, for a person.
func (d Decision) Why() string { return d.why }

// verdictOn has a call judged, by the sidecar if there is one.
func (g *Guard) verdictOn(ctx context.Context, check *chain.Request, call mask.Masked) Decision {
	if g.sidecar == nil {
		return g.calibrate(ctx, check, call)
	}
	d := g.sidecar.Judge(ctx, call)
	d.Prompt = "" // The guard's own rule says whether a person is asked.
	return d
}
