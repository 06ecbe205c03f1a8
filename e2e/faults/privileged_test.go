//go:build linux

package faults

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

const isolatedVariable = "TEST_ISOLATED"

func isolated() bool { return os.Getenv(isolatedVariable) != "" }

// privileged runs the body of a top-level test in a process with mount and
// network namespaces of its own, so that even a crash leaves nothing behind.
func privileged(t *testing.T, body func()) {
	t.Helper()
	if isolated() {
		run(t, "ip", "link", "set", "lo", "up")
		body()
		return
	}
	if os.Getenv("TEST_PRIVILEGED") != "1" {
		t.Skip("needs root, iproute2 and nftables; set TEST_PRIVILEGED=1 to run it")
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("in namespaces of its own: %v\n%s", err, out)
	}
}

func run(t *testing.T, name string, args ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", name, args, err, out)
	}
}

func mountTmpfs(t *testing.T, dir, size string) {
	t.Helper()
	must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size))
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
}
