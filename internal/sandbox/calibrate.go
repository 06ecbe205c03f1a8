package sandbox

import "net/http"

type calibrateReply struct {
	Success           bool        `json:"success"`
	Domain            string      `json:"domain"`
	BundleID          string      `json:"bundle_id"`
	Allowed           bool        `json:"allowed"`
	Verdict           string      `json:"verdict"`
	PolicyIDs         []string    `json:"policy_ids"`
	StatutoryAnchors  []string    `json:"statutory_anchors"`
	Violations        []violation `json:"violations"`
	Receipt           receipt     `json:"receipt"`
	ReceiptID         string      `json:"receipt_id"`
	ReceiptVerified   bool        `json:"receipt_verified"`
	ReceiptReason     *string     `json:"receipt_reason"` // why it is not verified, so always null
	EvaluatedInput    string      `json:"evaluated_input"`
	SteeringDirective *string     `json:"steering_directive"`
	Trap              trapReply   `json:"trap,omitzero"`
	Pairing           pairing     `json:"pairing,omitzero"`
}

func (a *achromat) calibrate(r *request, caller *agent) reply {
	// The key's quota goes first: a bad body or a full service still costs it one.
	if !caller.calibrations.spend(a.limits.calibrations, r.now) {
		return refuse(http.StatusTooManyRequests, "RATE_LIMITED", "this key has had its calibrations for the hour").
			with("Retry-After", a.limits.calibrations.retryAfter(r.now))
	}
	c, refusal := parseCall(r.body, true)
	if c == nil {
		return refusal
	}
	if !a.calibrations.spend(a.limits.capacity, r.now) {
		return refuse(http.StatusServiceUnavailable, "UPSTREAM_CAPACITY", "all keys together have had their calibrations for the hour").
			with("Retry-After", a.limits.capacity.retryAfter(r.now))
	}

	e := a.evaluate(c, r.now)
	result := calibrateReply{
		Success:          true,
		Domain:           c.domain,
		BundleID:         c.bundle(),
		PolicyIDs:        []string{policyID},
		StatutoryAnchors: e.receipt.StatutoryAnchors,
		Violations:       []violation{},
		Receipt:          e.receipt,
		ReceiptID:        e.receipt.ID,
		ReceiptVerified:  true,
		EvaluatedInput:   e.input,
	}
	if v := e.violation; v != nil {
		result.Verdict, result.Violations, result.SteeringDirective = "BLOCK", []violation{*v}, &v.RecoveryInstruction
		result.Trap = a.recordBlock(caller, e, r.now)
	} else {
		result.Verdict, result.Allowed = "ALLOW", true
		result.Pairing = a.pair(r, caller, e)
	}
	return ok(result)
}
