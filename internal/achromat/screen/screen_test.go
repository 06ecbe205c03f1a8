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

func all(text string) []Finding {
	return slices.Concat(Credentials(text), URLPasswords(text), PersonalData(text))
}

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

func TestTokensAreFoundFromTheirShortestLength(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind     Kind
		prefixes string
		length   int
		exact    bool
	}{
		{AWSKeyID, "AKIA,ASIA", 16, true},
		{GoogleAPIKey, "AIza", 35, true},
		{GitHubToken, "ghp_,gho_,ghu_,ghs_,ghr_,github_pat_", 20, false},
		{SlackToken, "xoxa-,xoxb-,xoxp-,xoxr-,xoxs-", 10, false},
		{APISecretKey, "sk-", 20, false},
		{StripeLiveKey, "sk_live_,rk_live_", 16, false},
		{BearerToken, "Bearer ,bearer\t \n,BEARER\u00a0", 20, false},
	} {
		for prefix := range strings.SplitSeq(c.prefixes, ",") {
			wantFound(t, Credentials, c.kind, dummy(prefix, c.length))
			wantNothing(t, Credentials, dummy(prefix, c.length-1), dummy("a"+prefix, c.length), dummy("_"+prefix, c.length))
			if longer := dummy(prefix, c.length+1); c.exact {
				wantNothing(t, Credentials, longer)
			} else {
				wantFound(t, Credentials, c.kind, longer)
			}
		}
	}
	wantNothing(t, Credentials, dummy("sk_test_", 24), dummy("ghx_", 36), dummy("xoxz-", 20), dummy("Bearer", 30), "sk-"+strings.Repeat("-", 30))
}

func TestKeyBlocksAndJWTsAreFound(t *testing.T) {
	t.Parallel()
	for _, algorithm := range []string{"", "RSA ", "EC ", "OPENSSH ", "ENCRYPTED "} {
		wantFound(t, Credentials, PrivateKey, armour(algorithm+"PRIVATE KEY"))
	}
	wantFound(t, Credentials, PGPPrivateKey, armour("PGP PRIVATE KEY BLOCK"))
	wantFound(t, Credentials, JWT, dummyJWT(10, 10, 10))
	wantNothing(t, Credentials, armour("PUBLIC KEY"), armour("CERTIFICATE"), armour("PGP PUBLIC KEY BLOCK"),
		dummyJWT(9, 10, 10), dummyJWT(10, 9, 10), dummyJWT(10, 10, 9), "a"+dummyJWT(10, 10, 10))
}

func TestAURLsPasswordIsFoundAlone(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"postgres://app:", "hunter2", "@db/main"},
		{"see HTTPS://a:", "b:c#d", "@example.com"},
		{"rediss://:", "1234", "@cache:6379"},
		{"https://a/?next=amqp://guest:", "[PLACEHOLDER_CREDENTIAL]", "@queue"},
	} {
		text := strings.Join(c[:], "")
		if got, want := URLPasswords(text), []Finding{{URLPassword, len(c[0]), len(c[0]) + len(c[1])}}; !slices.Equal(got, want) {
			t.Errorf("%q: found %v, want %v", text, got, want)
		}
	}
	wantNothing(t, URLPasswords, "ssh://git@host:22/repo", "https://host:8443/a@b", "https://host:8443?to=a@b",
		"ftp://anonymous:@host", "http://host:80 and a@b", "://a:b@c", "https://")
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
	text := "4111 1111 1111 1111 12/29, a@example.com, " + dummy("AKIA", 16) + " " + dummy("sk-", 20) + " a://b:c@d e://f:g@h"
	var kinds []Kind
	for _, f := range all(text) {
		kinds = append(kinds, f.Kind)
	}
	if want := []Kind{AWSKeyID, APISecretKey, URLPassword, URLPassword, CardNumber, EmailAddress}; !slices.Equal(kinds, want) {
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
		"eyJ-", ".eyJ", "sk-", "AIza-", "bearer ", "-----BEGIN ", "a://", "a://b:", "YE00 ", "GB00 WEST 1234 5698 7654 32 ", "AB "}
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

func BenchmarkAllFinders(b *testing.B) {
	run := func(name, text string) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				all(text)
			}
		})
	}
	run("140 bytes", `{"domain":"fintech","tool":"transfer_funds","task_description":"Move client funds to the settlement account","arguments":{"amount":5000000}}`)
	for _, unit := range repeatedUnits() {
		run(fmt.Sprintf("64 KiB of %q", unit), strings.Repeat(unit, 64<<10/len(unit)))
	}
}
