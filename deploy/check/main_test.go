//go:build linux

// Package check proves what can be proved of the deployment files without a
// cluster. Run it with .ci/deploy, which installs the tools.
//
// A real API server and real controllers turn the manifests into pods. In the
// kubelet's place, kubelet_test.go starts those pods' containers from the image
// that the real Dockerfile builds. Pods use their real ports, so tests run in turn.
package check

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const (
	// podIP stands for a pod's address: not loopback, so only a listener that a kubelet could reach answers there.
	podIP = "192.0.2.10"

	// sidecarURL is where an agent finds its sidecar.
	sidecarURL = "http://127.0.0.1:8642"

	// registry stands in image names. Nothing is pulled.
	registry = "registry.invalid"

	isolatedVariable = "CHECK_ISOLATED"

	pathMe        = "/api/v1/agents/me"
	pathRegister  = "/api/v1/agents/register"
	pathRecall    = "/api/v1/recall"
	pathCalibrate = "/api/v1/calibrate"
	pathKey       = "/v0/key"
	pathNext      = "/v0/tablet/next"
)

func TestMain(m *testing.M) {
	var err error
	switch spec := os.Getenv(launchVariable); {
	case spec != "":
		err = enter(spec)
	case os.Getenv(isolatedVariable) == "":
		err = isolate()
	default:
		if err = prepare(); err == nil {
			os.Exit(m.Run())
		}
	}
	fmt.Fprintln(os.Stderr, "check:", err)
	os.Exit(1)
}

// isolate runs the tests again in namespaces of their own. Nothing in them can
// reach a real service, and no server, mount or temporary file outlives them.
func isolate() error {
	scratch, err := os.MkdirTemp("", "sidesign-check-")
	if err != nil {
		return err
	}
	cmd := exec.Command("unshare", append([]string{"--net", "--pid", "--mount-proc", "--kill-child"}, os.Args...)...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1", "TMPDIR="+scratch)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err = cmd.Run()
	_ = os.Remove(scratch)
	if err == nil {
		os.Exit(0)
	}
	return err
}

func prepare() error {
	syscall.Umask(0o022)
	if err := syscall.Mount("scratch", os.TempDir(), "tmpfs", 0, "mode=0755"); err != nil {
		return err
	}
	for _, args := range [][]string{{"link", "set", "lo", "up"}, {"address", "add", podIP + "/32", "dev", "lo"}} {
		if out, err := exec.Command("ip", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("ip: %w: %s", err, out)
		}
	}
	for name, value := range map[string]string{
		"KUBECONFIG": scratch("kubeconfig"), "KUBECACHEDIR": scratch("kubectl"),
		"HELM_CACHE_HOME": scratch("helm"), "HELM_CONFIG_HOME": scratch("helm"), "HELM_DATA_HOME": scratch("helm"),
		"NO_PROXY": "*", "no_proxy": "*",
	} {
		_ = os.Setenv(name, value)
	}
	return os.Chdir("../..")
}

// scratch returns a path for something that several tests share.
func scratch(name string) string { return filepath.Join(os.TempDir(), name) }

// try runs a tool and returns its standard output. The error quotes all that it printed.
func try(stdin string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(args, " "), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

func pipe(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	out, err := try(stdin, args...)
	must(t, err)
	return out
}

func run(t *testing.T, args ...string) string {
	t.Helper()
	return pipe(t, "", args...)
}

// refused fails the test unless the tool fails, and gives the reason.
func refused(t *testing.T, reason, stdin string, args ...string) {
	t.Helper()
	_, err := try(stdin, args...)
	if err == nil {
		t.Fatalf("%q succeeded, want a refusal about %s", args, reason)
	}
	if _, printed, _ := strings.Cut(err.Error(), "\n"); !strings.Contains(printed, reason) {
		t.Errorf("want a refusal about %s, got %v", reason, err)
	}
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &v))
	return v
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// find returns the first item that matches, or fails the test.
func find[T any](t *testing.T, what string, items []T, match func(T) bool) T {
	t.Helper()
	i := slices.IndexFunc(items, match)
	if i < 0 {
		t.Fatalf("there is no %s", what)
	}
	return items[i]
}

// A fixture is made by the first test that needs it, and kept for the rest.
type fixture[T any] struct {
	tried, made bool
	value       T
}

func (f *fixture[T]) get(t *testing.T, create func(*testing.T) T) T {
	t.Helper()
	if !f.tried {
		f.tried = true
		f.value = create(t)
		f.made = true
	}
	if !f.made {
		t.Fatal("an earlier test failed to set this one up")
	}
	return f.value
}
