package achromat

// Domains returns the policy domains that Achromat is known to have. It may add others, so nothing is refused by this list.
func Domains() []string {
	return []string{"fintech", "industrial_iot", "robotics", "devsecops", "contractual_eligibility", "compliance_provenance"}
}
