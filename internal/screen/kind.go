package screen

import (
	"strings"

	"sidesign/internal/screen/credential"
)

// A Kind says what was found, in a form fit for a message or a metric's label. Package credential
// and the operator's patterns name more of them.
type Kind string

// The kinds of personal data that are known by their shape.
const (
	EmailAddress        Kind = "email-address"
	IBAN                Kind = "iban"
	CardNumber          Kind = "card-number"
	USSocialSecurity    Kind = "us-social-security-number"
	UKNationalInsurance Kind = "uk-national-insurance-number"
	PhoneNumber         Kind = "phone-number"
)

// The kinds of personal data that are known by their field's name.
const (
	BirthDate        Kind = "birth-date"
	PassportNumber   Kind = "passport-number"
	CardVerification Kind = "card-verification-number"
	AccountNumber    Kind = "account-number"
)

// The kinds of credential that only a [Screen] can tell.
const (
	ClientToken Kind = "sidesign-token"
	AIgentKey   Kind = "aigent-key"
)

// IsPersonal reports whether k is personal data. Every other kind counts as a credential.
func (k Kind) IsPersonal() bool {
	switch k {
	case EmailAddress, IBAN, CardNumber, USSocialSecurity, UKNationalInsurance, PhoneNumber, BirthDate, PassportNumber,
		CardVerification, AccountNumber:
		return true
	}
	return false
}

// Placeholder returns the mask for k, which is also what a refusal asks the agent to send.
func (k Kind) Placeholder() string {
	if k.IsPersonal() {
		return "[PLACEHOLDER_" + strings.ToUpper(strings.ReplaceAll(string(k), "-", "_")) + "]"
	}
	return "[PLACEHOLDER_CREDENTIAL]"
}

// rank orders the kinds of one piece of text: a credential's shape says more than its place.
func (k Kind) rank() int {
	switch {
	case k.IsPersonal():
		return 0
	case k == credential.NamedSecret || k == credential.KubernetesSecret:
		return 1
	}
	return 2
}
