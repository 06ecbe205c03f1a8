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
	Receipt           *receipt    `json:"receipt"`
	ReceiptID         *string     `json:"receipt_id"`
	ReceiptVerified   bool        `json:"receipt_verified"`
	ReceiptReason     *string     `json:"receipt_reason"` // why it is not verified
	EvaluatedInput    string      `json:"evaluated_input"`
	SteeringDirective *string     `json:"steering_directive"`
	Trap              trapReply   `json:"trap,omitzero"`
	Pairing           pairing     `json:"pairing,omitzero"`
}

// calibrate judges a call. Under a staged fault it opens no trap and makes no lesson.
func (a *achromat) calibrate(r *request, caller *agent, staged string) reply {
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
		return refuse(http.StatusServiceUnavailable, "UPSTREAM_CAPACITY",
			"all keys together have had their calibrations for the hour").
			with("Retry-After", a.limits.capacity.retryAfter(r.now))
	}

	switch staged {
	case faultReceiptInvalid: // A signed BLOCK that something on the way has turned into an ALLOW.
		result := verdictOn(a.notarise(c, stagedViolation(), r.now))
		result.Verdict, result.Allowed, result.Violations, result.SteeringDirective = "ALLOW", true, []violation{}, nil
		return ok(result)
	case faultReceiptAbsent:
		result := verdictOn(a.evaluate(c, r.now)).unrecorded("RECEIPT_UNVERIFIED")
		result.Receipt, result.ReceiptID, result.ReceiptVerified, result.ReceiptReason = nil, nil, false, new(stagedMessage)
		return ok(result)
	case faultPolicyErrored:
		return ok(verdictOn(a.notarise(c, stagedViolation(), r.now)).unrecorded("POLICY_ERRORED"))
	}
	e := a.evaluate(c, r.now)
	result := verdictOn(e)
	if result.Allowed {
		result.Pairing = a.pair(r, caller, e)
	} else {
		result.Trap = a.recordBlock(caller, e, r.now)
	}
	return ok(result)
}

// verdictOn returns the reply to an evaluation, less its trap or pairing.
func verdictOn(e evaluation) calibrateReply {
	result := calibrateReply{
		Success:          true,
		Domain:           e.domain,
		BundleID:         e.bundle(),
		Allowed:          true,
		Verdict:          "ALLOW",
		PolicyIDs:        []string{policyID},
		StatutoryAnchors: e.receipt.StatutoryAnchors,
		Violations:       []violation{},
		Receipt:          &e.receipt,
		ReceiptID:        &e.receipt.ID,
		ReceiptVerified:  true,
		EvaluatedInput:   e.input,
	}
	if v := e.violation; v != nil {
		result.Verdict, result.Allowed = "BLOCK", false
		result.Violations, result.SteeringDirective = []violation{*v}, &v.RecoveryInstruction
	}
	return result
}

// unrecorded says why the verdict has opened no trap, or closed none.
func (c calibrateReply) unrecorded(reason string) calibrateReply {
	if c.Allowed {
		c.Pairing = pairing{Reason: reason}
	} else {
		c.Trap = trapReply{Reason: reason}
	}
	return c
}

func stagedViolation() *violation {
	return &violation{
		RuleID:              "sandbox-3",
		RuleName:            "Staged fault",
		Reasoning:           "The test has staged this block.",
		RecoveryInstruction: "The policy could not be evaluated. Calibrate again later.",
		anchor:              "Sandbox rule 3 (not a real law)",
	}
}
