// Package screen keeps credentials and personal data from reaching Achromat.
//
// The [Step] reads all the text in a request (read.go), asks what is in each piece
// (finder.go), and then refuses the request, warns of it or blanks its values.
//
// [Credentials] finds what Achromat refuses. [URLPasswords] and [PersonalData]
// find what it accepts and stores, but will not serve in a lesson. The sandbox shares
// these three. Each takes one piece of decoded text, and goes by shape alone. They are
// written by hand because they run on every call: each is linear in the text, and
// allocates nothing unless it finds something.
package screen

import (
	"strings"
	"unicode"
)

// A Kind says what was found, in a form fit for a message or a metric's label.
type Kind string

// The kinds that Credentials finds.
const (
	PrivateKey    Kind = "private-key"
	PGPPrivateKey Kind = "pgp-private-key"
	AWSKeyID      Kind = "aws-key-id"
	GitHubToken   Kind = "github-token"
	SlackToken    Kind = "slack-token"
	GoogleAPIKey  Kind = "google-api-key"
	APISecretKey  Kind = "api-secret-key" // sk-…
	StripeLiveKey Kind = "stripe-live-key"
	JWT           Kind = "jwt"
	BearerToken   Kind = "bearer-token"
)

// URLPassword is the kind that URLPasswords finds.
const URLPassword Kind = "url-password"

// The kinds that PersonalData finds.
const (
	EmailAddress        Kind = "email-address"
	IBAN                Kind = "iban"
	CardNumber          Kind = "card-number"
	USSocialSecurity    Kind = "us-social-security-number"
	UKNationalInsurance Kind = "uk-national-insurance-number"
	PhoneNumber         Kind = "phone-number"
)

// The kinds that only the Step finds, since Achromat does not know them.
const (
	ClientToken  Kind = "sidesign-token"
	AIgentKey    Kind = "aigent-key"
	GitLabToken  Kind = "gitlab-token"
	AWSSecretKey Kind = "aws-secret-key"
	BasicLogin   Kind = "basic-login"
)

func (k Kind) isPersonal() bool {
	return k == EmailAddress || k == IBAN || k == CardNumber || k == USSocialSecurity || k == UKNationalInsurance || k == PhoneNumber
}

// A Finding says that text[Start:End] is of some kind. It holds none of that
// text, so it is safe to log.
type Finding struct {
	Kind       Kind
	Start, End int
}

func collect(each func(string, func(Finding)), text string) (found []Finding) {
	each(text, func(f Finding) { found = append(found, f) })
	return found
}

// at returns text[i], or 0 outside the text.
func at(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

// skip returns the position of the first byte from i on that is not in the class.
func skip(text string, i int, class func(byte) bool) int {
	for i < len(text) && class(text[i]) {
		i++
	}
	return i
}

// skipBack returns the start of the bytes of the class that end just before i.
func skipBack(text string, i int, class func(byte) bool) int {
	for i > 0 && class(text[i-1]) {
		i--
	}
	return i
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isUpper(c &^ ('a' - 'A')) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }

func isOneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

// IsSpace reports whether Achromat takes r for white space. It is written in
// JavaScript, where U+FEFF is white space and U+0085 is not.
func IsSpace(r rune) bool { return r == '\uFEFF' || unicode.IsSpace(r) && r != '\u0085' }
