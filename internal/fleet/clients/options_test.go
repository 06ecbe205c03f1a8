package clients

import (
	"crypto/x509"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/chain"
)

func TestAVersion2FileReadsTheSameHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	clean := contentOf(t, "testdata/v2")
	for _, text := range []string{clean, "\uFEFF" + strings.ReplaceAll(clean, "\n", " \r\n\r\n"), strings.TrimSpace(strings.ReplaceAll(clean, "  ", "\t"))} {
		file, got := clientsIn(t, fileWith(t, text)), ""
		for _, name := range file.Names() {
			got += fmt.Sprintln(name, file.Rules(name))
		}
		if got != "billing {[recall calibrate] [fintech industrial_iot] 6 25}\nindexer {[] [] 0 25}\nrisk {[] [] 0 25}\nsearch {[recall] [] 0 100}\n" {
			t.Errorf("the rules are\n%s", got)
		}
		for subject, want := range map[string]string{
			string(hashOf("token-of-billing-next")):     "billing",
			"oidc:system:serviceaccount:search:indexer": "indexer", "oidc:system:serviceaccount:search:indexer2": "search",
			"oidc:system:serviceaccount:search2:a": "", "oidc:scorer.corp.example": "", "tls:scorer.corp.example": "risk", "*": "",
		} {
			if got, _ := file.match(subject); got != want {
				t.Errorf("%s is %q's", subject, got)
			}
		}
	}
}

func TestABadOptionOrSubjectIsAFaultWithItsLine(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"b oidc:b wieght=6": "no option wieght=", "b oidc:b weight=0": "whole number", "b oidc:b max=25": "with its sign",
		"b oidc:b allow=recall, aigent": "no spaces", "b oidc:b domains=Fintech": "lower case", "b oidc:b max=1% max=2%": "twice",
		"a oidc:b max=5%": "line 1 has options", "b oidc:a": "line 1 has the same subject", "* oidc:b": "admits nobody",
		"b tls:*.corp.example": "only at the end", "b oidc:user#1": "cannot hold #", "b oidc: b": "no space", "b weight=2": "after the name",
	} {
		if _, err := Parse([]byte("a oidc:a weight=2\n" + line)); err == nil || !strings.HasPrefix(err.Error(), "line 2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestEditsKeepOptionsAndComments(t *testing.T) {
	t.Parallel()
	path := fileWith(t, "# teams\r\n"+clientLine("a")+" weight=2 max=9%\r\na  oidc:a  # pods\r\n")
	for _, err := range []error{
		RemoveProof(t.Context(), path, "a", hashOf("token-of-a").Short()),
		Set(t.Context(), path, "a", "max=", "weight=3", "allow=recall"),
		Set(t.Context(), path, Defaults, "max=25%"),
		AddProof(t.Context(), path, "b", "tls:b", "domains=fintech"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if Set(t.Context(), path, "a", "weight=1\nc oidc:c") == nil || RemoveProof(t.Context(), path, "a", "tls:b") == nil {
		t.Error("a bad edit is accepted")
	}
	if got := contentOf(t, path); got != "# teams\r\na  oidc:a weight=3 allow=recall  # pods\r\n* max=25%\r\nb tls:b domains=fintech\r\n" {
		t.Errorf("the file is %q", got)
	}
}

func TestACertificateStopsWorkingWhenItExpires(t *testing.T) {
	t.Parallel()
	var r Registry
	r.Use(clientsIn(t, "testdata/v2"))
	for life, want := range map[time.Duration]string{time.Hour: "risk <nil>", -time.Second: "expired at"} {
		leaf := &x509.Certificate{DNSNames: []string{"SCORER.corp.example"}, NotAfter: time.Now().Add(life)}
		client, err := r.Authenticate(t.Context(), chain.Credential{Certificate: leaf})
		if got := fmt.Sprintln(client.Name, err); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFileThatIsMountedAloneSaysToMountItsDirectory(t *testing.T) {
	t.Parallel()
	if err := explainMount(fmt.Errorf("cannot write: %w", syscall.EBUSY)); !strings.Contains(err.Error(), "mount its directory") {
		t.Errorf("got %v", err)
	}
}
