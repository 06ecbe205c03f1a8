package screen

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"
)

// The corpus is model-labelled.

type sample struct {
	kind Kind
	text string
}

// passwordURL builds its URL at run time, so that no scanner trips on this file.
func passwordURL(start, password string) string {
	return start + ":" + password + "@db.example.com/main"
}

func basic(login string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(login))
}

func credentialCorpus() []sample {
	return []sample{
		{"private-key", armour("OPENSSH PRIVATE KEY")}, {"private-key", "key: |\n  " + armour("RSA PRIVATE KEY") + "\n  MIIE"},
		{"pgp-private-key", armour("PGP PRIVATE KEY BLOCK")},
		{"aws-key-id", dummy("AKIA", 16)}, {"aws-key-id", "export AWS_ACCESS_KEY_ID=" + dummy("ASIA", 16)},
		{"github-token", dummy("ghp_", 36)}, {"github-token", "git clone https://" + dummy("github_pat_", 82) + "@github.com/a/b"},
		{"slack-token", dummy("xoxb-1234-", 24)}, {"google-api-key", "https://maps.example/js?key=" + dummy("AIza", 35) + "&v=3"},
		{"api-secret-key", dummy("sk-proj-", 48)}, {"stripe-live-key", "curl -u " + dummy("sk_live_", 24) + ":"},
		{"jwt", "session=" + dummyJWT(33, 60, 43) + "; Path=/"}, {"bearer-token", "curl -H 'Authorization: " + dummy("Bearer ", 32) + "'"},
		{"url-password", passwordURL("postgres://app", "hunter2")}, {"url-password", passwordURL("redis://", "p%40ss")},
		{"url-password", passwordURL("amqp://guest", "[s3cret]")}, {"url-password", passwordURL("mysql://root", "$ecret")},
		{"aws-secret-key", dummy("aws_secret_access_key = a1", 38)}, {"aws-secret-key", dummy("AWS_SECRET_ACCESS_KEY=a1", 38)}, {"gitlab-token", dummy("glpat-", 20)},
		{"basic-login", basic("ada:hunter2")}, {"basic-login", basic(dummy("", 24) + ":")},
		{"named-secret", "password=hunter2"}, {"aws-key-id", dummy("KEY_AKIA", 16)},
		{ClientToken, dummy("sdsn_", 26)}, {ClientToken, dummy("TOKEN_sdsn_", 26)}, {ClientToken, callersToken}, {AIgentKey, "key=" + heldKey},
	}
}

