package sandbox

import "net/http"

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
