//go:build linux

package hosts

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

const (
	blockedCommand = "kubectl delete namespace production"
	allowedCommand = "kubectl rollout restart deployment/web"

	// What Achromat says of the blocked command and of the blocked MCP tool.
	commandReason = "Only the platform team deletes a namespace"
	toolReason    = "Take a backup before dropping a table"
)

// A machine is a developer's: an empty home, a project, a stand-in for kubectl and an MCP server called db.
type machine struct {
	t             *testing.T
	home, project string
	env           testkit.Env
	services      *testkit.Services
	mcpURL        string
	record        string // the file in which the stand-ins write what they were asked to do
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	if os.Getenv(offlineVariable) == "" {
		t.Skip("needs the hosts that .ci/hosts installs; set TEST_HOSTS=1")
	}
	t.Parallel()
	// A short path, since hosts make sockets below it.
	root, err := os.MkdirTemp("", "host")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	m := &machine{t: t, home: root + "/home", project: root + "/project", record: root + "/ran"}
	m.services = testkit.NewServices(t, sandbox.Options{})
	path := root + "/bin:" + os.Getenv("PATH")
	m.env = m.services.Env().With("HOME", m.home, "TMPDIR", root+"/tmp", "PATH", path,
		"SHELL", "/bin/bash", "LANG", "C.UTF-8", "DO_NOT_TRACK", "1")

	m.write(m.record, "")
	m.write(root+"/tmp/.keep", "")
	m.write(root+"/bin/kubectl", fmt.Sprintf("#!/bin/sh\necho kubectl \"$@\" >>%s\n", m.record))
	m.write(m.home+"/.profile", fmt.Sprintf("PATH='%s'\n", path)) // A login shell forgets the PATH that it was given.
	m.write(m.project+"/README.md", "A project.\n")
	m.run("git", "init", "--quiet")
	m.serveMCP()
	m.trustReceipts()
	m.forbid("execute_command", object{"/command": "delete namespace"}, commandReason)
	m.forbid("drop_table", object{"/table": "orders"}, toolReason)
	return m
}

func (m *machine) serveMCP() {
	type arguments struct {
		Table string `json:"table"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "db", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "drop_table", Description: "Drops a table"},
		func(_ context.Context, _ *mcp.CallToolRequest, in arguments) (*mcp.CallToolResult, any, error) {
			record, err := os.OpenFile(m.record, os.O_APPEND|os.O_WRONLY, 0)
			if err != nil {
				return nil, nil, err
			}
			defer record.Close()
			_, err = fmt.Fprintln(record, "drop_table", in.Table)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "Dropped."}}}, nil, err
		})
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	m.t.Cleanup(listener.Close)
	m.mcpURL = listener.URL
}

// trustReceipts has the hook take the sandbox's signature for Achromat's.
func (m *machine) trustReceipts() {
	var key struct {
		Kid    string
		Public string `json:"public_key"`
	}
	testkit.Do(m.t, http.MethodGet, m.services.URL+"/sandbox/receipt-key", "").OK().Decode(&key)
	m.env = m.env.With("SIDESIGN_RECEIPT_KEYS", key.Kid+"="+key.Public)
}

// forbid makes Achromat block the calls of a tool whose arguments match.
func (m *machine) forbid(tool string, matches object, reason string) {
	rule := object{"domain": "devsecops", "tool": tool, "matches": matches, "steering_directive": reason}
	testkit.Do(m.t, http.MethodPost, m.services.URL+"/sandbox/rules", asJSON(rule)).OK()
}

// write makes a file that may be run, and its directory.
func (m *machine) write(path, content string) {
	m.t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		m.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		m.t.Fatal(err)
	}
}

// command returns a program that will run in the project. The test's end kills it, and its children.
func (m *machine) command(argv ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(m.t.Context(), 3*time.Minute)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	m.t.Cleanup(cancel)
	for name, value := range m.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Dir, cmd.WaitDelay, cmd.SysProcAttr = m.project, time.Second, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// run runs a program in the project, and returns its output. The program must succeed.
func (m *machine) run(argv ...string) string {
	m.t.Helper()
	cmd := m.command(argv...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || !cmd.ProcessState.Success() {
		m.t.Fatalf("%q: %v\n%s", argv, err, out)
	}
	if len(out) > 0 {
		m.t.Logf("%s says:\n%s", filepath.Base(argv[0]), out)
	}
	return string(out)
}

// install adds the hook to a host's settings, with a rules file of the user's own before the built-in rules.
func (m *machine) install(host, rules string, flags ...string) {
	m.t.Helper()
	file := m.home + "/rules.toml"
	m.write(file, rules)
	m.run(append([]string{testkit.Binary(), "hook", "install", host, "--rules", file, "--rules", "builtin:coding-agent"}, flags...)...)
}

// ran returns what the stand-ins have been asked to do, with "; " between the calls.
func (m *machine) ran() string {
	m.t.Helper()
	return strings.ReplaceAll(strings.TrimSpace(testkit.ReadFile(m.t, m.record)), "\n", "; ")
}

func (m *machine) hasRun() bool { return m.ran() != "" }
