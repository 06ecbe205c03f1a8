package rules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// MaxToolName is far more than any host allows. It bounds the readings of a name.
const MaxToolName = 1 << 10

var errTools = errors.New(`tools must list names one by one, with * for anything, as in ["Bash", "run_shell_*"]`)

// checkTool refuses a name that no tool would have, since the tool that was meant would run unchecked.
func checkTool(name string) error {
	if name = strings.TrimSpace(name); name == "" {
		return errTools
	}
	if tool, _, ok := strings.Cut(strings.ReplaceAll(name, "(", ":"), ":"); ok && isAmong(tool, "Bash", "PowerShell") {
		return fmt.Errorf(`%w; %+q is a host's way to name commands, so write them as in commands = ["git push"]`, errTools, name)
	}
	if server, ok := strings.CutPrefix(name, "mcp__"); ok && !strings.Contains(server, "__") && !strings.Contains(server, "*") {
		return fmt.Errorf("%+q names a server, and would fit no tool; write %+q for all of its tools", name, name+"__*")
	}
	for _, r := range name {
		switch {
		case pasted(r) != "":
			return fmt.Errorf("the name %+q has %s in it, and would fit no tool; take that out", name, pasted(r))
		case '！' <= r && r <= '～':
			return fmt.Errorf("the name %q has a full-width character (%c) in it, and would fit no tool; type it in ASCII", name, r)
		case r == ' ':
			return fmt.Errorf("%w; %q has a space in it, so make it two names, or write * for the space", errTools, name)
		case !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Number) && !strings.ContainsRune("*_-.:/@#=~", r):
			return fmt.Errorf("%w; %q has %q in it", errTools, name, r)
		}
	}
	return nil
}

// toolMatcher returns what tells whether a tool has the name. Some servers ignore a name's case.
func toolMatcher(name string) func(tool string) bool {
	if name = strings.TrimSpace(name); !strings.Contains(name, "*") {
		return func(tool string) bool { return strings.EqualFold(tool, name) }
	}
	expression := sync.OnceValue(func() *regexp.Regexp {
		// Whoever types .* may mean an expression.
		return regexp.MustCompile(`(?is)^` + strings.NewReplacer(`\.\*`, ".*", `\*`, ".*").Replace(regexp.QuoteMeta(name)) + `$`)
	})
	return func(tool string) bool { return expression().MatchString(tool) }
}

func (r *Rule) names(tool string) bool {
	if len(r.tools) == 0 {
		return isShellTool(tool)
	}
	return slices.ContainsFunc(r.tools, func(fits func(string) bool) bool { return fits(tool) })
}

func isAmong(name string, names ...string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

// policyName returns the name to send for a tool that the rule names. Achromat
// chooses the policy by the exact name, and its own names are in lower case.
func (r *Rule) policyName(tool string) string {
	tool = withoutKnownPrefix(tool)
	if lower := strings.ToLower(tool); slices.Contains(r.Tools, lower) {
		return lower
	}
	return tool
}

// knownNames returns what a tool is surely called: its whole name, and then that without a host's known prefix.
func knownNames(tool string) []string {
	tool = unpadded(tool)
	return slices.Compact([]string{tool, withoutKnownPrefix(tool)})
}

// guessedNames returns what is left of a tool's name without each start that may be a host's prefix, the longest first.
func guessedNames(tool, host string) (names []string) {
	tool = unpadded(tool)
	name, separator := tool, "-" // Copilot's SERVER-TOOL
	if bare := withoutKnownPrefix(tool); bare != tool {
		name, separator = bare, "__" // The server's name may have had one in it.
	} else if host == "opencode" {
		separator = "_" // SERVER_TOOL
	} else if rest, ok := strings.CutPrefix(tool, "mcp_"); ok {
		name, separator = rest, "_" // Gemini's mcp_SERVER_TOOL
	}
	for hasMore := true; hasMore; {
		if rest, ok := strings.CutPrefix(name, "_"); ok && separator == "__" { // A host writes "bank (prod)" as bank__prod_.
			names = append(names, rest)
		}
		if _, name, hasMore = strings.Cut(name, separator); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// withoutKnownPrefix takes off the mcp__SERVER__ of Claude Code and Codex, or Cursor's MCP:.
func withoutKnownPrefix(tool string) string {
	name := strings.TrimPrefix(tool, "MCP:")
	if rest, ok := strings.CutPrefix(tool, "mcp__"); ok {
		_, name, _ = strings.Cut(rest, "__")
	}
	if name = strings.TrimSpace(name); name == "" {
		return tool
	}
	return name
}

// unpadded returns a name without what some servers drop before they look it up.
func unpadded(name string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if isInvisible(r) {
			return -1
		}
		return r
	}, name))
}

func isInvisible(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// pasted describes a character that comes with text from a web page or a word processor, and is "" for any other.
func pasted(r rune) string {
	switch {
	case r <= unicode.MaxASCII:
		return ""
	case unicode.Is(unicode.Quotation_Mark, r):
		return fmt.Sprintf("a smart quote (%c)", r)
	case isInvisible(r) || unicode.IsSpace(r):
		return fmt.Sprintf("an invisible character or a special space (%U)", r)
	}
	return ""
}
