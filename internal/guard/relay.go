package guard

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"sidesign/internal/chain"
	"sidesign/internal/guard/mask"
	"sidesign/internal/guard/rules"
	"sidesign/internal/text/rawjson"
)

// passOn has the signer decide a check, and keeps the caller's private values from it.
func (g *Guard) passOn(ctx context.Context, req *chain.Request, check Check) (*chain.Reply, error) {
	var found finding
	found.call = mask.Labels(g.screen, check.ownCall())
	check, copies, err := g.withhold(check)
	if err != nil {
		found.Decision = uncheckable(err)
	} else if reply, err := g.signer.Handle(ctx, forSigner(req, check)); err != nil {
		refusal := chain.ErrorFrom(err, req.Method)
		found.Decision = failed(refusal.Status, refusal.Code, refusal.Message, refusal.RetryAfter, false)
	} else if reply.StatusCode == http.StatusBadRequest && reply.Source() == chain.FromProxy {
		return reply, nil // The check is at fault, as one without a domain is if the signer has no rules.
	} else {
		_ = reply.Body.Close()
		found.Decision, found.isSent = ReadDecision(reply.StatusCode, reply.Content)
		if found.isSent = found.isSent && reply.Source() == chain.FromProxy; !found.isSent {
			fields, _ := rawjson.ParseObject(reply.Content)
			found.Decision = failed(reply.StatusCode, reply.Code, fields.Text("error"), reply.RetryAfter(), false)
		}
	}
	for _, pointer := range copies {
		if found.Masked != nil && !slices.Contains(found.Masked, pointer) {
			found.Masked = append(found.Masked, pointer)
		}
	}
	if !found.isSent { // The signer has counted its own decision.
		g.decisions.count(req.Principal.Name, found.Decision)
	}
	g.note(req, found, found.Decision)
	return found.replyInFull(), nil
}

// withhold returns a check without its private values, and the pointers to the copies of their secrets, which are masked too.
func (g *Guard) withhold(check Check) (_ Check, copies []string, _ error) {
	if check.Oversized {
		check.Arguments = nil
	}
	if check.Oversized || len(check.Private) == 0 {
		return check, nil, nil
	}
	g.fitting <- struct{}{}
	defer func() { <-g.fitting }()
	withheld, err := mask.Withhold(g.screen, check.ownCall())
	if err != nil {
		return check, nil, err
	}
	check.Task, check.Arguments = withheld.Task, withheld.Arguments
	if check.Responses != nil {
		arguments := rawjson.Object(withheld.Arguments)
		check.Arguments, check.Responses = arguments.Without(rules.ResponsesField).JSON(), arguments.Get(rules.ResponsesField)
	}
	return check, withheld.Pointers, nil
}

func forSigner(from *chain.Request, check Check) *chain.Request {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // That could take a check past its limit.
	_ = encoder.Encode(check)    // It has been read from JSON.
	req := from.Service.NewRequest(from.Principal, http.MethodPost, from.URL)
	req.Header = http.Header{"Content-Type": {"application/json"}, "Traceparent": from.Header.Values("Traceparent")}
	req.Body = body.Bytes()
	return req
}
