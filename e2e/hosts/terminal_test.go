//go:build linux

package hosts

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"sidesign/internal/testkit"
)

// A terminal is a program that a person works with, under a tmux server of its own.
type terminal struct {
	m      *machine
	socket string
}

func (m *machine) openTerminal(argv ...string) terminal {
	m.t.Helper()
	term := terminal{m, m.home + "/tmux"}
	m.run(append([]string{"tmux", "-S", term.socket, "-u", "new-session", "-d", "-x", "110", "-y", "50"}, argv...)...)
	m.t.Cleanup(func() {
		if m.t.Failed() {
			m.t.Logf("the last screen:\n%s", term.screen())
		}
		_ = exec.Command("tmux", "-S", term.socket, "kill-server").Run()
	})
	return term
}

func (term terminal) screen() string {
	out, _ := exec.Command("tmux", "-S", term.socket, "capture-pane", "-p").CombinedOutput()
	return strings.TrimSpace(string(out))
}

// waitFor waits until the screen shows each of the texts, wherever its lines break.
func (term terminal) waitFor(texts ...string) {
	term.m.t.Helper()
	var screen string
	testkit.Eventually(term.m.t, fmt.Sprintf("a screen with %q", texts), func() bool {
		screen = term.screen()
		words := strings.Join(strings.Fields(strings.ReplaceAll(screen, "│", "")), " ")
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(words, text) })
	})
	term.m.t.Logf("the screen:\n%s", screen)
}

// pressUntil presses a key each second until it has had its effect. A prompt ignores keys for its first moments.
func (term terminal) pressUntil(key string, hasEffect func() bool) {
	term.m.t.Helper()
	var pressed time.Time
	testkit.Eventually(term.m.t, "the effect of the key "+key, func() bool {
		if hasEffect() {
			return true
		}
		if time.Since(pressed) > time.Second {
			term.m.run("tmux", "-S", term.socket, "send-keys", key)
			pressed = time.Now()
		}
		return false
	})
}

// waitForPrompt waits until Claude Code asks whether a call may run, and gives the hook's reason.
func (term terminal) waitForPrompt(reason string) {
	term.m.t.Helper()
	term.waitFor("requires confirmation", reason, "1. Yes")
}

func (term terminal) answerYes(hasRun func() bool) {
	term.m.t.Helper()
	term.pressUntil("Enter", hasRun)
}

// answerNo refuses a shell command, which ends Claude Code's turn.
func (term terminal) answerNo() {
	term.m.t.Helper()
	term.pressUntil("2", func() bool { return strings.Contains(term.screen(), "Interrupted") })
	term.waitFor("Interrupted")
}
