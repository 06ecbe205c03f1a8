package install

import (
	"slices"
	"strings"

	"sidesign/internal/guard/hosts"
)

// A Line is the program that a host runs before each tool call, and its arguments.
type Line []string

// Options say how an installed hook decides.
type Options struct {
	Rules            []string // full paths, or the names of built-in rules
	Observe, Sandbox bool
}

// NewLine returns the line that runs the program as a host's hook.
func NewLine(program string, host hosts.Host, o Options) Line {
	line := Line{program, "hook", "--host", string(host)}
	for _, name := range o.Rules {
		line = append(line, "--rules", name)
	}
	if o.Observe {
		line = append(line, "--observe")
	}
	if o.Sandbox {
		line = append(line, "--sandbox")
	}
	return line
}

// Options returns what [NewLine] was given.
func (l Line) Options() Options {
	o := Options{Observe: slices.Contains(l, "--observe"), Sandbox: slices.Contains(l, "--sandbox")}
	for i, word := range l {
		if i > 0 && l[i-1] == "--rules" {
			o.Rules = append(o.Rules, word)
		}
	}
	return o
}

// isFor reports whether the line starts as [NewLine]'s for that host do.
func (l Line) isFor(host hosts.Host) bool {
	return len(l) >= 4 && slices.Equal(l[:4], NewLine(l[0], host, Options{}))
}

// A shell is a language in which a host reads a hook's command.
type shell struct {
	start   string // what runs a program whose name is in quotes
	enforce string // an ending that makes any failure exit with 2, since hosts run the call after other codes
	observe string // an ending that makes any failure exit with 0
	quote   func(word string) string
	unquote func(word string) string
}

func posix() shell { return shell{"", " || exit 2", " || exit 0", quotePOSIX, unquotePOSIX} }

// In PowerShell, `|| exit 2` looks for a program called exit, and ends with 1.
func powerShell() shell {
	return shell{"& ", "; if (-not $?) { exit 2 }", "; exit 0", quotePowerShell, unquotePowerShell}
}

// write returns the line as a command.
func (s shell) write(line Line) string {
	var words []string
	for _, word := range line {
		words = append(words, s.quote(word))
	}
	if line.Options().Observe {
		return s.start + strings.Join(words, " ") + s.observe
	}
	return s.start + strings.Join(words, " ") + s.enforce
}

// readLine returns the line for which a shell's write gives exactly this command, or nil.
func readLine(command string) Line {
	for _, s := range []shell{posix(), powerShell()} {
		var line Line
		for _, word := range splitWords(strings.TrimSuffix(trimPair(command, s.start, s.enforce), s.observe)) {
			line = append(line, s.unquote(word))
		}
		if s.write(line) == command {
			return line
		}
	}
	return nil
}

const plainCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

// quotePOSIX ends the quotes after each $, since hosts put their variables into a command before any shell sees it.
func quotePOSIX(word string) string {
	if word != "" && strings.Trim(word, plainCharacters+"/_.:") == "" {
		return word
	}
	return "'" + strings.NewReplacer(`'`, `'\''`, `$`, `$''`).Replace(word) + "'"
}

func unquotePOSIX(word string) string {
	return strings.NewReplacer(`'\''`, `'`, `$''`, `$`).Replace(trimPair(word, "'", "'"))
}

// quotePowerShell doubles the curly quotes too, which PowerShell takes for straight ones. It breaks after $ as [quotePOSIX] does.
func quotePowerShell(word string) string {
	if word != "" && strings.Trim(word, plainCharacters) == "" {
		return word
	}
	quoted := "'" + strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛", "$", "$'+'").Replace(word) + "'"
	if strings.Contains(word, "$") {
		return "(" + quoted + ")"
	}
	return quoted
}

func unquotePowerShell(word string) string {
	word = trimPair(trimPair(word, "(", ")"), "'", "'")
	return strings.NewReplacer("''", "'", "‘‘", "‘", "’’", "’", "‚‚", "‚", "‛‛", "‛", "$'+'", "$").Replace(word)
}

func trimPair(text, before, after string) string {
	return strings.TrimSuffix(strings.TrimPrefix(text, before), after)
}

// splitWords splits a command of either shell at the spaces outside single quotes.
func splitWords(command string) []string {
	var words []string
	start, isQuoted := 0, false
	for i := 0; i < len(command); i++ {
		switch c := command[i]; {
		case c == '\'':
			isQuoted = !isQuoted
		case c == '\\' && !isQuoted:
			i++
		case c == ' ' && !isQuoted:
			words, start = append(words, command[start:i]), i+1
		}
	}
	return append(words, command[start:])
}
