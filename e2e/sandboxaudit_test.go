//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

func TestASandboxLeavesARealAuditFileAlone(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "audit.jsonl")
	refused := func(cause string) {
		t.Helper()
		before := testkit.ReadFile(t, file)
		for _, args := range [][]string{{"serve", "--sandbox"}, {"mcp", "--sandbox"}, {"run", "--sandbox", "--", "true"}} {
			p := testkit.Run(t, testkit.Env{"SIDESIGN_AUDIT_FILE": file}, args...)
			testkit.Equal(t, "exit code", p.Wait(), 2)
			testkit.Contains(t, p.Logs(), "SIDESIGN_AUDIT_FILE", cause, "name another file")
		}
		testkit.Equal(t, "the file", testkit.ReadFile(t, file), before)
	}
	p, _ := sidecar(t, "SIDESIGN_AUDIT_FILE", file)
	refused("of a real sidesign") // It has no record yet.
	testkit.Do(t, "POST", p.URL+pathCalibrate, testkit.AllowedCall).OK()
	refused("holds real records")
	p.Stop()
	testkit.WriteFile(t, file, "") // as after a rotation
	refused("of a real sidesign")
}

func TestASandboxsRecordsSaySo(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	file := filepath.Join(t.TempDir(), "audit.jsonl")
	env := testkit.Env{"SIDESIGN_AUDIT_FILE": file}
	for range 2 { // One sandbox may follow another.
		p := testkit.Start(t, env, "serve", "--sandbox")
		testkit.Do(t, "POST", p.URL+pathCalibrate, testkit.AllowedCall).OK()
		p.Stop()
	}
	testkit.Equal(t, "marked records", strings.Count(testkit.ReadFile(t, file), `"source":"sandbox"`), 4)
	testkit.Contains(t, testkit.Run(t, env, "audit", "show").Stdout(), "to the sandbox", "from the sandbox")
	testkit.Contains(t, testkit.Run(t, env, "audit", "verify").Stdout(), "all intact", "made up: 4")

	p := testkit.Run(t, env, "serve")
	testkit.Equal(t, "exit code of a real sidesign", p.Wait(), 2)
	testkit.Contains(t, p.Logs(), "holds a sandbox's records")

	if err := os.Remove(file); err != nil {
		t.Fatal(err)
	}
	p, _ = sidecar(t, "SIDESIGN_AUDIT_FILE", file)
	testkit.Do(t, "POST", p.URL+pathCalibrate, testkit.AllowedCall).OK()
	testkit.Lacks(t, testkit.Run(t, env, "audit", "verify").Stdout(), "made up", "follows one that is not here")
}
