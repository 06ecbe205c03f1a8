//go:build unix

package e2e

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sidesign/internal/keys/ca"
	"sidesign/internal/keys/state"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

func TestWgetGitAndDenoTrustTheCAAndWhatTheyTrustedBefore(t *testing.T) {
	needRealClients(t)
	t.Parallel()
	const commit = "0123456789012345678901234567890123456789"
	repository := func(w http.ResponseWriter, r *http.Request) { // As git's plain-file protocol has it.
		if !strings.HasSuffix(r.URL.Path, "/info/refs") {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write([]byte(commit + "\trefs/heads/main\n"))
	}
	services := testkit.NewServices(t, sandbox.Options{})
	services.Handle("/repo/info/refs", repository)

	corporateDir := state.Dir(t.TempDir())
	authority, err := ca.Open(corporateDir, []string{"127.0.0.1"}, time.Now)
	if err != nil {
		t.Fatal(err)
	}
	leaf, _ := authority.Certificate("127.0.0.1")
	corporate, roots := httptest.NewUnstartedServer(http.HandlerFunc(repository)), corporateDir.Path(ca.CertFile)
	corporate.TLS = &tls.Config{Certificates: []tls.Certificate{*leaf}}
	corporate.StartTLS()
	t.Cleanup(corporate.Close)

	const wget, git = `wget -nv -O- $url/repo/info/refs`, `git ls-remote $url/repo`
	for name, c := range map[string]struct{ command, variable, file, content string }{
		"wget":               {command: wget, file: ".wgetrc", content: "ca-certificate = " + roots},
		"git, by its config": {command: git, file: ".gitconfig", content: "[http]\nsslCAInfo = " + roots},
		"git, by a variable": {command: git, variable: "GIT_SSL_CAINFO"},
		"deno":               {command: `deno eval "console.log(await (await fetch('$url/repo/info/refs')).text())"`, variable: "DENO_CERT"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath("deno"); err != nil && name == "deno" {
				t.Skip("put deno on the PATH to test it")
			}
			t.Parallel()
			env := services.Env().With("HOME", t.TempDir(), "DENO_NO_UPDATE_CHECK", "1")
			if c.variable != "" {
				env[c.variable] = roots
			} else {
				testkit.WriteFile(t, filepath.Join(env["HOME"], c.file), c.content)
			}
			p := testkit.Run(t, env, "run", "sh", "-ec", "cd; for url in https://mom.achromat.ai https://achromat.ai "+corporate.URL+"; do "+c.command+"; done")
			testkit.Equal(t, "answers", strings.Count(p.Stdout(), commit), 3)
		})
	}
}

func TestWgetTrustsAForwardProxyByTheFileBesideItsBundle(t *testing.T) {
	needRealClients(t)
	t.Parallel()
	bundle := filepath.Join(t.TempDir(), "bundle.pem")
	proxy := testkit.Start(t, testkit.Env{"SIDESIGN_FORWARD_PROXY": "true", "SIDESIGN_CA_BUNDLE_FILE": bundle}, "serve", "--sandbox")
	wget := exec.Command("wget", "-nv", "-O-", "https://mom.achromat.ai"+pathMe)
	wget.Env = []string{"HOME=" + t.TempDir(), "https_proxy=" + proxy.URL, "SYSTEM_WGETRC=" + bundle + ".wgetrc"}
	out, _ := wget.CombinedOutput()
	testkit.Contains(t, string(out), `"status":"active"`)
}

func TestOnlyABundleOfOurOwnIsWrittenOver(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	dir, stateDir := t.TempDir(), t.TempDir()
	env := func(bundle string) testkit.Env {
		return testkit.Env{"SIDESIGN_FORWARD_PROXY": "true", "SIDESIGN_CA_BUNDLE_FILE": bundle, "SIDESIGN_STATE_DIR": stateDir}
	}
	wantKept := func(bundle, cause string, args ...string) {
		t.Helper()
		before := testkit.ReadFile(t, bundle)
		p := testkit.Prepare(t, env(bundle), args...).Launch()
		testkit.Eventually(t, "a start or a refusal", func() bool {
			return strings.Contains(p.Logs(), "listening") || strings.Contains(p.Logs(), "sidesign: ")
		})
		testkit.Contains(t, p.Logs(), "SIDESIGN_CA_BUNDLE_FILE: ", cause)
		testkit.Equal(t, bundle+" is unchanged", testkit.ReadFile(t, bundle) == before, true)
	}
	wantReplaced := func(bundle string, args ...string) {
		t.Helper()
		before := testkit.ReadFile(t, bundle)
		testkit.Start(t, env(bundle), args...).Kill()
		testkit.Equal(t, bundle+" is unchanged", testkit.ReadFile(t, bundle) == before, false)
	}

	bundle := filepath.Join(dir, "bundle.pem")
	testkit.WriteFile(t, bundle, "")
	wantReplaced(bundle, "serve", "--sandbox")
	wantReplaced(bundle, "serve", "--sandbox")
	wantReplaced(bundle, "serve")
	wantKept(bundle, "this is a sandbox", "serve", "--sandbox")

	certificates := strings.SplitAfter(testkit.ReadFile(t, bundle), "-----END CERTIFICATE-----\n")
	ours, public := certificates[0], certificates[len(certificates)-2]
	for _, corporate := range []string{public, public + ours, ours + "# Ask IT before editing\n" + public} {
		testkit.WriteFile(t, bundle, corporate)
		wantKept(bundle, "not a bundle that sidesign wrote", "serve")
	}
	testkit.WriteFile(t, bundle, testkit.ReadFile(t, "faults/testdata/v1/complete/ca.pem")+public) // As the first release wrote one.
	wantReplaced(bundle, "serve")

	if err := os.Symlink(stateDir, filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	wantKept(filepath.Join(dir, "link", ca.CertFile), "CA's own certificate", "serve")
	wantKept(filepath.Join(stateDir, ca.CertFile), "CA's own certificate", "serve", "--sandbox")
}

func TestTheLogNamesACAThatAgentsWillRefuseForItsDates(t *testing.T) {
	t.Parallel()
	for years, cause := range map[int]string{-11: "the CA expired on ", 1: "the CA is not valid until "} {
		proxy := testkit.Prepare(t, testkit.Env{"SIDESIGN_FORWARD_PROXY": "true"})
		made := func() time.Time { return time.Now().AddDate(years, 0, 0) }
		if _, err := ca.Open(state.Dir(proxy.StateFile("")), []string{"mom.achromat.ai"}, made); err != nil {
			t.Fatal(err)
		}
		proxy.Launch().Listening()
		testkit.Contains(t, proxy.Logs(), cause, "delete "+proxy.StateFile(ca.CertFile))
		testkit.Contains(t, proxy.Metrics(), "\nsidesign_ca_expiry_timestamp_seconds ")
	}
}
