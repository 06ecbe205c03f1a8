package install_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/guard/hosts"
	"sidesign/internal/guard/hosts/install"
	"sidesign/internal/testkit"
	"sidesign/internal/text/textfile"
)

func lineFor(host hosts.Host, rules ...string) install.Line {
	return install.NewLine("/bin/sidesign", host, install.Options{Rules: rules})
}

func fileWith(t *testing.T, host hosts.Host, content string) install.File {
	t.Helper()
	f := install.File{Host: host, Path: filepath.Join(t.TempDir(), "settings.json")}
	testkit.WriteFile(t, f.Path, content)
	return f
}

// mustInstall returns the file's content afterwards.
func mustInstall(t *testing.T, f install.File, line install.Line, wantChange bool) string {
	t.Helper()
	changed, err := f.Install(line, false)
	testkit.Equal(t, "the error", err, nil)
	testkit.Equal(t, "changed", changed, wantChange)
	return testkit.ReadFile(t, f.Path)
}

func mustUninstall(t *testing.T, f install.File, wantChange bool) {
	t.Helper()
	changed, err := f.Uninstall()
	testkit.Equal(t, "the error", err, nil)
	testkit.Equal(t, "changed", changed, wantChange)
}

func TestOtherSettingsStayByteForByte(t *testing.T) {
	const others = `[{"matcher":"Bash","hooks":[{"type":"command","command":"sidesign hook --rules r.toml || exit 2"}]},7,{"hooks":null}]`
	for host, event := range map[hosts.Host]string{
		hosts.Claude: "PreToolUse", hosts.Codex: "PreToolUse", hosts.Copilot: "preToolUse", hosts.Gemini: "BeforeTool",
	} {
		for _, content := range []string{
			`{"z":1.50,"a":"\u00e9<]}"}`,
			`{"hooks":{"Stop":[]},"a":{"hooks":{}}}`,
			`{"a":[],"hooks":{"` + event + `":` + others + `,"Stop":[]},"z":null}`,
		} {
			var indented bytes.Buffer
			testkit.Equal(t, "indent", json.Indent(&indented, []byte(content), "", "  "), nil)
			spread := indented.String() + "\n"
			for _, before := range []string{
				content, spread, strings.ReplaceAll(spread, "  ", "\t"), "\uFEFF" + strings.ReplaceAll(spread, "\n", "\r\n"),
			} {
				f := fileWith(t, host, before)
				mustUninstall(t, f, false)
				first := mustInstall(t, f, lineFor(host, "a"), true)
				testkit.Equal(t, "valid "+first, json.Valid([]byte(textfile.Text([]byte(first)))), true)
				testkit.Equal(t, "a second time", mustInstall(t, f, lineFor(host, "a"), false), first)
				testkit.Equal(t, "other rules", mustInstall(t, f, lineFor(host, "b"), true), strings.ReplaceAll(first, "--rules a", "--rules b"))
				if strings.Contains(before, "\r") {
					testkit.Equal(t, "line ends", strings.Count(first, "\r\n"), strings.Count(first, "\n"))
				}
				mustUninstall(t, f, true)
				testkit.Equal(t, "afterwards", testkit.ReadFile(t, f.Path), before)
			}
		}
	}
}

func TestTheHookTakesTheFilesIndentation(t *testing.T) {
	got := mustInstall(t, fileWith(t, hosts.Gemini, "{\n\t\"a\": 1\n}"), lineFor(hosts.Gemini), true)
	testkit.Equal(t, "the file", got, `{
	"a": 1,
	"hooks": {
		"BeforeTool": [
			{
				"hooks": [
					{
						"name": "sidesign",
						"type": "command",
						"command": "/bin/sidesign hook --host gemini || exit 2",
						"timeout": 60000
					}
				]
			}
		]
	}
}`)
}

func TestAHookThatSharesTheGroupStays(t *testing.T) {
	const ours, theirs = `{"command":"/old hook --host codex || exit 2"}`, `{"command":"/x hook --host codex | tee log || exit 2"}`
	f := fileWith(t, hosts.Codex, `{"hooks":{"PreToolUse":[{"hooks":[`+ours+`, `+theirs+`]},{"matcher":"","hooks":[`+ours+`]}]}}`)
	testkit.Lacks(t, mustInstall(t, f, lineFor(hosts.Codex), true), "/old", "matcher")
	mustUninstall(t, f, true)
	testkit.Equal(t, "afterwards", testkit.ReadFile(t, f.Path), `{"hooks":{"PreToolUse":[{"hooks":[`+theirs+`]}]}}`)
}

func TestAFileThatCannotBeReadIsRefusedUntouched(t *testing.T) {
	for content, want := range map[string]string{
		"{\n// mine\n}": "line 2 is not plain JSON", `{"a":1,}`: "line 1", `{"a":`: "line 1", `{} {}`: "line 1", "\xff\xfe{\x00}\x00": "line 1",
		`[]`: "not a JSON object", `{"hooks":[]}`: "must start with {", `{"hooks":{"PreToolUse":null}}`: "must start with [",
		`{"hooks":{},"hooks":{}}`: `"hooks" twice`,
	} {
		for host, want := range map[hosts.Host]string{hosts.Claude: want, hosts.OpenCode: "not the plugin"} {
			f := fileWith(t, host, content)
			_, installErr := f.Install(lineFor(host), false)
			_, uninstallErr := f.Uninstall()
			if installErr == nil || uninstallErr == nil {
				t.Fatalf("%s took %q", host, content)
			}
			testkit.Contains(t, installErr.Error(), f.Path, want)
			testkit.Equal(t, "the file", testkit.ReadFile(t, f.Path), content)
		}
	}
}

func TestALinkAndAModeAreKept(t *testing.T) {
	target := fileWith(t, hosts.Claude, "{}\n")
	link := install.File{Host: hosts.Claude, Path: filepath.Join(t.TempDir(), "link.json")}
	testkit.Equal(t, "chmod", os.Chmod(target.Path, 0o664), nil)
	testkit.Equal(t, "link", os.Symlink(target.Path, link.Path), nil)
	mustInstall(t, link, lineFor(hosts.Claude), true)
	testkit.Contains(t, testkit.ReadFile(t, target.Path), "--host claude")
	mustUninstall(t, link, true)
	info, _ := os.Stat(target.Path)
	testkit.Equal(t, "the mode", info.Mode(), 0o664)
	destination, _ := os.Readlink(link.Path)
	testkit.Equal(t, "the link", destination, target.Path)

	refused := func(want string) {
		t.Helper()
		if _, err := link.Install(lineFor(hosts.Claude), false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	testkit.Equal(t, "chmod", os.Chmod(target.Path, 0o444), nil)
	refused("read-only")
	testkit.Equal(t, "remove", os.Remove(target.Path), nil)
	refused("missing")
}
