package rules

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sidesign/internal/guard/shell"
	"sidesign/internal/text/rawjson"
)

// filePointer reads the files of a call, whatever its host calls them.
const filePointer = "/file_path"

// filesOf returns each file that a call names, both as it is written and without any . and .. in it.
func filesOf(call ToolCall) (files values) {
	for _, name := range []string{"file_path", "path", "filePath", "notebook_path"} {
		var found values
		if found.add(call.Arguments, []string{name}); found.all != nil {
			files.all = append(files.all, found.all...)
			files.isMissing, files.inDoubt = files.isMissing || found.isMissing, files.inDoubt || found.inDoubt
		}
	}
	if isAmong(withoutKnownPrefix(unpadded(call.Tool)), "apply_patch", "patch") {
		files.all = append(files.all, patchedFiles(call.Arguments)...)
	}
	for _, value := range files.all {
		if name := rawjson.Unquote(value); name != "" && path.Clean(name) != name {
			files.all = append(files.all, rawjson.Quote(path.Clean(name)))
		}
	}
	files.isMissing = files.isMissing || files.all == nil
	return files
}

// patchedFiles returns, as JSON, the files in a patch of Codex's form. Hosts differ on which argument holds the patch.
func patchedFiles(arguments []byte) (files [][]byte) {
	for start, end := rawjson.Next(arguments, 0); start < end; start, end = rawjson.Next(arguments, end) {
		if arguments[start] != '"' {
			continue
		}
		for line := range strings.Lines(rawjson.Unquote(arguments[start:end])) {
			marker, name, _ := strings.Cut(strings.TrimSpace(line), ":")
			if isAmong(marker, "*** Add File", "*** Update File", "*** Delete File", "*** Move to") {
				files = append(files, rawjson.Quote(strings.TrimSpace(name)))
			}
		}
	}
	return files
}

// stopsFiles reports whether the rule asks about some files, or blocks them.
func (r *Rule) stopsFiles() bool {
	return (r.Action == Ask || r.Action == Block) && r.match[filePointer] != nil
}

// matchFilesOf tries the rule's expression for files, if it has one, on what a simple command names.
func (c candidate) matchFilesOf(command shell.Command) shell.Fit {
	expression := c.Rule.match[filePointer]
	if expression == nil {
		return shell.Surely
	}
	texts, isComplete := command.Mentions()
	switch {
	case !slices.ContainsFunc(texts, expression().MatchString) && (isComplete || !c.filesInScript()):
		return shell.No
	case !isComplete, c.Action.isLax() && slices.ContainsFunc(texts, func(text string) bool { return !expression().MatchString(text) }):
		return shell.Maybe
	}
	return shell.Surely
}

func (r *Rule) matchesFilesInScript(call ToolCall) bool {
	for name, value := range rawjson.Members(call.Arguments) {
		if (isCommandField(name) || name == "args") && matchesValue(r.match[filePointer](), value) != shell.No {
			return true
		}
	}
	return false
}

// protect adds a rules file to the files that the built-in rules ask about. It is known
// by its name in any directory, since the rules do not know where a relative path leads.
func (rules Rules) protect(file string) {
	for _, r := range rules {
		if r.File == CodingAgent && r.stopsFiles() {
			r.Match[filePointer] += `|(^|[^\w.-])` + regexp.QuoteMeta(strings.ToValidUTF8(filepath.Base(file), "\uFFFD")) + `($|[^\w./-])`
			r.prepare(r.Line)
		}
	}
}
