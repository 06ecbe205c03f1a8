//go:build unix

package e2e

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/testkit"
)

var githubToken = "ghp_" + strings.Repeat("X", 36)

func TestByDefaultPersonalDataIsRefusedInACalibrationAndMaskedInARecall(t *testing.T) {
	t.Parallel()
	p, services := sidecar(t)
	call := callHolding("4111 1111 1111 1111")
	refusal := testkit.Do(t, http.MethodPost, p.URL+pathCalibrate, call).Want(http.StatusBadRequest, "INVALID_REQUEST")
	testkit.Contains(t, refusal.Body, "send [PLACEHOLDER_CARD_NUMBER] in its place")
	testkit.Equal(t, "calibrations sent", len(services.Seen(pathCalibrate)), 0)

	reply := testkit.Do(t, http.MethodPost, p.URL+pathRecall, call).OK()
	testkit.Equal(t, "masked", reply.Header.Get(chain.MaskedHeader), "/arguments/approval=card-number")
	testkit.Equal(t, "body", services.Last(pathRecall).Body, callHolding("[PLACEHOLDER_CARD_NUMBER]"))
	testkit.Contains(t, p.Metrics(), `sidesign_screen_findings_total{action="masked",kind="card-number"} 1`)

	testkit.Do(t, http.MethodPost, p.URL+pathCalibrate, callHolding("ssh ubuntu@web1.example.com")).OK()
}

func TestTheLineOfSidesignsOwnKeyIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p, _ := sidecar(t, "SIDESIGN_STATE_DIR", dir)
	pem, err := os.ReadFile(filepath.Join(dir, "achromat_agent_key.pem"))
	if err != nil {
		t.Fatal(err)
	}
	reply := testkit.Do(t, http.MethodPost, p.URL+pathCalibrate, callHolding(strings.Split(string(pem), "\n")[1]))
	testkit.Contains(t, reply.Want(http.StatusBadRequest, "INVALID_REQUEST").Body, "found private-key")
}

func TestACredentialForAIgentSphereIsRefusedInThatServicesShape(t *testing.T) {
	t.Parallel()
	p, services := sidecar(t)
	reply := testkit.Do(t, http.MethodGet, p.URL+"/v0/find?situation="+url.QueryEscape("PGPASSWORD=s3cr3t psql fails"), "")
	testkit.Contains(t, reply.Want(http.StatusBadRequest, "INVALID_REQUEST").Body, `"unit_sha256":null`, `"path":"situation"`)
	for _, field := range []string{"return_deposit", "instance_id"} {
		arguments := `{"` + field + `":"` + githubToken + `"}`
		reply = testkit.Do(t, http.MethodPost, p.URL+"/v0/tablet/next", arguments)
		testkit.Contains(t, reply.Want(http.StatusBadRequest, "INVALID_REQUEST").Body, `"unit_sha256":null`, "github-token in "+field)
		reply = testkit.Do(t, http.MethodPost, p.URL+"/mcp",
			`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"next_lesson","arguments":`+arguments+`}}`)
		testkit.Contains(t, reply.Body, `"id":1,"error"`, "github-token")
	}
	testkit.Equal(t, "requests sent", len(services.Seen("/v0/find"))+len(services.Seen("/v0/tablet/next"))+len(services.Seen("/mcp")), 0)
	testkit.Do(t, http.MethodGet, p.URL+"/v0/find?situation=stuck+mailing+ada%40example.org", "").OK()
}

func TestAHeaderWithASecretIsDropped(t *testing.T) {
	t.Parallel()
	p, services := sidecar(t)
	for _, path := range []string{"/api/v1/health", "/v0/index"} {
		testkit.Do(t, http.MethodGet, p.URL+path, "", "X-Auth-Token", "words", "X-Note", "use "+githubToken,
			"Idempotency-Key", "9f8e7d6c5b4a39281706f5e4", "X-Team", "payments").OK()
		header := services.Last(path).Header
		testkit.Equal(t, "dropped", header.Get("X-Auth-Token")+header.Get("X-Note"), "")
		testkit.Equal(t, "kept", header.Get("X-Team")+" "+header.Get("Idempotency-Key"), "payments 9f8e7d6c5b4a39281706f5e4")
	}
}

func TestNothingThatTheScreenFindsIsLoggedOrShown(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"standard", "off"} {
		audit := filepath.Join(t.TempDir(), "audit.jsonl")
		p, _ := sidecar(t, "SIDESIGN_SCREEN", mode, "SIDESIGN_LOG_LEVEL", "debug", "SIDESIGN_AUDIT_FILE", audit)
		testkit.Do(t, http.MethodGet, p.URL+"/api/v1/admin/"+githubToken, "").Want(http.StatusForbidden, "SIDESIGN_FORBIDDEN")
		testkit.Do(t, http.MethodGet, p.URL+"/v0/"+strings.Replace(githubToken, "_", "%5F", 1), "")
		testkit.Do(t, githubToken, p.URL+"/api/v1/admin", "")
		testkit.Do(t, http.MethodGet, p.URL+"/api/v1/health", "", "Host", githubToken+".example")
		shown := testkit.Do(t, http.MethodGet, p.AdminURL+"/status", "").Body + p.Metrics()
		p.Stop()
		records, _ := os.ReadFile(audit)
		testkit.Lacks(t, p.Logs()+shown+string(records), githubToken[4:])
		testkit.Contains(t, p.Logs(), "/api/v1/admin/[PLACEHOLDER_CREDENTIAL]")
	}
}
