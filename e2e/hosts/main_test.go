//go:build linux

// Package hosts runs the hook in real agent hosts, each against a scripted model. .ci/hosts installs them.
package hosts

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"sidesign/internal/testkit"
)

// offlineVariable tells the test program that it is the copy inside the namespaces.
const offlineVariable = "TEST_HOSTS_OFFLINE"

func TestMain(m *testing.M) {
	var err error
	switch {
	case os.Getenv("TEST_HOSTS") != "1":
		m.Run() // Every test skips.
	case os.Getenv(offlineVariable) == "":
		err = runOffline()
	default:
		if err = raiseLoopback(); err == nil {
			testkit.Main(m)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "the tests in a network namespace:", err)
		os.Exit(1)
	}
}

// runOffline runs the tests again as an ordinary user, in a network namespace that has only loopback.
func runOffline() error {
	// Inside, the hosts cannot fetch anything, and neither can the build.
	if out, err := exec.Command("go", "list", "-deps", "sidesign").CombinedOutput(); err != nil {
		return errors.New(string(out))
	}
	dir, err := os.MkdirTemp("", "hosts")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) // A host may write to its home as it dies, after its test has cleaned up.
	const user = 1000
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), offlineVariable+"=1", "TMPDIR="+dir), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
	}
	return cmd.Run()
}

func raiseLoopback() error {
	return exec.Command("ip", "link", "set", "lo", "up").Run()
}
