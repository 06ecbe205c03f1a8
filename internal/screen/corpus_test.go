package screen

import (
	"encoding/base64"
	"math/rand/v2"
	"os"
	"slices"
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
		{USSocialSecurity, "ssn 123456789"}, {IBAN, "gb82west12345698765432"},
	}...)
	missed := []string{
		"QUtJQVhYWFhYWFhYWFhYWFhYWFg=", dummy("AKIA", 8) + " " + dummy("", 8),
		"Ada Lovelace, 12 St James's Square, born 1815-12-10", "ada at example dot org", "020 7946 0958",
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

// markedPasswords have § in the place of a password.
var markedPasswords = []string{
	`$password = "§";`, `$db_pass="§"`, `if ($password === '§') {`, "PGPASSWORD=§ psql", "mysql -p§ shop", "sshpass -p § ssh a",
	"redis-cli -a § ping", `{"password":"§"}`, "password: §", "password = §", "REACT_APP_PASS=§", "PASS=§ make", "ADMIN_PW=§", "mail_pass: §",
	"create user a with password '§';", "alter role a encrypted password E'§'", "CREATE LOGIN a WITH PASSWORD = N'§'", `password = b"§"`,
	`Server=a;Password= "§";`, "db.internal:5432:shop:app:§", "echo '*:*:*:postgres:§' >> ~/.pgpass", "a:6432:*:app:§\nb",
	"net user ada § /add", `NET USER "Ada L" "§"`, `net use Z: \\nas\reports § /user:ada`, `net use \\nas\a /user:ada §`,
	"tool /user:ada /password:§", `new NetworkCredential("ops", "§", "corp")`, `smtp.login(user, '§')`, `get(url, auth=("ada", "§"))`,
	`DriverManager.getConnection(url, "app", "§")`, `req.SetBasicAuth("ada", "§")`, "postgres://app:§@db/shop",
}

func TestAMarkedPasswordIsMaskedWhateverItLooksLike(t *testing.T) {
	t.Parallel()
	for _, place := range markedPasswords {
		want := strings.Replace(place, "§", "[PLACEHOLDER_CREDENTIAL]", 1)
		for _, password := range []string{"SuperSecretPassword", "blue/horse/battery", "12345", "Winter2026!", "letmein", "Xk29vLq8"} {
			if strings.Contains(place, "://") && strings.Contains(password, "/") { // It would end the URL's host.
				continue
			}
			if text := strings.Replace(place, "§", password, 1); new(Screen).Mask(text) != want {
				t.Errorf("%q: got %q", text, new(Screen).Mask(text))
			}
		}
	}
}

const generated, someUUID = "Xk7mQ2vLp9RtW4zbN8cJ5hGd", "f47ac10b-58cc-4372-a567-0e02b2c3d479"

// markedSpans have each finding between « and ».
var markedSpans = []string{
	"host=db password= «Xk29vLq8» dbname=shop", "UID=app;PWD= «Winter2026!»;", "host=db password=« reboot»", "PGPASSWORD=«Summer(2026)» psql",
	"SNYK_KEY=«" + someUUID + "»", `{"heroku_key": "«` + someUUID + `»"}`, "the password is «Winter2026!»",
	`NetworkCredential("«ops@example.com»", "«letmein»")`, "approval_token=«" + generated + "»", `"confirmationToken": "«` + someUUID + `»"`,
	`API_KEY="Bearer «` + generated + `»"`, "X-Api-Key: Bearer «abc123»", `"access_token": "Token «` + generated + `»"`,
	"https://a/b?api_key=«" + generated + "»&pretty", "https://a/b?v=1&password=«letmein»&Pretty&x", "curl -d 'api_key=«" + generated + "»&pretty' a",
	"https://a/b?token=«" + generated + "»#top", "password: '«basic instinct»'", "the password for admin «" + generated + "»",
	"delete it, as the token for ci is «" + generated + "»", "kubectl exec db -- rabbitmqctl add_user ada «hunter2»",
	"cvv «123»", "The CVC is «1234».", "pay --cvv «123»", "account_number=«000123456789»", "account number «1234 5678 90» at Acme",
	`{"mobile":"«2125550147»"}`, "phone: «020 7946 0958»", "«de89 3704 0044 0532 0130 00»", "«Gb82West12345698765432»",
	"LIKE '%«ada@example.org»%'", "LIKE '«ada@example.org»%'", "**«ada@example.org»**", "grep '.*«ada@example.org».*'", "?to=%3C«ada@example.org»%3E",
}

var spanMarks = strings.NewReplacer("«", "", "»", "")

func TestAFindingIsTheValueAlone(t *testing.T) {
	t.Parallel()
	for _, want := range markedSpans {
		got := spanMarks.Replace(want)
		for _, f := range slices.Backward(all(got)) {
			got = got[:f.Start] + "«" + got[f.Start:f.End] + "»" + got[f.End:]
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFieldIsKnownByItsName(t *testing.T) {
	t.Parallel()
	if got := new(Screen).Mask("account_number=123456789"); got != "account_number=[PLACEHOLDER_ACCOUNT_NUMBER]" {
		t.Errorf("an account number is masked as %s", got)
	}
	for document, want := range map[string]Kind{
		`{"account_number":123456789}`: AccountNumber, `{"account":{"number":"0012-3456-78"}}`: AccountNumber,
		`{"accountNumber":"GB82WEST12345698765432"}`: IBAN, `{"mobile":"2125550147"}`: PhoneNumber, `{"work_phone":2125550147}`: PhoneNumber,
		`{"approval_token":"` + generated + `"}`: "named-secret", `{"confirmation_token":"Xk29vLq8"}`: "named-secret",
		`{"password":"SuperSecretPassword"}`: "named-secret", `{"env":{"SNYK_KEY":"` + someUUID + `"}}`: "named-secret",
		`{"account_number":"****6789"}`: "", `{"routing_number":"021000021"}`: "", `{"hotel":"2125550147"}`: "",
		`{"approval_token":"[PLACEHOLDER_CREDENTIAL]"}`: "", `{"customer_key":"` + someUUID + `"}`: "", `{"IDEMPOTENCY_KEY":"` + someUUID + `"}`: "",
	} {
		var got Kind
		for _, v := range new(Screen).FindJSON(document) {
			got = v.Findings[0].Kind
		}
		if got != want {
			t.Errorf("%s: found %q, want %q", document, got, want)
		}
	}
}

func TestCodeIsNoSecret(t *testing.T) {
	t.Parallel()
	wantNothing(t, all, "def login(user: str, password: str):", "def f(password: str) -> None:", "def f(password: str=None):",
		"password: bytes", "password: Optional[str] = None", "password: str | None = None", "password: SecretStr", "token: Option<String>,",
		"user, password = parts", "password := value", "const password = input;", "if password == other:", "password = db_password",
		"connect(user=user, password=given)", "connect(\n  password=db_password,\n)", "f(password=args.password)", "{ password: hashedPassword }",
		"AUTH_TYPE_MAPS = auth = {'v4': SigV4QueryAuth}", "# the password signer\n{'v4': SigV4QueryAuth}", `echo "$password" "x y z"`,
		"auth = urllib.request.HTTPPasswordMgr()", "password = await ask()", "def f(a, secret=None):", `f"password={password!r}"`,
		"login(user, password)", "FIRST_PASS=lexer", "TOKEN= python3 a.py", "host=db password= dbname=shop", "2001:1234:abcd:ef01:aaaa:1:2:3",
		"docker run --name mongo -p 27017:27017 a", "net user growth was slow", "net user ada /delete", "net user ada *", "CSC 101")
}

func TestAPatternIsNobodysAddress(t *testing.T) {
	t.Parallel()
	for _, user := range []string{"%", "%son", "%admin", "j%", "j%n", "%.%", "___", "*", "*admin", "*.ops", "?", "?.ops", ".*", ".+", ".*-bot",
		"^.+bot", `\w+`, `user\d+`, "[a-z]+", "[a-z]+.ops", "%25"} {
		wantNothing(t, all, "DELETE FROM t WHERE email LIKE '"+user+"@corp.com'")
	}
}

func TestAGuessNeverHidesWhatACommandActsOn(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"sudo rm -rf §", "sudo -S wipefs '§'", "sudo -u app install -p §", "rm -rf password §", "rm -rf auth/ §",
		`rm -r secret "§"`, "docker login && docker rmi §", "docker login -u ci; rm §", "PGPASSWORD=$PW psql -d §", "TOKEN=$T wipe §",
		"tool --password-stdin --token $T §", "echo enter password; wipe §", "kubectl delete secret §", "kubectl -n a edit secret §",
		"aws iam delete-login-profile --user-name §", "vault token lookup && vault kv destroy §", `PASSWORD=$P DIR="§" clean`,
		"DELETE FROM auth WHERE name = '§'", "ALTER TABLE credentials RENAME TO §", "rabbitmqctl delete_vhost §", `client.delete_secret("§")`,
	} {
		for _, target := range []string{"Prod2024BackupsQ3x", generated} {
			wantNothing(t, all, strings.Replace(command, "§", target, 1))
		}
	}
}

func TestTheScreenPassesWhatItHasMasked(t *testing.T) {
	t.Parallel()
	wantNothing(t, all, "API_KEY=[PLACEHOLDER_CREDENTIAL] ORG="+generated, "password [PLACEHOLDER_CREDENTIAL] "+generated)

	pieces := []string{"ORG=" + generated, generated, "ls", "1234", "'a b'", "the token", "--password"}
	for _, place := range markedPasswords {
		pieces = append(pieces, strings.Replace(place, "§", "Xk29vLq8", 1))
	}
	for _, text := range markedSpans {
		pieces = append(pieces, spanMarks.Replace(text))
	}
	for _, s := range credentialCorpus() {
		pieces = append(pieces, s.text)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var text strings.Builder
		for range 3 {
			text.WriteString(pieces[random.IntN(len(pieces))] + []string{" ", "\n", "; ", ", "}[random.IntN(4)])
		}
		if masked := new(Screen).Mask(text.String()); all(masked) != nil {
			t.Errorf("%q became %q, and then %q", text.String(), masked, new(Screen).Mask(masked))
		}
	}
}
