package screen

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var all = new(Screen).Find

// dummy builds a token at run time, so that no scanner trips on this file.
func dummy(prefix string, n int) string { return prefix + strings.Repeat("X", n) }

func armour(label string) string { return "-----BEGIN " + label + "-----" }

func dummyJWT(header, claims, signature int) string {
	return dummy("eyJ", header) + dummy(".eyJ", claims) + dummy(".", signature)
}

// wantFound checks the kind and the position of match, alone and within other text.
func wantFound(t *testing.T, find func(string) []Finding, kind Kind, match string) {
	t.Helper()
	for _, around := range [][2]string{{"", ""}, {"send ", " now"}, {`é="`, `",`}, {"x\n", "\n"}} {
		text := around[0] + match + around[1]
		want := []Finding{{kind, len(around[0]), len(around[0]) + len(match)}}
		if got := find(text); !slices.Equal(got, want) {
			t.Errorf("%q: found %v, want %v", text, got, want)
		}
	}
}

func wantNothing(t *testing.T, find func(string) []Finding, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if got := find(text); got != nil {
			t.Errorf("%q: found %v, want nothing", text, got)
		}
	}
}

func TestPersonalDataIsFound(t *testing.T) {
	t.Parallel()
	for kind, matches := range map[Kind][]string{
		EmailAddress: {"nobody@example.com", "first.last+tag@mail.example.co.uk", "7@a-b.example"},
		IBAN: {"GB82WEST12345698765432", "GB82 WEST 1234 5698 7654 32", "DE89370400440532013000", "NO9386011117947",
			"FR14 2004 1010 0505 0001 3M02 606", "BE68 5390 0754 7034", "NL91ABNA0417164300", "CH9300762011623852957"},
		CardNumber: {"4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005", "4222222222222",
			"2223003122003222", "6011111111111117", "3056 930902 5904", "3530111333300000", "6205 5000 0000 0000 004"},
		USSocialSecurity:    {"123-45-6789"},
		UKNationalInsurance: {"AB123456C", "AB 12 34 56 C"},
		PhoneNumber: {"+14155550123", "+1 415 555 0123", "+1 (415) 555-0123", "+44 20 7946 0958", "+33.1.99.00.12.34", "+376 123 456",
			"415-555-0123", "415.555.0123", "(415) 555-0123", "1-800-555-0199"},
	} {
		for _, match := range matches {
			wantFound(t, PersonalData, kind, match)
		}
	}
}

func TestNearMissesAreNotPersonalData(t *testing.T) {
	t.Parallel()
	wantNothing(t, PersonalData, "@example.com", "root@localhost", "a@b.c", "a@.com",
		"GB83WEST12345698765432", "GB82WEST123456987654321", "4111111111111112", "0.4111111111111111", "4111111111111111.5",
		"000-45-6789", "666-45-6789", "900-45-6789", "123-00-6789", "123-45-0000", "7-123-45-6789",
		"QQ123456C", "GB123456C", "AO123456C", "AB123456E", "+1234567890123456", "415-555-01234", "20-415-555-0123")
}

func TestEveryFindingIsReturnedInOrder(t *testing.T) {
	t.Parallel()
	text := "4111 1111 1111 1111 12/29, a@example.com, " + dummy("AKIA", 16) + " " + dummy("sk-", 20) + " a://b:c1@d e://f:g1@h"
	var kinds []Kind
	for _, f := range all(text) {
		kinds = append(kinds, f.Kind)
	}
	if want := []Kind{CardNumber, EmailAddress, "aws-key-id", "api-secret-key", "url-password", "url-password"}; !slices.Equal(kinds, want) {
		t.Errorf("found %v, want %v", kinds, want)
	}
}

func TestOrdinaryArgumentsRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	wantNothing(t, all, "[PLACEHOLDER_CREDENTIAL]", "Bearer [PLACEHOLDER_CREDENTIAL]", "approval_token", "[VERIFIED_STATE]",
		"risk-assessment-for-the-third-quarter", "Pay the bearer of this note", "left-pad@1.3.0", "actions/checkout@v4.1.1",
		"1.0.0-beta+20130313144700", "192.168.100.200", "+37.7749295", "1,250,000.00", "41111111-1111-4111-8111-111111111111")

	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	digest := func(size int) string {
		b := make([]byte, size)
		_, _ = source.Read(b) // It never fails.
		return hex.EncodeToString(b)
	}
	for range 20_000 {
		id := digest(16)
		uuid := strings.Join([]string{id[:8], id[8:12], id[12:16], id[16:20], id[20:]}, "-")
		when := time.Unix(1e9+random.Int64N(1e9), random.Int64N(1e9)).In(time.FixedZone("", 3600*(random.IntN(25)-12)))
		wantNothing(t, all, uuid, strings.ToUpper(uuid), digest(20), strings.ToUpper(digest(20)), digest(6),
			"registry.example/app:1.2@sha256:"+digest(32),
			fmt.Sprintf("%09d", random.IntN(1e9)), fmt.Sprint(random.Int64N(1e12)), fmt.Sprint(random.Float64()),
			fmt.Sprintf("%+.2f", random.Float64()*1e10), fmt.Sprintf("%+d", random.IntN(1e9)),
			when.Format(time.RFC3339Nano), when.Format(time.RubyDate), when.String(), when.Format("20060102150405"),
			fmt.Sprint(when.Unix(), when.UnixMilli(), when.UnixMicro(), when.UnixNano()))
	}
}

// repeatedUnits make each finder start over and over, and mostly give up late.
func repeatedUnits() []string {
	return []string{"Pay the supplier 1200.50 by wire, ", "a", "1", "1 ", "123 ", "4000 ", "+1", "+1 1 1 1 ", "(", "@", "a@a.", "-", ".",
		"eyJ-", ".eyJ", "sk-", "AIza-", "bearer ", "-----BEGIN ", "a://", "a://b:", "YE00 ", "GB00 WEST 1234 5698 7654 32 ", "AB ",
		"token=", "token=/", "key: ", "pw ", "--token ", `token="`, "re_", "s.s-", "Q~", "-us", "echo a|", "curl -u ", "htpasswd a,", "cookie: a=",
		"<token>", "dob:", "a:1", "kind: Secret\\ndata:\\n a", "identified ", "a_", "key=1;",
		"auth(", "net,", "token=a(", "$pwd=`", `login("`, "net use ", "net user a ", "a:", "a:5432:b:c:", "pwd= ", "$pwd=", "?key=&", "cvv 1", "%a@b.cd", "token a1B2c3D4e5F6 "}
}

func FuzzFindingsLieWithinTheText(f *testing.F) {
	for _, seed := range append(repeatedUnits(), dummyJWT(10, 10, 10), "GB82 WEST 1234 5698 7654 32", "4111 1111 1111 1111", "+1 (415) 555-0123") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, found := range all(text) {
			if found.Kind == "" || found.Start < 0 || found.Start >= found.End || found.End > len(text) {
				t.Errorf("found %v in %d bytes", found, len(text))
			}
		}
	})
}

func TestAMaskCoversTheFindingAlone(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"PGPASSWORD=s3cr3t psql -h db":             "PGPASSWORD=[PLACEHOLDER_CREDENTIAL] psql -h db",
		"mail ada@example.org now":                 "mail [PLACEHOLDER_EMAIL_ADDRESS] now",
		"josé.garcía@example.org, o'b@example.org": "[PLACEHOLDER_EMAIL_ADDRESS], [PLACEHOLDER_EMAIL_ADDRESS]",
		`a\nbob@example.org`:                       `a\n[PLACEHOLDER_EMAIL_ADDRESS]`,
		"/a?to=ada%40example.org&x=1":              "/a?to=[PLACEHOLDER_EMAIL_ADDRESS]&x=1",
		`{\"password\": \"s3cr3t\", \"a\": 1}`:     `{\"password\": \"[PLACEHOLDER_CREDENTIAL]\", \"a\": 1}`,
		"?dob=1990-01-31&cvv=123&passport_no=X1234567": "?dob=[PLACEHOLDER_BIRTH_DATE]&cvv=[PLACEHOLDER_CARD_VERIFICATION_NUMBER]" +
			"&passport_no=[PLACEHOLDER_PASSPORT_NUMBER]",
	} {
		if got := new(Screen).Mask(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
		wantNothing(t, all, want)
	}
}

