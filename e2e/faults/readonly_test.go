//go:build linux

package faults

import (
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

func TestADirectoryWithoutWritePermissionServesWhatItHasAndAsksForNothing(t *testing.T) {
	t.Parallel()
	checkReadOnly(t, "permission denied", func(dir string) *syscall.Credential {
		must(t, os.Chmod(filepath.Dir(dir), 0o755))
		must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o555) }))
		t.Cleanup(func() { _ = os.Chmod(dir, 0o700) })
		if os.Getuid() == 0 { // Root writes whatever the mode.
			return &syscall.Credential{Uid: 65534, Gid: 65534}
		}
		return nil
	}, t.TempDir)
}

func TestAReadOnlyMountServesWhatItHasAndAsksForNothing(t *testing.T) {
	privileged(t, func() {
		checkReadOnly(t, "read-only file system", func(dir string) *syscall.Credential {
			must(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
			return nil
		}, func() string {
			dir := t.TempDir()
			mountTmpfs(t, dir, "1m")
			return dir
		})
	})
}

// checkReadOnly has seal make directories from newDir read-only for the user that it returns.
func checkReadOnly(t *testing.T, cause string, seal func(dir string) *syscall.Credential, newDir func() string) {
	services := testkit.NewServices(t, sandbox.Options{})
	var env testkit.Env
	var user *syscall.Credential
	prepare := func(init ...string) {
		env = services.Env().With("SIDESIGN_STATE_DIR", newDir())
		if init != nil {
			succeed(t, env, init...)
		}
		user = seal(env["SIDESIGN_STATE_DIR"])
	}
	launch := func(args ...string) *testkit.Process {
		p := testkit.Prepare(t, env, args...)
		p.Cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
		return p.Launch()
	}

	prepare()
	p := launch()
	testkit.Equal(t, "exit code without a key", p.Wait(), 1)
	testkit.Contains(t, p.Logs(), cause, "SIDESIGN_STATE_DIR")
	testkit.Equal(t, "requests without a key", len(services.Seen("")), 0)

	prepare("init")
	p = launch().Listening().WaitForState(chain.Confirmed)
	post(t, p, pathRecall, testkit.BlockedCall).OK()
	refusal := post(t, p, pathNext, "").Want(http.StatusServiceUnavailable, "SIDESIGN_NOT_READY")
	testkit.Contains(t, refusal.Error, cause, "sidesign init --aigent")
	testkit.Equal(t, "AIgent keys asked for", len(services.Seen(pathKey)), 0)

	prepare("init", "--aigent")
	before, requests := readState(t, env), len(services.Seen(""))
	for _, service := range []string{"achromat", "aigent"} {
		p = launch("rotate", service)
		testkit.Equal(t, "exit code of rotate "+service, p.Wait(), 1)
		testkit.Contains(t, p.Logs(), cause)
	}
	testkit.Equal(t, "requests by the rotations", len(services.Seen(""))-requests, 0)
	env["SIDESIGN_FORWARD_PROXY"] = "true"
	post(t, launch().Listening(), pathNext, "").OK()
	testkit.Equal(t, "the files are unchanged", maps.Equal(readState(t, env), before), true)
}
