package rules

import (
	"path"
	"strings"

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
