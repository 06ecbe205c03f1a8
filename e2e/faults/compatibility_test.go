//go:build linux

package faults

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// What the files in testdata/v1 hold.
const (
	v1PublicKey        = "-cqKyKPvbOBkqdoPUNa_RRoJAWsybrI-muFgrYAY6Gc"
	v1NextPublicKey    = "7DCd3MermLb3SF8CjLbMnbRtF-b4Ku-AwsPKzQT36XM"
	v1RetiredPublicKey = "eDtghS8Z3lKdYX5QOIHwF7LOjy4hBbBnsGx5zxj3kaw"
	v1AIgentKey        = "sandbox_GBHVIlrPlCOmDjcsc-O1te4kdpXx9nLITTF2jEoJBu0"
	v1RetiredAIgentKey = "sandbox_xIgKv6_UQ69dv1jiSuf3nzKY90MxtOOMbecKHfo3Rrk"
	v1SavedAIgentKey   = "sandbox_L1BJMTWTNwDibFg3-51o3ws9elR1WyfaaXfeni9pIeA"
)

var v1Tokens = map[string]string{"alice": "sdsn_TCSBKF76ADZPCOTY2D74N5CF5J", "build-bot.2": "sdsn_AWM56N4AMOVFQHST2QZOS6YPPG"}

// restore copies a state directory from testdata/v1, with any wait ending at until, unless that is zero.
func restore(t *testing.T, name string, until time.Time) (*testkit.Services, testkit.Env) {
	t.Helper()
	services := testkit.NewServices(t, sandbox.Options{})
	services.Handle(pathNext, testkit.Answer(http.StatusOK, "{}")) // This sandbox has not issued those keys.
	env, from := services.Env(), filepath.Join("testdata", "v1", name)
	entries, err := os.ReadDir(from)
	must(t, err)
	for _, entry := range entries {
		content := testkit.ReadFile(t, filepath.Join(from, entry.Name()))
		if !until.IsZero() {
			content = regexp.MustCompile(`"until":"[^"]+`).ReplaceAllString(content, `"until":"`+until.UTC().Format(time.RFC3339))
		}
		testkit.WriteFile(t, filepath.Join(env["SIDESIGN_STATE_DIR"], entry.Name()), content)
	}
	return services, env
}

func wantKeysInUse(t *testing.T, services *testkit.Services, env testkit.Env, publicKey, aigentKey string) *testkit.Process {
	t.Helper()
	p := testkit.Start(t, env).WaitForState(chain.Confirmed)
	testkit.Equal(t, "the Achromat key", p.Status().Achromat.PublicKey, publicKey)
	post(t, p, pathNext, "").OK()
	testkit.Equal(t, "the AIgent key", services.Last(pathNext).Header.Get("Authorization"), "Bearer "+aigentKey)
	return p
}

func TestAV1StateDirectoryOpensWholeAndUnchanged(t *testing.T) {
	t.Parallel()
	services, env := restore(t, "complete", time.Time{})
	before := readState(t, env)
	succeed(t, env, "init", "--aigent")
	p := wantKeysInUse(t, services, env.With("SIDESIGN_FORWARD_PROXY", "true"), v1PublicKey, v1AIgentKey)

	block, _ := pem.Decode([]byte(before[caFile]))
	root, err := x509.ParseCertificate(block.Bytes)
	must(t, err)
	for _, host := range []string{"mom.achromat.ai", "aigentsphere.ai"} { // The proxy answers for these itself.
		conn := testkit.Dial(t, p.URL)
		a := &agent{conn, conn.Reader}
		must(t, a.connect(host+":443"))
		must(t, a.secure(&tls.Config{InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
			return s.PeerCertificates[0].CheckSignatureFrom(root) // Full verification would fail once the CA has expired.
		}}))
	}
	testkit.Equal(t, "the files are unchanged", maps.Equal(readState(t, env), before), true)
}

func TestV1RetiredKeysCanBeUsedAgain(t *testing.T) {
	t.Parallel()
	services, env := restore(t, "complete", time.Time{})
	dir := env["SIDESIGN_STATE_DIR"]
	wantKeysInUse(t, services, env.With(
		"ACHROMAT_AGENT_KEY_FILE", filepath.Join(dir, "achromat_agent_key.retired-20261225T213446.680Z.pem"),
		"SIDESIGN_AIGENT_KEY_FILE", filepath.Join(dir, "aigent_key.retired-20261225T213446.731Z"),
	), v1RetiredPublicKey, v1RetiredAIgentKey)
}

func TestAnInterruptedV1RotationGoesOnWithItsKey(t *testing.T) {
	t.Parallel()
	services, env := restore(t, "complete", time.Time{})
	before := readState(t, env)
	succeed(t, env, "rotate", "achromat")
	wantKeysInUse(t, services, env, v1NextPublicKey, v1AIgentKey)
	before.wantKept(t, readState(t, env))
}

func TestAV1SavedReplyBecomesTheAIgentKey(t *testing.T) {
	t.Parallel()
	services, env := restore(t, "reply-saved", time.Now().Add(time.Hour))
	succeed(t, env, "init", "--aigent")
	testkit.Equal(t, "the key file", readState(t, env)[aigentKeyFile], v1SavedAIgentKey+"\n")
	testkit.Equal(t, "keys asked for", len(services.Seen(pathKey)), 0)
}

func TestAV1WaitIsKeptUntilItEnds(t *testing.T) {
	t.Parallel()
	for name, state := range map[string]chain.KeyState{"reply-lost": chain.Absent, "limited": chain.Limited} {
		until := time.Now().UTC().Add(time.Hour)
		services, env := restore(t, name, until)
		p := testkit.Start(t, env)
		testkit.Contains(t, post(t, p, pathNext, "").Want(http.StatusServiceUnavailable, "SIDESIGN_NOT_READY").Error, until.Format(time.DateOnly))
		testkit.Equal(t, "the state in "+name, p.Status().AIgent.State, state)
		testkit.Equal(t, "keys asked for in "+name, len(services.Seen(pathKey)), 0)

		for _, years := range []int{-1, 100} { // One is over, and the other is void.
			_, env = restore(t, name, until.AddDate(years, 0, 0))
			post(t, testkit.Start(t, env), pathNext, "").OK()
		}
	}
}

func TestAV1ClientsFileAdmitsItsClients(t *testing.T) {
	t.Parallel()
	_, env := restore(t, "complete", time.Time{})
	env["SIDESIGN_CLIENTS_FILE"] = filepath.Join(t.TempDir(), "clients")
	testkit.WriteFile(t, env["SIDESIGN_CLIENTS_FILE"], testkit.ReadFile(t, "testdata/v1/clients"))
	testkit.Equal(t, "the list", succeed(t, env, "client", "list").Stdout(), "alice\nbuild-bot.2\n")
	p := testkit.Start(t, env)
	post(t, p, pathNext, "").Want(http.StatusUnauthorized, "SIDESIGN_UNAUTHENTICATED")
	for name, token := range v1Tokens {
		testkit.Do(t, http.MethodPost, p.URL+pathNext, "", "Sidesign-Token", token).OK()
		testkit.Eventually(t, "a request by "+name, func() bool { return strings.Contains(p.Metrics(), `client="`+name+`"`) })
	}
}
