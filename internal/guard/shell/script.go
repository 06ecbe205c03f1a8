// Package shell finds the commands that a shell script could start, and fits patterns to them. It runs nothing and reads no file.
package shell

import (
	"slices"
	"strings"
)

// A Script is what is known of a shell tool's call.
type Script struct {
	// Commands has every simple command that could start. A wrapper such as sudo is one, and what it starts is another.
	// A redirection that writes a file is the command "> FILE".
	Commands []Command
}

// A Command is a program with its words, or a text that could only be searched.
type Command struct {
	program     string // the last element of its path, or "" if it cannot be known
	words       []word // with the program first
	arguments   []argument
	directories []string // where cd may have led, from the directory in which the script starts
	stdin       input
	searched    *index
}

// redirection is the program of the command that stands for a write to a file.
const redirection = ">"

// Parse finds the commands of a bash script. Text that does not parse is searched as Search does.
// Unless it is plain words, it also counts as an unknown command, as does text that is too long or too deep.
func Parse(script string) Script {
	var f finder
	f.parse(script)
	return f.finish(script)
}

// ParseArgs finds the commands of an argument list that is started without a shell.
func ParseArgs(argv []string) Script {
	words := make([]word, len(argv))
	for i, text := range argv {
		words[i] = word{text: text}
	}
	var f finder
	f.start(words, input{})
	return f.finish(strings.Join(argv, " "))
}

// Search prepares a text in another language, such as PowerShell. A pattern may fit it if all the pattern's words are in it.
func Search(text string) Script {
	return Script{Commands: []Command{{searched: newIndex(text)}}}
}

// IsUnknown reports whether the program cannot be known, as with $CMD or what a shell reads from a pipe.
func (c Command) IsUnknown() bool { return c.program == "" && c.searched == nil }

// IsSearched reports whether the command stands for a text that was not parsed.
func (c Command) IsSearched() bool { return c.searched != nil }

// Program is the last element of the program's path. It is empty for an unknown or a searched command.
func (c Command) Program() string { return c.program }

// String gives the words without quotes, with … for what is not known. It is not masked, so it may hold a secret.
func (c Command) String() string {
	if c.searched != nil {
		return c.searched.text
	}
	return strings.NewReplacer(anyText, "…", anyName, "*").Replace(joinWords(c.words))
}

// Mentions returns each text by which the command may name a file: its words, also as paths from where cd has led, and its
// here-document. They are not complete if it may get a name from elsewhere in the script, as through a variable.
func (c Command) Mentions() (texts []string, isComplete bool) {
	if c.program == "" {
		return nil, false
	}
	for _, a := range c.arguments {
		texts = append(texts, a.text, resolve(".", a.text))
		for _, directory := range c.directories {
			texts = append(texts, resolve(directory, a.text))
		}
	}
	if c.program != redirection {
		texts = append(texts, c.directories...)
	}
	if c.stdin.document != nil {
		texts = append(texts, *c.stdin.document)
	}
	isComplete = !c.stdin.isPipe || slices.ContainsFunc(c.arguments, func(a argument) bool { return !strings.HasPrefix(a.text, "-") })
	for i, text := range texts {
		texts[i], isComplete = strings.ReplaceAll(text, anyName, "*"), isComplete && !strings.Contains(text, anyText)
	}
	return texts, isComplete
}

func newCommand(words []word, directories []string) Command {
	command := Command{words: words, directories: slices.Clip(directories)}
	if name := lastElement(words[0].text); isLiteral(name) {
		command.program = name
		command.arguments = readArguments(plainName(name), words[1:])
	}
	return command
}

func lastElement(name string) string { return name[strings.LastIndexByte(name, '/')+1:] }

// plainName is the name of a program on a file system that ignores case, and without the ending that Windows gives it.
func plainName(program string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(program), ".exe"), ".cmd")
}
