//go:build linux

package check

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

// A walkthrough runs the manual's commands as a platform team would, in one shell.
type walkthrough struct {
	t        *testing.T
	home     string
	services *testkit.Services
}

// run returns what the commands print. They have the variables and functions of those before them.
func (w walkthrough) run(commands ...string) string {
	w.t.Helper()
	// The system's openssl is the older one.
	script := "hash -p /usr/bin/openssl openssl; touch ~/shell; . ~/shell; set -a\n" + strings.Join(commands, "") +
		"[ $? = 0 ]; { export -p; declare -f; } >~/shell\n"
	out, err := withHooks(w.t, w.services, "env", "HOME="+w.home, "REGISTRY="+registry, "PATH="+builtImage(w.t).root+":"+os.Getenv("PATH"),
		"SIDESIGN_ACHROMAT_URL="+w.services.URL, "SIDESIGN_AIGENT_URL="+w.services.URL, "bash", "-euo", "pipefail", "-c", script)
	must(w.t, err)
	return out
}

// follow runs the commands under a heading, and returns what they print. A text block right after a block of commands is their output.
func (w walkthrough) follow(page, heading string) (printed string) {
	w.t.Helper()
	_, section, _ := strings.Cut(testkit.ReadFile(w.t, page), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?").FindAllStringSubmatch(section, -1)
	if blocks == nil || strings.Count(section, "```text") != strings.Count(section, "```\n\n```text") {
		w.t.Fatalf("%s has no commands under %s, or output that follows none", page, heading)
	}
	for _, block := range blocks {
		out, shown := w.run(block[1]), block[2]
		if shown != "" && !shows(shown, out) {
			w.t.Errorf("%s shows, under %s:\n%s\nThe commands print:\n%s", page, heading, shown, out)
		}
		printed += out
	}
	return printed
}

// shows reports whether the manual's text is the output, apart from spacing, times, ids and what an ellipsis leaves out.
func shows(shown, out string) bool {
	varies := regexp.MustCompile(`\d{4}-\d\d-\d\d[T ][\d:.]+Z?|\d\d:\d\d(:\d\d)?|[\w-]{32,}|/\S*/sidesign-fleet`)
	steady := func(text string) string { return strings.Join(strings.Fields(varies.ReplaceAllString(text, "?")), "") }
	pattern := strings.ReplaceAll(regexp.QuoteMeta(steady(shown)), "…", ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(steady(out))
}

func (w walkthrough) step(heading string) string {
	w.t.Helper()
	return w.follow("docs/fleet.md", heading)
}

func (w walkthrough) dayTwo(heading string) string {
	w.t.Helper()
	return w.follow("docs/runbook.md", heading)
}

// serveExec has `kubectl -n NAMESPACE exec OBJECT -- COMMAND` run in one of the node's containers, if there is such an object.
func (w walkthrough) serveExec(n node, container string) {
	w.t.Helper()
	spec, err := json.Marshal(n.launch(container).exec())
	must(w.t, err)
	testkit.WriteFile(w.t, w.home+"/container-"+n.name, string(spec))
	w.run(fmt.Sprintf(`kubectl() {
		[ "${3-}" = exec ] || { command kubectl "$@"; return; }
		command kubectl "$1" "$2" get "$4" >&2 && %s=$(<~/container-"$2") unshare --mount /proc/%d/exe "${@:6}"
	}
	`, launchVariable, os.Getpid()))
}

// Without this, a comparison that took any output would pass the walkthrough.
func TestShownOutputMayDifferOnlyInWhatVaries(t *testing.T) {
	const shown = "2026-01-02 10:17:23.804Z  billing  403 block\n…\n  rule  rules.toml:1\n"
	for out, want := range map[string]bool{
		"2027-03-04 08:00:01.002Z billing 403 block\n pod agent\n rule rules.toml:1\n": true,
		"2027-03-04 08:00:01.002Z search 403 block\n rule rules.toml:1\n":              false,
		"2027-03-04 08:00:01.002Z billing 403 block\n rule rules.toml:12\n":            false,
		"": false,
	} {
		testkit.Equal(t, out, shows(shown, out), want)
	}
}
