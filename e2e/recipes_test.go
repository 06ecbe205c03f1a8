//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

func needRealClients(t *testing.T) {
	t.Helper()
	if os.Getenv("TEST_CLIENTS") != "1" {
		t.Skip("set TEST_CLIENTS=1 on Linux, with curl, node, java and a python3 that has requests and httpx")
	}
}

func TestEachDocumentedClientWorksUnmodifiedUnderRun(t *testing.T) {
	t.Parallel()
	page := testkit.ReadFile(t, "../docs/clients.md")
	for file, program := range map[string]string{
		"with_curl.sh": "sh", "with_urllib.py": "python3", "with_requests.py": "python3", "with_httpx.py": "python3",
		"with_fetch.mjs": "node", "WithJava.java": "java", "go/main.go": "",
	} {
		path := "../examples/clients/" + file
		if !strings.Contains(page, testkit.ReadFile(t, path)) {
			t.Errorf("docs/clients.md does not show %s as it is", file)
		}
		t.Run(file, func(t *testing.T) {
			needRealClients(t)
			t.Parallel()
			if program == "" {
				program = filepath.Join(t.TempDir(), "agent")
				if out, err := exec.Command("go", "build", "-o", program, path).CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, out)
				}
			}
			p := testkit.Run(t, testkit.Env{"SIDESIGN_LOG_LEVEL": ""}, "run", "--sandbox", "--", program, path)
			testkit.Equal(t, "exit code", p.Wait(), 0)
			testkit.Contains(t, p.Stdout(), `"match":false`, `"fragment_id":"00"`)
			testkit.Equal(t, "standard error", p.Logs(), "")
		})
	}
}

func TestTheExampleAgentAndTheREADMEsCurlLinesWorkAgainstServe(t *testing.T) {
	needRealClients(t)
	t.Parallel()
	proxy := testkit.Start(t, nil, "serve", "--sandbox")
	shell := func(script string) string {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "ACHROMAT_BASE_URL=" + proxy.URL, "AIGENT_BASE_URL=" + proxy.URL + "/aigent"}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Errorf("%s: %v", script, err)
		}
		return string(out)
	}
	testkit.Contains(t, shell("python3 ../examples/agent.py"), "miss", "BLOCK", "ALLOW", "hit", "adopted", "sha256 matches")

	var script string
	for line := range strings.Lines(strings.ReplaceAll(testkit.ReadFile(t, "../README.md"), "\\\n", "")) {
		if strings.HasPrefix(line, "curl ") {
			script += strings.ReplaceAll(line, "http://127.0.0.1:8642", proxy.URL)
		}
	}
	testkit.Contains(t, shell(script), `"status":"active"`, `"match":`, `"unit_sha256":"`)
}

func TestANameAndTokenInTheBaseURLWorkInRealClients(t *testing.T) {
	needRealClients(t)
	t.Parallel()
	dir := t.TempDir()
	mountCertificate(t, dir)
	proxy, _, ann, _ := sharedSigner(t, "SIDESIGN_TLS_CERT_FILE", dir+"/tls.crt", "SIDESIGN_TLS_KEY_FILE", dir+"/tls.key")
	url, roots := strings.Replace(proxy.URL, "http://", "https://ann:"+ann+"@", 1)+pathMe, dir+"/ca.crt"
	for _, args := range [][]string{
		{"curl", "-sS", url},
		{"python3", "-c", "import requests, sys; print(requests.get(sys.argv[1]).text)", url},
		{"python3", "-c", "import httpx, sys; print(httpx.get(sys.argv[1]).text)", url},
	} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = []string{"SSL_CERT_FILE=" + roots, "CURL_CA_BUNDLE=" + roots}
		out, _ := cmd.CombinedOutput()
		testkit.Contains(t, string(out), `"status":"active"`)
	}
}
