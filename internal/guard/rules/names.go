package rules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// MaxToolName is far more than any host allows. It bounds the readings of a name.
const MaxToolName = 1 << 10

var errTools = errors.New(`tools must list names one by one, with * for anything, as in ["Bash", "run_shell_*"]`)

// compileTool refuses a name that no tool would have, since the tool that was meant would run unchecked.
func compileTool(name string) (*regexp.Regexp, error) {
	if name = strings.TrimSpace(name); name == "" {
		return nil, errTools
	}
	if server, ok := strings.CutPrefix(name, "mcp__"); ok && !strings.Contains(server, "__") && !strings.Contains(server, "*") {
		return nil, fmt.Errorf("%+q names a server, and would fit no tool; write %+q for all of its tools", name, name+"__*")
	}
	for _, r := range name {
		switch {
		case pasted(r) != "":
			return nil, fmt.Errorf("the name %+q has %s in it, and would fit no tool; take that out", name, pasted(r))
		case '！' <= r && r <= '～':
			return nil, fmt.Errorf("the name %q has a full-width character (%c) in it, and would fit no tool; type it in ASCII", name, r)
		case r == ' ':
			return nil, fmt.Errorf("%w; %q has a space in it, so make it two names, or write * for the space", errTools, name)
		case !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Number) && !strings.ContainsRune("*_-.:/@#=~", r):
			return nil, fmt.Errorf("%w; %q has %q in it", errTools, name, r)
		}
	}
	// Whoever types .* may mean an expression. Some servers ignore a name's case.
	return regexp.Compile(`(?is)^` + strings.NewReplacer(`\.\*`, ".*", `\*`, ".*").Replace(regexp.QuoteMeta(name)) + `$`)
}

func (r *Rule) names(tool string) bool {
	return slices.ContainsFunc(r.tools, func(name *regexp.Regexp) bool { return name.MatchString(tool) })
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

// readingsOf returns what a tool may be called in the rules, the surest first:
// its whole name, that without a host's known prefix, and then any guesses.
func readingsOf(tool string, guess bool) []string {
	tool = unpadded(tool)
	readings := []string{tool}
	name, separator := tool, "-" // Copilot's SERVER-TOOL
	if bare := withoutKnownPrefix(tool); bare != tool {
		readings = append(readings, bare)
		name, separator = bare, "__" // The server's name may have had one in it.
	} else if rest, ok := strings.CutPrefix(tool, "mcp_"); ok {
		name, separator = rest, "_" // Gemini's mcp_SERVER_TOOL
	}
	for guess {
		if rest, ok := strings.CutPrefix(name, "_"); ok && separator == "__" { // A host writes "bank (prod)" as bank__prod_.
			readings = append(readings, rest)
		}
		if _, name, guess = strings.Cut(name, separator); name != "" {
			readings = append(readings, name)
		}
	}
	return readings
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
