//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
	"sidesign/signer"
)

func namesIn(dir string) string {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".lock") {
			names = append(names, entry.Name())
		}
	}
	return strings.Join(names, " ")
}

// mount lays files out as the kubelet does a Secret, and swaps them in at once if it is called again.
func mount(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	version, err := os.MkdirTemp(dir, "..version")
	must := func(err error) {
		t.Helper()
		if err != nil && !os.IsExist(err) {
			t.Fatal(err)
		}
	}
	must(err)
	for name, content := range files {
		must(os.WriteFile(filepath.Join(version, name), []byte(content), 0o440))
		must(os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)))
	}
	must(os.Symlink(filepath.Base(version), filepath.Join(dir, "..new")))
	must(os.Rename(filepath.Join(dir, "..new"), filepath.Join(dir, "..data")))
}

func TestAnUnusableKeyStopsTheStartAndIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, content, cause string }{
		{achromatKeyFile, "", "empty"},
		{achromatKeyFile, testkit.ReadFile(t, "../signer/testdata/rsa.pem"), "RSA"},
		{achromatKeyFile, testkit.ReadFile(t, "../signer/testdata/openssh-encrypted.pem"), "SIDESIGN_KEY_PASSPHRASE_FILE"},
		{"aigent_key", "\n", "empty"},
		{"aigent_key", "Bearer secret", "the key alone"},
		{"ca_key.pem", "junk", "not an ECDSA key"},
	} {
		proxy := testkit.Prepare(t, testkit.Env{"SIDESIGN_FORWARD_PROXY": "true"})
		testkit.WriteFile(t, proxy.StateFile(c.file), c.content)
		testkit.Equal(t, "exit code", proxy.Launch().Wait(), 1)
		testkit.Contains(t, proxy.Logs(), proxy.StateFile(c.file), c.cause)
		testkit.Lacks(t, proxy.Logs(), "Bearer secret")
		testkit.Equal(t, "content", testkit.ReadFile(t, proxy.StateFile(c.file)), c.content)
	}
}

func TestANamedKeyThatIsMissingIsNeverMadeUp(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	proxy := testkit.Run(t, testkit.Env{"ACHROMAT_AGENT_KEY_FILE": dir + "/a.pem", "SIDESIGN_AIGENT_KEY_FILE": dir + "/b", "SIDESIGN_STATE_DIR": dir})
	testkit.Equal(t, "exit code", proxy.Wait(), 2)
	testkit.Contains(t, proxy.Logs(), "ACHROMAT_AGENT_KEY_FILE: cannot open ", "SIDESIGN_AIGENT_KEY_FILE: cannot open ", dir+": no such file")
	testkit.Equal(t, "files", namesIn(dir), "")
}

func TestMountedKeysAreUsedAsTheyAreAndNothingIsWritten(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	mount(t, dir, map[string]string{
		"id_ed25519": testkit.ReadFile(t, "../signer/testdata/openssh-encrypted.pem"),
		"passphrase": "\ufeffopen sesame\r\n", "bearer": "\ufeff\r\nmounted-key\r\n",
	})
	proxy, services := sidecar(t, "ACHROMAT_AGENT_KEY_FILE", dir+"/id_ed25519",
		"SIDESIGN_KEY_PASSPHRASE_FILE", dir+"/passphrase", "SIDESIGN_AIGENT_KEY_FILE", dir+"/bearer")
	testkit.Do(t, "POST", proxy.URL+pathNext, "")
	testkit.Equal(t, "bearer", services.Last(pathNext).Header.Get("Authorization"), "Bearer mounted-key")
	testkit.Equal(t, "mode", modeOf(t, dir+"/id_ed25519"), 0o440)
	testkit.Equal(t, "state directory", namesIn(proxy.StateFile("")), "")
}

func TestInitNeedsNoNetworkAndChangesNothingThatExists(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	env := services.Env()
	first := testkit.Run(t, env, "init")
	testkit.Equal(t, "files", namesIn(env["SIDESIGN_STATE_DIR"]), "achromat_agent_key.pem ca.pem ca_key.pem")
	testkit.Equal(t, "requests", len(services.Seen("")), 0)
	ca := testkit.ReadFile(t, first.StateFile("ca.pem"))

	for range 2 {
		again := testkit.Run(t, env, "init", "--aigent")
		testkit.Equal(t, "exit code", again.Wait(), 0)
		testkit.Contains(t, again.Stdout(), first.Stdout())
		testkit.Lacks(t, again.Stdout()+again.Logs(), strings.TrimSpace(testkit.ReadFile(t, again.StateFile("aigent_key"))))
	}
	testkit.Equal(t, "files", namesIn(env["SIDESIGN_STATE_DIR"]), "achromat_agent_key.pem aigent_key ca.pem ca_key.pem")
	testkit.Equal(t, "CA", testkit.ReadFile(t, first.StateFile("ca.pem")), ca)
	testkit.Equal(t, "requests", len(services.Seen("")), 1)
}

