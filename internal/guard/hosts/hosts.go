// Package hosts knows the coding agents that can run sidesign as a hook: what each sends, and how each is answered.
package hosts

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
)

// A Host is a coding agent, by the name that --host takes.
// The zero Host is any of them: it blocks by its exit code alone, and never asks.
type Host string

// The hosts.
const (
	Claude   Host = "claude"
	Codex    Host = "codex"
	Copilot  Host = "copilot"
	Gemini   Host = "gemini"
	OpenCode Host = "opencode"
)

// All returns the hosts.
func All() []Host { return []Host{Claude, Codex, Copilot, Gemini, OpenCode} }

// Named returns the host of that name, or the zero Host for "".
func Named(name string) (Host, error) {
	if name != "" && !slices.Contains(All(), Host(name)) {
		return "", fmt.Errorf("there is no host called %q; use claude, codex, copilot, gemini or opencode", name)
	}
	return Host(name), nil
}

// exitBlock is the exit code by which a hook stops a call in every host. Go's runtime gives it for a panic too.
const exitBlock = 2

// A permission is a hook's decision, as Copilot reads it.
type permission struct {
	Decision string `json:"permissionDecision"`
	Reason   string `json:"permissionDecisionReason"`
}

// An eventPermission is the same, as Claude Code reads it.
type eventPermission struct {
	Event string `json:"hookEventName"`
	permission
}

type claudeReply struct {
	ForEvent eventPermission `json:"hookSpecificOutput"`
}

type geminiReply struct {
	Decision string `json:"decision"`
	Reason   string `json:"reason"`
}

// Stop tells the host that the call must not run, and the model why. It returns the exit code.
func (h Host) Stop(stdout, stderr io.Writer, message string) (exitCode int) {
	fmt.Fprintln(stderr, message)
	// The exit code stops the call even if standard output cannot be written. Some hosts look for the reason there.
	switch h {
	case Copilot, Claude: // Copilot loads Claude Code's settings too, and drops the reason if the reply has hookSpecificOutput.
		_ = json.NewEncoder(stdout).Encode(permission{"deny", message})
	case Gemini:
		_ = json.NewEncoder(stdout).Encode(geminiReply{"deny", message})
	}
	return exitBlock
}

// Ask has the host put the call to the person, and returns the exit code. It is only for an [Input] with CanAsk.
func (h Host) Ask(stdout io.Writer, message string) (exitCode int) {
	ask := claudeReply{eventPermission{"PreToolUse", permission{"ask", message}}}
	if h != Claude || json.NewEncoder(stdout).Encode(ask) != nil {
		return exitBlock
	}
	return 0
}