func TestTheEdgesOfTheScreen(t *testing.T) {
	t.Parallel()
	found := append(credentialCorpus(), []sample{
		{EmailAddress, "Send it to Ada <ada@example.org>."}, {EmailAddress, "mailto:ada@example.org"}, {EmailAddress, "https://example.com?to=ada%40example.org"},
		{IBAN, "Pay DE89 3704 0044 0532 0130 00 today"}, {IBAN, "iban=GB82WEST12345698765432"},
		{CardNumber, "card 4111-1111-1111-1111 exp 12/29"}, {CardNumber, "378282246310005"},
		{USSocialSecurity, "SSN: 123-45-6789"}, {UKNationalInsurance, "NI AB 12 34 56 C"},
		{PhoneNumber, "call (415) 555-0123"}, {PhoneNumber, "tel:+442079460958"},
	}...)
	missed := []string{
		"QUtJQVhYWFhYWFhYWFhYWFhYWFg=", dummy("AKIA", 8) + " " + dummy("", 8),
		"Ada Lovelace, 12 St James's Square, born 1815-12-10", "ada at example dot org", "ssn 123456789", "020 7946 0958", "gb82west12345698765432",
	}
	ordinary := []string{
		"5000000", "1,250,000.00", "-12.50", "021000021", "f47ac10b-58cc-4372-a567-0e02b2c3d479", "d77373d", strings.Repeat("4a7f0", 8),
		"registry.example/app:1.2@sha256:" + strings.Repeat("09ac", 16), "2026-06-20T09:00:00.000Z", "2026-06-20 09:00:00 +0100", "1781946000000",
		"[PLACEHOLDER_CREDENTIAL]", "Bearer [PLACEHOLDER_CREDENTIAL]", "[PLACEHOLDER_PERSONAL_DATA]", "[UNVERIFIED_STATE]", "approval_token", "Bearer ${TOKEN}",
		passwordURL("postgres://app", "[PLACEHOLDER_CREDENTIAL]"), passwordURL("postgres://app", "%5BPLACEHOLDER_CREDENTIAL%5D"),
		passwordURL("postgres://app", "${DB_PASSWORD}"), passwordURL("postgres://app", "$PGPASSWORD"), passwordURL("postgres://app", "<password>"),
		passwordURL("postgres://app", "{{password}}"), passwordURL("postgres://app", "****"), passwordURL("postgres://app", "xxxxx"), passwordURL("postgres://app", "REDACTED"),
		"git@github.com:acme/app.git", "ssh://deploy@build.example.com:22/srv", "logo@2x.png", "left-pad@1.3.0", "actions/checkout@v4", "@acme/ui",
		"https://example.com:8443/a%20b?x=1", `C:\new\bin\task-runner-for-the-nightly-build`, "risk-assessment-for-the-third-quarter", "Pay the bearer 100% of this note",
		"10.0.0.0/8", "2001:db8::1", "00:1A:2B:3C:4D:5E", "arn:aws:iam::123456789012:role/deploy", "CVE-2026-12345", "US0378331005", "DEUTDEFF500",
		"INV-2026-000123", "+37.7749295,-122.4194155", "*/5 * * * *", "sdsn_token", armour("CERTIFICATE"), "Überweisung 支払い 🚀",
		"deploy@acme.iam.gserviceaccount.com", "getty@tty.service", "docker://alpine:3.19@sha256:" + strings.Repeat("09ac", 16),
		`{"registry":"https://example.com","package":"@acme/ui"}`, `["http://localhost:4873","left-pad@1.3.0"]`, "https://example.com?use=npm:left-pad@1.3.0",
		"Basic authentication and Basic Configuration", "AWS_SECRET_ACCESS_KEY=${AWS_SECRET_ACCESS_KEY}",
	}
	falseAlarms := []sample{
		{"api-secret-key", "sk-learn-compatible-estimator"}, {"bearer-token", "bearer instruments/securities"}, {"aws-key-id", dummy("AKIA", 9) + "EXAMPLE"},
		{PhoneNumber, "part 415-555-0123"}, {CardNumber, "order 4000000000000002"},
	}

	r := newRig(t, Strict, "")
	for _, s := range append(falseAlarms, found...) {
		if got := r.post(calibrate, withValue(s.text)).refusal; got == nil || !strings.Contains(got.Message, string(s.kind)) {
			t.Errorf("%q: got %v, want %s", s.text, got, s.kind)
		}
	}
	for _, text := range append(missed, ordinary...) {
		if got := r.post(calibrate, withValue(text)); got.refusal != nil || string(got.Body) != withValue(text) {
			t.Errorf("%q: got %v, want it sent unchanged", text, got.refusal)
		}
	}
}

// TestRates measures the default mode on the calls in the file that TEST_SCREEN_CALLS names,
// which has the arguments of one call on each line. docs/screen.md has the result.
func TestRates(t *testing.T) {
	path := os.Getenv("TEST_SCREEN_CALLS")
	if path == "" {
		t.Skip("TEST_SCREEN_CALLS names no file")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	r, calls, refused := newRig(t, Standard, ""), 0, 0
	for line := range strings.Lines(string(data)) {
		calls++
		if got := r.post(calibrate, withArguments(line)).refusal; got != nil {
			refused++
			t.Logf("line %d: %s", calls, got.Details[0].Message)
		}
	}
	if t.Logf("refused %d of %d", refused, calls); refused > calls/1000 {
		t.Error("that is over 0.1%")
	}
}
