//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

func TestThePythonAndTypeScriptSDKsUseTheTools(t *testing.T) {
	if os.Getenv("TEST_CLIENTS") != "1" {
		t.Skip("set TEST_CLIENTS=1, with a python3 that has mcp 1.x, and NODE_PATH naming a node_modules that has @modelcontextprotocol/client")
	}
	t.Parallel()
	script := nodeScript(t, "tools_client.mjs")
	proxy, _ := sidecar(t)

	const older = "2025-03-26 2025-06-18 2025-11-25"
	for _, sdk := range []struct{ program, script, revisions string }{
		{"python3", "testdata/tools_client.py", older},
		{"node", script, older + " 2026-07-28"},
	} {
		for revision := range strings.FieldsSeq(sdk.revisions) {
			for transport, server := range map[string][]string{"stdio": {testkit.Binary(), "mcp"}, "HTTP": {proxy.URL + pathTools}} {
				t.Run(sdk.program+" "+revision+" "+transport, func(t *testing.T) {
					var logs strings.Builder
					cmd := exec.CommandContext(t.Context(), sdk.program, append([]string{sdk.script, revision}, server...)...)
					cmd.Env, cmd.Stderr = proxy.Cmd.Env, &logs
					out, err := cmd.Output()
					if err != nil {
						t.Errorf("%v: %s", err, &logs)
					}
					testkit.Equal(t, "output", string(out), "revision "+revision+"\ntools "+allTools+"\nresult BLOCK\nfailure DOMAIN_UNKNOWN\n")
				})
			}
		}
	}
}
