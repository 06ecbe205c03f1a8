package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/testkit"
)

// offline runs one of testdata's scripts in a network namespace that has only loopback, in a new directory.
// The script is given sidesign's path and a rules file by which a call of the tool is blocked if it says "forbidden".
func offline(t *testing.T, script, tool, pointer string) (output, dir string) {
	t.Helper()
	if os.Getenv("TEST_CLIENTS") != "1" || os.Getenv("TEST_PRIVILEGED") != "1" {
		t.Skip("needs root and the npm packages of .ci/run in NODE_PATH; set TEST_CLIENTS=1 and TEST_PRIVILEGED=1")
	}
	t.Parallel()
	dir, home := t.TempDir(), t.TempDir()
	rule := fmt.Sprintf("[[rule]]\ntools = [%q]\ndomain = 'devsecops'\ntask = 'Change a file on this machine'\n", tool)
	testkit.WriteFile(t, home+"/rules.toml",
		fmt.Sprintf("%smatch = {%q = 'forbidden'}\nfacts = {review_evidence = '[UNVERIFIED_STATE]'}\n%[1]s", rule, pointer))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", `ip link set lo up && exec node "$@"`, "sh",
		nodeScript(t, script), testkit.Binary(), home+"/rules.toml")
	cmd.Env = []string{"PATH=" + os.Getenv("NODE_PATH") + "/.bin:" + os.Getenv("PATH"), "HOME=" + home}
	cmd.Dir, cmd.WaitDelay, cmd.SysProcAttr = dir, time.Second, &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out), dir
}

func TestRealMCPServersWorkBehindTheWrapperAndABlockedWriteLeavesNoFile(t *testing.T) {
	out, dir := offline(t, "guarded_servers.mjs", "write_file", "/path")
	testkit.Contains(t, out, "forbidden.txt: stopped This tool call was blocked", "allowed.txt: ran",
		"progress: 2", "sampled: true", "resource read: true")
	testkit.Equal(t, "files", namesIn(dir), "allowed.txt")
}
