package guard

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"sidesign/internal/chain"
	"sidesign/internal/guard/rules"
)

const (
	path = "/check"

	// maxCheck leaves room for private values, which are far larger than anything that Achromat takes.
	maxCheck = 1 << 20
)

// Route implements [chain.Endpoint], for /sidesign/check.
func (g *Guard) Route(_ string, u *url.URL) (chain.Route, bool) {
	return chain.Route{Name: "check", Kind: "check", Carries: chain.UnmaskedCall, StaysHere: true, MaxBody: maxCheck}, u.Path == path
}

// Handle implements [chain.Endpoint].
func (g *Guard) Handle(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
	check, err := parseCheck(req)
	if err != nil {
		return nil, chain.BadRequest(err.Error(), "")
	}
	if g.signer != nil {
		return g.passOn(ctx, req, check)
	}
	var all rules.Rules
	if g.rules != nil {
		all = g.rules()
	}
	if all == nil && !check.isOwn() {
		return nil, chain.BadRequest("this sidesign has no rules, so a check needs a domain and a task_description",
			"give both, or set SIDESIGN_RULES_FILE on it (behind a relay, on the signer)")
	}
	deciding, observed := g.casesInTurn(all, req.Principal.Name, check)
	if observed != nil {
		g.decideWitnessed(ctx, req.Principal, observed)
	}
	return g.decide(ctx, req, deciding).replyInFull(), nil
}

// casesInTurn bounds how many commands are parsed at once, as [Guard.fitInTurn] does for masking.
func (g *Guard) casesInTurn(all rules.Rules, client string, check Check) (deciding, observed *Case) {
	g.fitting <- struct{}{}
	defer func() { <-g.fitting }()
	return casesOf(all, client, check)
}

func (a Answer) status() int {
	switch a {
	case Allow:
		return http.StatusOK
	case Block:
		return http.StatusForbidden
	default:
		return http.StatusServiceUnavailable
	}
}

func (d Decision) replyInFull() *chain.Reply {
	body, _ := json.Marshal(d) // A lesson has been parsed, and all else always marshals.
	return d.reply(append(body, '\n'))
}

// reply returns a reply with the decision's status.
func (d Decision) reply(body []byte) *chain.Reply {
	reply := chain.OwnReply(chain.FromProxy, body)
	reply.StatusCode = d.Answer.status()
	if d.RetryAfter > 0 {
		reply.Header.Set("Retry-After", strconv.Itoa(d.RetryAfter))
	}
	return reply
}
