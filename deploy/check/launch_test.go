//go:build linux

package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"sidesign/config"
	"sidesign/internal/testkit"
)

const launchVariable = "CHECK_LAUNCH"

// A launch is a container, as a runtime is asked for it.
type launch struct {
	Root         string
	ReadOnlyRoot bool
	Binds        []bind
	Network      string // a network namespace's file, if not the tests' own
	UID, GID     int
	Groups       []int
	Args         []string
	Env          testkit.Env
}

type bind struct {
	Source, Target string
	ReadOnly       bool
}

// start runs the container as a child process, in a mount namespace of its own.
func (l launch) start(t *testing.T) *testkit.Process {
	t.Helper()
	spec, err := json.Marshal(l)
	must(t, err)
	p := testkit.Prepare(t, nil)
	p.Cmd.Path, p.Cmd.Args, p.Cmd.Err = "/proc/self/exe", l.Args, nil
	p.Cmd.Env = []string{launchVariable + "=" + string(spec)}
	p.Cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	p.URL, p.AdminURL = "http://127.0.0.1:8642", "http://127.0.0.1:8643"
	return p.Launch()
}

// finish runs the container to a successful end, and returns what it printed.
func (l launch) finish(t *testing.T) string {
	t.Helper()
	p := l.start(t)
	if code := p.Wait(); code != 0 {
		t.Fatalf("%q exited with %d: %s", l.Args, code, p.Stdout())
	}
	return p.Stdout()
}

// exec returns the same container with another command.
func (l launch) exec(args ...string) launch {
	l.Args = args
	return l
}

// against points a sidesign container at the sandbox, which is all that the
// checks ever change in one. It fails the test on a variable that nothing reads.
func (l launch) against(t *testing.T, services *testkit.Services) launch {
	t.Helper()
	known := " PATH GOMEMLIMIT HTTPS_PROXY NO_PROXY SSL_CERT_FILE KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT POD_NAME " +
		strings.NewReplacer("=", " ", "\n", " ").Replace(config.Help())
	for name := range l.Env {
		if !strings.Contains(known, " "+name+" ") {
			t.Errorf("%s is not a setting", name)
		}
	}
	l.Env = l.Env.With("SIDESIGN_ACHROMAT_URL", services.URL, "SIDESIGN_AIGENT_URL", services.URL)
	return l
}

// hostRoot stands in for an agent's image, which cannot be pulled: an empty
// root with this machine's programs.
func hostRoot(t *testing.T) launch {
	t.Helper()
	l := launch{Root: t.TempDir(), Env: testkit.Env{"PATH": "/usr/bin:/bin"}}
	must(t, os.Chmod(l.Root, 0o755))
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64", "/dev"} {
		if _, err := os.Stat(dir); err == nil {
			l.Binds = append(l.Binds, bind{dir, dir, true})
		}
	}
	return l
}

// enter is the child's side of start. It returns only if it fails.
func enter(spec string) error {
	var l launch
	if err := json.Unmarshal([]byte(spec), &l); err != nil {
		return err
	}
	if l.Args == nil { // It stands in for kubectl exec.
		l.Args = os.Args[1:]
	}
	binds := append([]bind{{l.Root, "/", l.ReadOnlyRoot}, {"/proc", "/proc", false}}, l.Binds...)
	for _, b := range binds {
		target := filepath.Join(l.Root, b.Target)
		if err := errors.Join(os.MkdirAll(target, 0o755), unix.Mount(b.Source, target, "", unix.MS_BIND, "")); err != nil {
			return fmt.Errorf("mount %s: %w", b.Target, err)
		}
	}
	for _, b := range binds {
		if !b.ReadOnly {
			continue
		}
		if err := unix.Mount("", filepath.Join(l.Root, b.Target), "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""); err != nil {
			return fmt.Errorf("make %s read-only: %w", b.Target, err)
		}
	}

	runtime.LockOSThread() // The network and no-new-privileges belong to the thread that calls exec.
	if l.Network != "" {
		network, err := unix.Open(l.Network, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err := errors.Join(err, unix.Setns(network, unix.CLONE_NEWNET)); err != nil {
			return fmt.Errorf("join the pod's network: %w", err)
		}
	}
	if err := errors.Join(
		unix.Chroot(l.Root), os.Chdir("/"), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		syscall.Setgroups(l.Groups), syscall.Setgid(l.GID), syscall.Setuid(l.UID),
	); err != nil {
		return err
	}
	var env []string
	for name, value := range l.Env {
		env = append(env, name+"="+value)
	}
	program := l.Args[0]
	if !filepath.IsAbs(program) {
		program = "/bin/" + program
	}
	return fmt.Errorf("exec %s: %w", program, syscall.Exec(program, l.Args, env))
}
