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
		t.Skip("set TEST_CLIENTS=1 on Linux, with curl, wget, git, node, java and a python3 that has requests and httpx")
	}
}

func TestEachDocumentedClientWorksUnmodifiedUnderRun(t *testing.T) {
	t.Parallel()
	for file, program := range map[string]string{
		"with_curl.sh": "sh", "with_urllib.py": "python3", "with_requests.py": "python3", "with_httpx.py": "python3",
		"with_fetch.mjs": "node", "WithJava.java": "java", "go/main.go": "",
	} {
		path := "../examples/clients/" + file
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

func TestTheExampleAgentWorksAgainstServe(t *testing.T) {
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
	testkit.Contains(t, shell("python3 ../examples/agent.py"), "was blocked", "unpaid: INV-1", "paid:   INV-2", "sha256 matches")
}

func TestEachDocumentedWayToATLSSignerWorksInRealClients(t *testing.T) {
	needRealClients(t)
	t.Parallel()
	dir := t.TempDir()
	mountCertificate(t, dir)
	bundle := filepath.Join(t.TempDir(), "bundle.pem")
	proxy, _, ann, _ := sharedSigner(t, "SIDESIGN_TLS_CERT_FILE", dir+"/tls.crt", "SIDESIGN_TLS_KEY_FILE", dir+"/tls.key",
		"SIDESIGN_FORWARD_PROXY", "true", "SIDESIGN_CA_BUNDLE_FILE", bundle, "SSL_CERT_FILE", dir+"/ca.crt")
	signer, withToken := strings.Replace(proxy.URL, "http://", "https://", 1), strings.Replace(proxy.URL, "http://", "https://ann:"+ann+"@", 1)
	const (
		requests = `python3 -c 'import requests, sys; print(requests.get(sys.argv[1]).text)' `
		httpx    = `python3 -c 'import httpx, sys; print(httpx.get(sys.argv[1]).text)' `
		urllib   = `python3 -c 'import sys, urllib.request as u; print(u.urlopen(u.Request(sys.argv[1], headers={"Authorization": sys.argv[2]})).read())' `
		fetch    = `node -e 'fetch(process.argv[1], {headers: {Authorization: process.argv[2]}}).then(r => r.text()).then(console.log)' `
	)
	byHeader, asProxy, builtIn := signer+pathMe+" 'Bearer "+ann+"'", "HTTPS_PROXY="+withToken+" ", "https://mom.achromat.ai"+pathMe
	for _, script := range []string{
		"curl -sS " + withToken + pathMe, requests + withToken + pathMe, httpx + withToken + pathMe,
		urllib + byHeader, fetch + byHeader,
		asProxy + "curl -sS --proxy-cacert $SSL_CERT_FILE " + builtIn, asProxy + requests + builtIn, asProxy + httpx + builtIn,
	} {
		cmd := exec.Command("sh", "-c", script)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
		for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"} {
			cmd.Env = append(cmd.Env, name+"="+bundle)
		}
		if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), `"status":"active"`) {
			t.Errorf("%s: %s", script, out)
		}
	}
}
