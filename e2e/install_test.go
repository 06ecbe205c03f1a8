//go:build unix

package e2e

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

const (
	blockingRules = "[[rule]]\ntools = [\"drop\"]\naction = \"block\"\nmessage = \"Ask the database team.\"\n"
	awkwardName   = "it's a ’$HOME’ `x` \"(&;) %PATH% \\ é"
)

// A developer has an empty home and a project, and sidesign and its rules are in a directory with an awkward name.
type developer struct {
	t                             *testing.T
	home, project, program, rules string
	env                           testkit.Env
}

func newDeveloper(t *testing.T) *developer {
	t.Helper()
	d := &developer{t: t, home: t.TempDir(), project: t.TempDir()}
	d.program, d.rules = d.copyProgram(strings.ReplaceAll(awkwardName, `\`, "")), filepath.Join(d.home, awkwardName+".toml")
	d.env = testkit.Env{"HOME": d.home}
	testkit.WriteFile(t, d.rules, blockingRules)
	return d
}

func (d *developer) copyProgram(dir string) string {
	d.t.Helper()
	path := filepath.Join(d.home, dir, "sidesign")
	testkit.Equal(d.t, "mkdir", os.MkdirAll(filepath.Dir(path), 0o700), nil)
	testkit.Equal(d.t, "link", os.Link(testkit.Binary(), path), nil)
	return path
}

// run runs sidesign in the project, and returns all that it prints. A negative exit accepts any code.
func (d *developer) run(exit int, args ...string) string {
	d.t.Helper()
	p := testkit.Prepare(d.t, d.env, args...)
	p.Cmd.Path, p.Cmd.Args[0], p.Cmd.Dir = d.program, d.program, d.project
	if got := p.Launch().Wait(); got != exit && exit >= 0 {
		d.t.Fatalf("%q exits with %d, want %d\n%s%s", args, got, exit, p.Stdout(), p.Logs())
	}
	return p.Stdout() + p.Logs()
}

func (d *developer) install(host string, flags ...string) string {
	d.t.Helper()
	return d.run(0, append([]string{"hook", "install", host, "--rules", d.rules}, flags...)...)
}

// call gives a tool call to a program that stands for the host, and returns its exit code and all that it prints.
func (d *developer) call(tool string, argv ...string) (int, string) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = slices.Concat(testkit.Prepare(d.t, d.env).Cmd.Env, []string{"POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off"})
	cmd.Stdin = strings.NewReader(hookInput(tool, "{}"))
	out, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(out)
}

func TestEachHostsHookGoesWhereTheHostLooksAndComesOutAgain(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for host, where := range map[string]struct{ user, project, variable, moved string }{
		"claude":  {".claude/settings.json", ".claude/settings.json", "CLAUDE_CONFIG_DIR", "settings.json"},
		"codex":   {".codex/hooks.json", ".codex/hooks.json", "CODEX_HOME", "hooks.json"},
		"copilot": {".copilot/hooks/sidesign.json", ".github/hooks/sidesign.json", "COPILOT_HOME", "hooks/sidesign.json"},
		"gemini":  {".gemini/settings.json", ".gemini/settings.json", "GEMINI_CLI_HOME", ".gemini/settings.json"},
		"opencode": {".config/opencode/plugins/sidesign.js", ".opencode/plugins/sidesign.js", "XDG_CONFIG_HOME",
			"opencode/plugins/sidesign.js"},
	} {
		d := newDeveloper(t)
		inAndOut := func(path string, flags ...string) {
			install := append([]string{"hook", "install", host}, flags...)
			testkit.Contains(t, d.run(0, append(install, "--dry-run")...), path+" would get")
			testkit.Contains(t, d.run(0, install...), path+" now has", "Achromat keeps it", "Left to do")
			testkit.Contains(t, testkit.ReadFile(t, path), "builtin:coding-agent")
			testkit.Contains(t, d.run(0, install...), "already has")
			testkit.Contains(t, d.run(0, append([]string{"hook", "uninstall", host}, flags...)...), "removed")
			_, err := os.Stat(path)
			testkit.Equal(t, path+" is gone", os.IsNotExist(err), true)
		}
		inAndOut(filepath.Join(d.home, where.user))
		inAndOut(filepath.Join(d.project, where.project), "--project")
		d.env[where.variable] = d.home + "/moved"
		inAndOut(filepath.Join(d.home, "moved", where.moved))
	}
}

func TestInstallRefusesAHookThatCouldNotWork(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t)
	testkit.Contains(t, d.run(2, "hook", "install", "emacs"), "claude, codex, copilot, gemini or opencode")
	testkit.Contains(t, d.run(2, "hook", "install", "claude", "--rules", "absent.toml"), filepath.Join(d.project, "absent.toml"))
	testkit.Contains(t, d.run(2, "hook", "install", "claude", "--central", "--rules", d.rules), "--central")
	testkit.Lacks(t, d.run(0, "hook", "install", "claude", "--central", "--dry-run"), "--rules")
	d.program = d.copyProgram("go-build42/b001/exe")
	testkit.Contains(t, d.run(1, "hook", "install", "claude"), "`go run`", "go install")
	_, err := os.Stat(d.home + "/.claude")
	testkit.Equal(t, "nothing is written", os.IsNotExist(err), true)
}

func TestInstallNamesTheLinkThatOutlivesAnUpgrade(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t)
	bin := t.TempDir()
	testkit.Equal(t, "link", os.Symlink(d.program, bin+"/sidesign"), nil)
	d.env["PATH"] = bin
	testkit.Contains(t, d.install("claude"), bin+"/sidesign hook")
}

// callPlugin is OpenCode's part: it loads the plugin, and gives it the call on standard input.
const callPlugin = `import { readFileSync } from "node:fs";
const { Sidesign } = await import("data:text/javascript," + encodeURIComponent(readFileSync(process.argv[1], "utf8")));
const before = (await Sidesign({ directory: "/" }))["tool.execute.before"];
await before({ tool: JSON.parse(readFileSync(0, "utf8")).tool_name }, { args: {} }).catch((error) => {
  console.error(error.message);
  process.exit(2);
});`

func TestAnInstalledHookFailsClosedUnlessItObserves(t *testing.T) {
	t.Parallel()
	for _, runner := range [][]string{
		{"sh", "-c"}, {"pwsh", "-NoProfile", "-NonInteractive", "-Command"}, {"node", "--input-type=module", "--eval", callPlugin},
	} {
		t.Run(runner[0], func(t *testing.T) {
			if runner[0] != "sh" && os.Getenv("TEST_CLIENTS") == "" {
				t.Skip("set TEST_CLIENTS=1")
			}
			t.Parallel()
			d := newDeveloper(t)
			for flag, stopped := range map[string]int{"--observe=false": 2, "--observe": 0} {
				argv := append(slices.Clone(runner), d.installFor(runner[0], flag))
				want := func(what, tool string, exit int, parts ...string) {
					t.Helper()
					got, out := d.call(tool, argv...)
					testkit.Equal(t, flag+", "+what+": "+out, got, exit)
					if exit != 0 {
						testkit.Contains(t, out, parts...)
					}
				}
				want("no rule fits", "read", 0)
				want("a block", "drop", stopped, "Ask the database team.")
				testkit.Equal(t, "remove", os.Remove(d.program), nil)
				want("no program", "read", stopped, "sidesign")
				testkit.Equal(t, "a crash", os.WriteFile(d.program, []byte("#!/bin/sh\nkill -9 $$\n"), 0o700), nil)
				want("a crash", "read", stopped)
				d = newDeveloper(t)
			}
		})
	}
}

// installFor installs a hook that the runner can start, and returns the runner's last argument.
func (d *developer) installFor(runner, flag string) string {
	d.t.Helper()
	if runner == "node" {
		d.install("opencode", flag)
		return d.home + "/.config/opencode/plugins/sidesign.js"
	}
	d.install("copilot", flag) // It has a line for each shell.
	var file struct {
		Hooks struct {
			PreToolUse []struct{ Bash, PowerShell string }
		}
	}
	testkit.Equal(d.t, "JSON", json.Unmarshal([]byte(testkit.ReadFile(d.t, d.home+"/.copilot/hooks/sidesign.json")), &file), nil)
	if runner == "pwsh" {
		return file.Hooks.PreToolUse[0].PowerShell
	}
	return file.Hooks.PreToolUse[0].Bash
}

func TestDoctorWarnsOfAHookThatWouldNotRun(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for _, c := range []struct{ host, file, old, content, want string }{
		{host: "claude", want: "runs the hook, and its rules load"},
		{host: "opencode", want: "runs the hook, and its rules load"},
		{host: "codex", want: "until you trust it"},
		{"codex", ".codex/config.toml", "", "[features]\nhooks = false\n", "features.hooks"},
		{"claude", awkwardName + ".toml", "", "[[rule]]\ntols = 1\n", "its rules do not load"},
		{"claude", ".claude/settings.json", "/sidesign' hook", "/gone' hook", "is missing"},
		{"claude", ".claude/settings.json", `"timeout": 60`, `"timeout": 5`, "timeout is too short"},
		{"claude", ".claude/settings.json", `"hooks": [`, `"matcher": "Bash", "hooks": [`, "only the tools that fit"},
		{"claude", ".claude/settings.json", " || exit 2", "", "written by hand"},
		{"claude", ".claude/settings.json", "{", "{,", "not plain JSON"},
		{"claude", ".claude/settings.json", "{", `{"disableAllHooks": true,`, "take disableAllHooks out"},
		{"copilot", ".copilot/settings.json", "", `{"disableAllHooks": true}`, "take disableAllHooks out"},
		{"gemini", ".gemini/settings.json", "{", `{"hooksConfig": {"enabled": false},`, "take hooksConfig.enabled out"},
		{"gemini", ".gemini/settings.json", "{", `{"hooksConfig": {"disabled": ["sidesign"]},`, "hooksConfig.disabled"},
	} {
		d := newDeveloper(t)
		d.install(c.host)
		if path := filepath.Join(d.home, c.file); c.old != "" {
			testkit.WriteFile(t, path, strings.Replace(testkit.ReadFile(t, path), c.old, c.content, 1))
		} else if c.file != "" {
			testkit.WriteFile(t, path, c.content)
		}
		out := d.run(-1, "doctor", "--json")
		testkit.Contains(t, out, c.want)
		testkit.Equal(t, cmp.Or(c.content, c.host)+" passes", strings.Contains(out, "runs the hook"), strings.HasPrefix(c.want, "runs"))
	}
}

func TestInstallSaysWhichHostsMissAProjectsHookInASubdirectory(t *testing.T) {
	t.Parallel()
	for host, misses := range map[string]bool{"claude": true, "gemini": true, "codex": false, "opencode": false} {
		for flag, isProject := range map[string]bool{"--project": true, "--project=false": false} {
			p := testkit.Prepare(t, nil, "hook", "install", host, flag)
			p.Cmd.Dir = t.TempDir()
			testkit.Equal(t, "exit code", p.Launch().Wait(), 0)
			testkit.Equal(t, host+" "+flag, strings.Contains(p.Stdout(), "starts in a subdirectory"), misses && isProject)
		}
	}
}