func TestRotationKeepsTheOldKeyAndARunningProxyFollows(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	proxy, services := sidecar(t)
	testkit.Do(t, "POST", proxy.URL+pathNext, "").OK()
	for service, file := range map[string]string{"achromat": achromatKeyFile, "aigent": "aigent_key"} {
		old := testkit.ReadFile(t, proxy.StateFile(file))
		rotation := testkit.Run(t, proxy.Env, "rotate", service)
		testkit.Equal(t, "exit code", rotation.Wait(), 0)
		_, kept, _ := strings.Cut(rotation.Stdout(), "Old key")
		testkit.Equal(t, "the kept key", testkit.ReadFile(t, strings.TrimSpace(kept)), old)
		if testkit.ReadFile(t, proxy.StateFile(file)) == old {
			t.Errorf("%s is unchanged", file)
		}
	}
	proxy.WaitForLog("switched to the new Achromat key")
	proxy.WaitForLog("switched to the new AIgent key")
	key, _ := signer.ParseKey([]byte(testkit.ReadFile(t, proxy.StateFile(achromatKeyFile))), nil)
	testkit.Contains(t, testkit.Do(t, "GET", proxy.URL+pathMe, "").OK().Body, key.PublicKey())
	testkit.Do(t, "POST", proxy.URL+pathNext, "").OK()
	testkit.Equal(t, "bearer", services.Last(pathNext).Header.Get("Authorization")+"\n", "Bearer "+testkit.ReadFile(t, proxy.StateFile("aigent_key")))
	testkit.Equal(t, "registrations", services.Registrations(), 2)
}

func TestARotationThatFailsLeavesTheOldKeyInPlace(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	env := services.Env()
	state := testkit.Run(t, env, "init", "--aigent")
	services.Handle(pathRegister, testkit.Refuse(429, "REGISTRATION_LIMIT"))
	services.Handle(pathKey, testkit.Refuse(429, "RATE_LIMITED"))
	for _, c := range [][4]string{
		{"achromat", achromatKeyFile, "REGISTRATION_LIMIT", "ACHROMAT_AGENT_KEY_FILE"}, {"aigent", "aigent_key", "RATE_LIMITED", "SIDESIGN_AIGENT_KEY_FILE"},
	} {
		old := testkit.ReadFile(t, state.StateFile(c[1]))
		refused, named := testkit.Run(t, env, "rotate", c[0]), testkit.Run(t, env.With(c[3], state.StateFile(c[1])), "rotate", c[0])
		testkit.Equal(t, "exit code when the service refuses", refused.Wait(), 1)
		testkit.Contains(t, refused.Logs(), c[2])
		testkit.Equal(t, "exit code for a key that a setting names", named.Wait(), 2)
		testkit.Contains(t, named.Logs(), c[3])
		testkit.Equal(t, c[1], testkit.ReadFile(t, state.StateFile(c[1])), old)
	}
}

func TestANewAchromatKeyRegistersBeforeItReplacesAWorkingOne(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	dir, old, next := t.TempDir(), signer.GenerateKey(), signer.GenerateKey()
	mount(t, dir, map[string]string{achromatKeyFile: string(old.MarshalPEM())})
	proxy, services := sidecar(t, "SIDESIGN_STATE_DIR", dir)
	signsWith := func(key *signer.Key) {
		t.Helper()
		testkit.Contains(t, testkit.Do(t, "GET", proxy.URL+pathMe, "").OK().Body, key.PublicKey())
		testkit.Do(t, "GET", proxy.AdminURL+"/readyz", "").OK()
	}

	mount(t, dir, map[string]string{achromatKeyFile: "half a key"})
	testkit.Contains(t, proxy.WaitForLog("keeping what was loaded").Error, achromatKeyFile)
	testkit.Contains(t, proxy.Metrics(), "sidesign_reload_errors 1")
	signsWith(old)

	services.Handle(pathRegister, testkit.Refuse(503, "SERVICE_MISCONFIGURED"))
	mount(t, dir, map[string]string{achromatKeyFile: string(next.MarshalPEM())})
	proxy.WaitForLog("cannot register")
	testkit.Equal(t, "next key", proxy.Status().Achromat.Next.State, chain.Registering)
	signsWith(old)

	services.Handle(pathRegister, nil)
	proxy.WaitForLog("switched to the new Achromat key")
	signsWith(next)
	testkit.Equal(t, "reload errors", len(proxy.Status().ReloadErrors), 0)
}

func TestRotatingInAMistypedDirectorySpendsNoKey(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	for _, service := range []string{"achromat", "aigent"} {
		rotation := testkit.Run(t, services.Env(), "rotate", service)
		testkit.Equal(t, "exit code", rotation.Wait(), 2)
		testkit.Contains(t, rotation.Logs(), "SIDESIGN_STATE_DIR")
	}
	testkit.Equal(t, "requests", len(services.Seen("")), 0)
}
