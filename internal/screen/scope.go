package screen

import (
	"slices"

	"sidesign/internal/screen/credential"
	"sidesign/internal/text/rawjson"
)

// A name or a program is read again for each value that it bears on, so both their length and their number are bounded.
const (
	maxName    = 128
	maxProgram = 128
	maxClues   = 12
)

// A scope is what the objects around a value say about it.
type scope struct {
	depth        int
	name         string   // by which the value is judged
	aliases      []string // by which it is judged too, as DB_PASSWORD in {"name": "DB_PASSWORD", "value": "…"}
	programs     []string // whose arguments a list may be
	isSecretData bool     // it is in a Kubernetes Secret's data, so it is a password whatever its name
}

// clues are what an object's members say about each other. They are read ahead, so that their order does not matter.
type clues struct {
	outer    scope
	names    []string // the object's own, and the outer aliases
	programs []string // given as text
	commands []string // given as a list of words
	isSecret bool
}

// readClues reads the object whose members start at i.
func readClues(document string, i int, outer scope) clues {
	c := clues{outer: outer, names: slices.Clip(outer.aliases)}
	for start, end := rawjson.Next(document, i); document[start] != '}'; start, end = rawjson.Next(document, end) {
		if document[start] == ',' {
			continue
		}
		key := rawjson.Decode(document[start:end])
		_, colon := rawjson.Next(document, end)
		start, end = rawjson.NextValue(document, colon)
		switch value := document[start:end]; {
		case value[0] == '[' && isProgramKey(key):
			c.commands = addClue(c.commands, shortProgram(commandLine(value, 1).text))
		case value[0] != '"':
		case isProgramKey(key):
			c.programs = addClue(c.programs, shortProgram(rawjson.Decode(value)))
		case isNameKey(key):
			c.names = addClue(c.names, shortName(rawjson.Decode(value)))
		case key == "kind":
			c.isSecret = c.isSecret || rawjson.Decode(value) == "Secret"
		}
	}
	// The names in one place are tried in a fixed order, since the first of two equal findings gives the kind.
	if len(c.names) > len(outer.aliases) {
		slices.Sort(c.names)
	}
	slices.Sort(c.programs)
	slices.Sort(c.commands)
	return c
}

func isProgramKey(key string) bool { return key == "command" || key == "cmd" || key == "program" }

func isNameKey(key string) bool {
	switch key {
	case "name", "Name", "key", "Key", "ParameterKey", "path", "selector":
		return true
	}
	return false
}

// isNameless reports whether a key says nothing without its object's own name.
func isNameless(key string) bool {
	return key == "value" || key == "Value" || key == "ParameterValue" || key == "text" || key == "year"
}

// addClue keeps one more than maxClues at most, which shows that there were too many.
func addClue(clues []string, clue string) []string {
	if clue == "" || len(clues) > maxClues || slices.Contains(clues, clue) {
		return clues
	}
	return append(clues, clue)
}

// shortName keeps a name's end, which is what tells.
func shortName(name string) string { return name[max(0, len(name)-maxName):] }

// shortProgram keeps the start of a command, which names the program, and its end, which the arguments follow.
func shortProgram(command string) string {
	if len(command) <= maxProgram {
		return command
	}
	return command[:maxProgram/2] + " " + command[len(command)-maxProgram/2:]
}

// scopeOf returns the scope of the member with the given key.
func (c *clues) scopeOf(key string) scope {
	in := scope{depth: c.outer.depth, name: shortName(key), programs: c.programs}
	in.isSecretData = c.outer.isSecretData || c.isSecret && (key == "data" || key == "stringData")
	if len(c.names) > maxClues || len(c.programs)+len(c.commands) > maxClues { // Any of those left unread might mark a secret.
		return scope{depth: in.depth, name: "password", isSecretData: true}
	}
	if c.commands != nil && !isProgramKey(key) { // A list is no argument to itself.
		in.programs = slices.Concat(c.programs, c.commands)
	} else if c.programs == nil {
		in.programs = c.outer.programs
	}
	switch {
	case isNameless(key):
		in.name, in.aliases = c.outer.name, c.names
	case key == "number":
		in.name = c.outer.name + "_number"
		for _, name := range c.names {
			in.aliases = append(in.aliases, name+"_number")
		}
	case (c.outer.name == "secrets" || slices.Contains(c.names, "secrets")) && !credential.IsSecretName(key):
		in.name = "secrets"
	}
	return in
}
