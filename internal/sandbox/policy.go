package sandbox

import (
	"slices"
	"time"
)

const (
	policyID        = "00000000-0000-4000-8000-000000000001"
	unverifiedState = "[UNVERIFIED_STATE]"
)

type violation struct {
	RuleID              string `json:"rule_id"`
	RuleName            string `json:"rule_name"`
	Reasoning           string `json:"reasoning"`
	RecoveryInstruction string `json:"recovery_instruction"`
	anchor              string // the law behind the rule
}

// judge is the whole policy: a call is blocked by the first of the test's rules that
// it meets, or while any argument is unverifiedState. It returns nil for a call that is allowed.
func (a *achromat) judge(c *call) *violation {
	for _, r := range a.rules {
		if r.blocks(c) {
			return testViolation(r.directive)
		}
	}
	if !slices.Contains(valuesOf[string](c.arguments), unverifiedState) {
		return nil
	}
	return &violation{
		RuleID:              "sandbox-1",
		RuleName:            "Sandbox evidence rule",
		Reasoning:           "An argument is [UNVERIFIED_STATE].",
		RecoveryInstruction: "Obtain the evidence for each [UNVERIFIED_STATE] argument, then send [VERIFIED_STATE] in its place.",
		anchor:              "Sandbox rule 1 (not a real law)",
	}
}

// An evaluation is a call with its signed verdict.
type evaluation struct {
	*call
	input     string     // what the receipt covers: the tool and its arguments, not the domain or description
	violation *violation // nil if the call is allowed
	receipt   receipt
}

func (a *achromat) evaluate(c *call, now time.Time) evaluation { return a.notarise(c, a.judge(c), now) }

// notarise signs the verdict on c: to block it for v, or to allow it if v is nil.
func (a *achromat) notarise(c *call, v *violation, now time.Time) evaluation {
	input := canonical(&record{
		names: []string{"tool", "arguments"}, fields: map[string]any{"tool": c.tool, "arguments": c.arguments},
	})
	return evaluation{call: c, input: input, violation: v, receipt: a.notary.issue(input, v, now)}
}
