package rules

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// CodingAgent is the name of the rules that ship in the program.
const CodingAgent = builtinPrefix + "coding-agent"

const builtinPrefix = "builtin:"

//go:embed builtin/coding-agent.toml
var codingAgent string

// Builtin returns the text of the rules that ship under a name.
func Builtin(name string) (string, error) {
	if name != CodingAgent {
		return "", fmt.Errorf("no built-in rules are named %+q; the program has %s", name, CodingAgent)
	}
	return codingAgent, nil
}

// readTrusted reads built-in rules, as a hook does before every tool call. It checks nothing and
// passes over the [[test]] tables, since this package's tests prove that [ReadFile] gives the same rules.
func readTrusted(name, text string) (Rules, error) {
	var lines []int
	kept, line, isRule := make([]byte, 0, len(text)), 0, false
	for content := range strings.Lines(text) {
		line++
		if strings.HasPrefix(content, "[[") {
			if isRule = strings.HasPrefix(content, "[[rule]]"); isRule {
				lines = append(lines, line)
			}
		}
		if isRule && content[0] != '#' {
			kept = append(kept, content...)
		}
	}
	var file File
	if err := toml.Unmarshal(kept, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for i, r := range file.Rules {
		r.File = name
		r.prepare(lines[i])
	}
	return file.Rules, nil
}
