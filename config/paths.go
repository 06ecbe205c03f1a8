package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
)

// validatePaths covers every setting whose name says that it is a path.
func (c *Config) validatePaths(r *report) {
	for field, value := range reflect.ValueOf(c).Elem().Fields() {
		name := field.Tag.Get("env")
		if value.Kind() == reflect.String && (strings.HasSuffix(name, "_FILE") || strings.HasSuffix(name, "_DIR")) {
			value.SetString(r.path(name, value.String()))
		}
	}
	c.RulesFiles = r.paths(rulesVariable, c.RulesFiles)
}

const rulesVariable = "SIDESIGN_RULES_FILE"

// RulesFiles returns the files that --rules names, or else those of SIDESIGN_RULES_FILE. It reads no other setting.
func RulesFiles(flagValues []string) ([]string, error) {
	var r report
	if len(flagValues) == 0 {
		files := r.paths(rulesVariable, strings.Split(os.Getenv(rulesVariable), ","))
		return files, r.err()
	}
	var files []string
	for _, value := range flagValues {
		files = append(files, r.path("--rules", value))
	}
	return files, r.err()
}

func (r *report) paths(name string, values []string) []string {
	return each(values, func(value string) string { return r.path(name, value) })
}

// ExpandPath reads a flag's path as the settings' paths are read.
func ExpandPath(name, value string) (string, error) {
	var r report
	value = r.path(name, value)
	return value, r.err()
}

// path reads a path that may have passed through no shell, as in an MCP host's
// JSON. One that exists keeps its meaning, however odd, since a key may be there.
// No fault quotes the value, which may be the secret itself.
func (r *report) path(name, value string) string {
	if value == "" || exists(value) {
		return value
	}
	switch first, rest, _ := strings.Cut(filepath.ToSlash(value), "/"); {
	case strings.Contains(value, "-----BEGIN") || strings.ContainsAny(value, "\r\n"):
		r.add(name, "holds a file's content, and a path is wanted; save the content in a file, and name that")
		return "(withheld)" // Still set, for the checks that follow, and safe for them to quote.
	case strings.TrimLeft(value, quotes) != value:
		r.add(name, quotesFault)
	case hasVariable(value):
		r.add(name, "is a path with a variable such as $HOME that nothing has expanded; write the path out, or start it with ~/")
	case first == "~":
		home, err := os.UserHomeDir()
		r.require(err == nil, name, "is a path that starts with ~, and this user has no home directory; write the path out")
		return filepath.Join(home, rest)
	case strings.HasPrefix(first, "~"):
		r.add(name, "is a path that starts with ~NAME, which only a shell understands; write the path out, or start it with ~/")
	}
	return value
}

// hasVariable reports whether a part of path looks like $NAME or %NAME%. Below the
// first part, one that exists is somebody's real directory.
func hasVariable(path string) bool {
	parts := strings.Split(filepath.ToSlash(path), "/")
	for i, part := range parts {
		looksLikeOne := strings.HasPrefix(part, "$") || strings.Contains(part, "${") || strings.Contains(part, "$(") ||
			strings.HasPrefix(part, "%") && strings.Count(part, "%") > 1
		if looksLikeOne && (i == 0 || !exists(strings.Join(parts[:i+1], "/"))) {
			return true
		}
	}
	return false
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