func TestARemoteLoginIsNoEmailAddress(t *testing.T) {
	t.Parallel()
	wantNothing(t, all, "ssh ubuntu@web1.example.com", "ssh -i key.pem -p 2222 ubuntu@web1.example.com uptime",
		"scp a.txt ubuntu@web1.example.com:/srv", "rsync -a ./ deploy@web1.example.com:app/", "scp ci@web1.example.com:a.txt .")
	for _, text := range []string{"ssh web1 mail ada@example.org", "ssh web1; mail ada@example.org", "Ask ada@example.org for ssh"} {
		if got := all(text); len(got) != 1 || got[0].Kind != EmailAddress {
			t.Errorf("%q: found %v", text, got)
		}
	}
}

func TestADocumentIsJudgedByItsNames(t *testing.T) {
	t.Parallel()
	const c = "[PLACEHOLDER_CREDENTIAL]"
	for _, test := range [][3]string{
		{`{"user": "app", "password": "open sesame"}`, `{"user": "app", "password": "` + c + `"}`, "/password"},
		{`{"a/b": {"dbPassword": 123456}}`, `{"a/b": {"dbPassword": "` + c + `"}}`, "/a~1b/dbPassword"},
		{`[{"name":"API_KEY","value":"abc"}]`, `[{"name":"API_KEY","value":"` + c + `"}]`, "/0/value"},
		{`{"password":{"value":"abc"}}`, `{"password":{"value":"` + c + `"}}`, "/password/value"},
		{`{"X-Api-Key":["abc"]}`, `{"X-Api-Key":["` + c + `"]}`, "/X-Api-Key/0"},
		{`["login","--password","a b c","x"]`, `["login","--password","` + c + `","x"]`, "/2"},
		{`{"command":"mysql","args":["-pabc","db"]}`, `{"command":"mysql","args":["-p` + c + `","db"]}`, "/args/0"},
		{`{"data":{"dsn":"YWJj"},"kind":"Secret"}`, `{"data":{"dsn":"` + c + `"},"kind":"Secret"}`, "/data/dsn"},
		{`{"date_of_birth":"31 Jan 1990"}`, `{"date_of_birth":"[PLACEHOLDER_BIRTH_DATE]"}`, "/date_of_birth"},
		{`{"dob":{"year":1990}}`, `{"dob":{"year":"[PLACEHOLDER_BIRTH_DATE]"}}`, "/dob/year"},
		{`{"passport":{"number":"X1234567"}}`, `{"passport":{"number":"[PLACEHOLDER_PASSPORT_NUMBER]"}}`, "/passport/number"},
		{`{"secrets":{"db":"Xk7mQ2vLp9RtW4zb"}}`, `{"secrets":{"db":"` + c + `"}}`, "/secrets/db"},
		{`["X-Api-Key","Xk7mQ2vL"]`, `["X-Api-Key","` + c + `"]`, "/1"},
		{`{"path":"/data/password","value":"abc"}`, `{"path":"/data/password","value":"` + c + `"}`, "/value"},
		{`{"passportNumber":"X1234567"}`, `{"passportNumber":"[PLACEHOLDER_PASSPORT_NUMBER]"}`, "/passportNumber"},
		{`{"card":{"cvc":123}}`, `{"card":{"cvc":"[PLACEHOLDER_CARD_VERIFICATION_NUMBER]"}}`, "/card/cvc"},
		{`{"a":{"ada@example.org":1}}`, `{"a":{"[PLACEHOLDER_EMAIL_ADDRESS]":1}}`, "/a"},
	} {
		values := new(Screen).FindJSON(test[0])
		if got := MaskJSON(test[0], values); got != test[1] || values[0].Pointer() != test[2] {
			t.Errorf("%s: got %s, from %+v", test[0], got, values)
		}
		if again := new(Screen).FindJSON(test[1]); again != nil {
			t.Errorf("%s: found %+v", test[1], again)
		}
	}
	const ordinary = `{"max_tokens":4096,"next_page_token":"CiAKGjBpNDd2Nmp2Zml2","credential_ref":"vault/db-1","approval_token":"apr_8f3k2j9x",
		"confirmation_token":"c0nf1rm3d99","authorization_method":"dual_control","record_type_token_required":true,"token":"USDC",
		"tokens_submitted_unmodified":true,"idempotency_key":"9f8e7d6c5b4a39281706f5e4","kind":"ConfigMap","data":{"a":"YWJj"},
		"session_id":"f47ac10b-58cc-4372-a567-0e02b2c3d479","fields":["password","email"],"password":null,"secret":"db-credentials"}`
	if found := new(Screen).FindJSON(ordinary); found != nil {
		t.Errorf("found %+v", found)
	}
}
