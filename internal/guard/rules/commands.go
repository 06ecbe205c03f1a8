package rules

import (
	"runtime"
	"slices"

	"sidesign/internal/guard/mask"
	"sidesign/internal/guard/shell"
	"sidesign/internal/text/rawjson"
)

// isShellTool reports whether some host runs commands by a tool of that name.
func isShellTool(name string) bool {
	return isAmong(name, "Bash", "PowerShell", "Monitor", "Shell", "run_shell_command", "run_in_terminal",
		"exec", "exec_command", "shell_command", "local_shell")
}

// proseFields point to the model's own words about a command, by which a policy should not be swayed.
func proseFields() []string {
	return []string{"/description", "/justification", "/explanation", "/goal"}
}

// CommandArguments returns the arguments by which a shell tool is given a command.
func CommandArguments(command string) []byte {
	return withMember([]byte("{}"), "command", rawjson.Quote(command))
}

// A script is what a call would have a shell do.
type script struct {
	commands     []shell.Command
	isUnreadable bool // the command, or some reading of it, is neither text nor a list of words
	inDoubt      bool // parsers differ on which value is the command
}

func isCommandField(name string) bool { return isAmong(name, "command", "cmd") }

func hasCommand(arguments []byte) bool {
	for name := range rawjson.Members(arguments) {
		if isCommandField(name) {
			return true
		}
	}
	return false
}

// scriptOf reads every value that could be taken for the call's command.
func scriptOf(call ToolCall) (s script) {
	parse, found := shell.Parse, 0
	if mayBePowerShell(call, runtime.GOOS) {
		parse = shell.Search
	}
	rawArgs := rawjson.FieldOf(call.Arguments, "args").Value // Some tools take a program and its words apart.
	args, _ := wordsOf(rawArgs)
	for name, value := range rawjson.Members(call.Arguments) {
		if !isCommandField(name) {
			continue
		}
		found++
		words, isList := wordsOf(value)
		if value[0] == '"' {
			words = []string{rawjson.Unquote(value)}
			s.commands = append(s.commands, parse(words[0]).Commands...)
		}
		if isList || words != nil && args != nil {
			s.commands = append(s.commands, shell.ParseArgs(slices.Concat(words, args)).Commands...)
		}
		s.isUnreadable = s.isUnreadable || words == nil || call.MayBeWithheld && (mask.IsWithheld(value) || mask.IsWithheld(rawArgs))
		if found > maxCommandFields {
			s.isUnreadable = true
			break
		}
	}
	s.isUnreadable, s.inDoubt = s.isUnreadable || found == 0, found > 1
	return s
}

// maxCommandFields bounds the work on a call that repeats its command.
const maxCommandFields = 16

// wordsOf returns the strings of a JSON list that has some, and nothing else.
func wordsOf(list []byte) (words []string, ok bool) {
	if list == nil {
		return nil, false
	}
	for item := range rawjson.Items(list) {
		if item[0] != '"' {
			return nil, false
		}
		words = append(words, rawjson.Unquote(item))
	}
	return words, words != nil
}

// mayBePowerShell knows that on Windows every host but Claude Code gives its commands to PowerShell, whatever it calls the tool.
func mayBePowerShell(call ToolCall, system string) bool {
	tool := withoutKnownPrefix(unpadded(call.Tool))
	return isAmong(tool, "PowerShell", "pwsh") || system == "windows" && call.Host != "" && call.Host != "claude"
}
