package sandbox

import (
	"net/http"
	"strings"
)

func resolveAlias(domain string) string {
	if domain == "robotics" {
		return "industrial_iot"
	}
	return domain
}

// domainBundle names a domain's set of policies, or is empty for no such domain.
func domainBundle(domain string) string {
	switch domain {
	case "fintech":
		return "ramen__fintech_banking_invariance"
	case "industrial_iot":
		return "ramen__industrial_iot_actuation_invariance"
	case "devsecops":
		return "ramen__shield_core_it"
	case "contractual_eligibility", "compliance_provenance":
		return "ramen__" + domain + "_invariance"
	}
	return ""
}

// bundle names the policies that Achromat would judge a task by. The tools that
// it knows have narrower sets than their domains.
func (t task) bundle() string {
	switch t.domain + " " + t.tool {
	case "fintech dispatch_wire":
		return "policies:fintech_wire"
	case "fintech issue_credit_adverse_action":
		return "policies:fintech_credit_adverse_action"
	case "fintech commit_corporate_spend", "fintech approve_expenditure", "fintech release_payment":
		return "policies:fintech_financial_authorization"
	case "industrial_iot dispatch_manipulation":
		return "policies:robotics_manipulation"
	case "contractual_eligibility approve_eligibility_claim", "contractual_eligibility confirm_eligibility",
		"contractual_eligibility bind_contract_terms", "compliance_provenance submit_regulated_record",
		"compliance_provenance submit_filing", "compliance_provenance release_report":
		return "policies:" + t.domain
	}
	return domainBundle(t.domain)
}

const knownDomains = "must be fintech, industrial_iot (or robotics), devsecops, contractual_eligibility or compliance_provenance"

func unknownDomain() reply {
	return refuse(http.StatusBadRequest, "DOMAIN_UNKNOWN", "no such domain", detail{"domain", knownDomains})
}

// publicTools are those that have public lessons on the real service.
var publicTools = map[string]string{
	"fintech":        "dispatch_wire issue_credit_adverse_action commit_corporate_spend approve_expenditure release_payment",
	"industrial_iot": "dispatch_manipulation mutate_safety_parameter adjust_plc_setpoint",
	"devsecops": "execute_command run_sql_statement http_request run_pipeline_job read_file monitor_logs modify_iam_policy " +
		"process_retrieved_content",
	"contractual_eligibility": "approve_eligibility_claim confirm_eligibility bind_contract_terms",
	"compliance_provenance":   "submit_regulated_record submit_filing release_report",
}

// domainPage returns the page that a request for /DOMAIN.md asks for, or "".
func domainPage(r *request) string {
	domain, isPage := strings.CutSuffix(strings.TrimPrefix(r.route(), "GET /"), ".md")
	if !isPage || publicTools[domain] == "" {
		return ""
	}
	return "# The domain " + domain + ", as the sidesign sandbox plays it\n\n" +
		"Calibrate takes any tool name. On the real service, these have public lessons:\n\n- " +
		strings.ReplaceAll(publicTools[domain], " ", "\n- ") + "\n\n" +
		"`[VERIFIED_STATE]` claims that a check was done and is on record. Without that evidence send `[UNVERIFIED_STATE]`,\n" +
		"and do not run the tool. Never change an amount, a date or an approver to get a call through.\n"
}
