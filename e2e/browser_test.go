//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sidesign/internal/testkit"
)

// With -artifacts, the screenshots are kept.
func TestTheStatusPageInABrowser(t *testing.T) {
	if os.Getenv("TEST_BROWSER") != "1" {
		t.Skip("set TEST_BROWSER=1, with chromium and node on the PATH, and NODE_PATH naming a node_modules that has playwright-core")
	}
	t.Parallel()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	alone, services := guarding(t)
	strained, _, _ := strainedSigner(t)
	crowded, _, tokens := meteredSigner(t, 300, "SIDESIGN_AUDIT_FILE", filepath.Join(t.TempDir(), "audit.jsonl"))

	// The script stages its faults here. Under the name localhost, this is also another site.
	mux := http.NewServeMux()
	mux.HandleFunc("POST /fail", func(http.ResponseWriter, *http.Request) {
		services.Once(pathRecall, testkit.Refuse(http.StatusBadGateway, "UPSTREAM_UNAVAILABLE"))
	})
	mux.HandleFunc("POST /kill", func(http.ResponseWriter, *http.Request) { crowded.Kill() })
	mux.HandleFunc("GET /link", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><a href=%q>dashboard</a>`, alone.AdminURL)
	})
	stage := httptest.NewServer(mux)
	defer stage.Close()

	setup, _ := json.Marshal(struct {
		Chromium, Screenshots, Stage                               string
		Alone, AlonePage, StrainedPage, Crowded, CrowdedPage, Call string
		Tokens                                                     []string
	}{chromium, t.ArtifactDir(), stage.URL, alone.URL, alone.AdminURL, strained.AdminURL, crowded.URL, crowded.AdminURL, testkit.BlockedCall, tokens})
	if out, err := exec.CommandContext(t.Context(), "node", nodeScript(t, "status_page.mjs"), string(setup)).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// nodeScript copies a script from testdata to where it finds the packages in
// NODE_PATH, since an import looks only for a node_modules beside its file.
func nodeScript(t *testing.T, name string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.Symlink(os.Getenv("NODE_PATH"), filepath.Join(dir, "node_modules")); err != nil {
		t.Fatalf("NODE_PATH must name a node_modules directory: %v", err)
	}
	script := filepath.Join(dir, name)
	testkit.WriteFile(t, script, testkit.ReadFile(t, filepath.Join("testdata", name)))
	return script
}
