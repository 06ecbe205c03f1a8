package mask

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"sidesign/internal/text/rawjson"
)

// Names, in the form that foldName gives them.
const (
	// commandKeys hold what runs, whatever the tool. Another name for a tool must not make its command mere data.
	commandKeys = "command commands cmd commandline shellcommand argv sql"
	// runnerKeys hold what runs if the tool is one that runs things.
	runnerKeys = "args arguments script code query queries statement statements input program"
	// runnerWords mark the name of such a tool.
	runnerWords = "bash sh zsh shell powershell pwsh terminal exec command cmd ssh sql"
	// statementWords start a query that is SQL, and not a search.
	statementWords = "select insert update delete merge truncate drop alter create grant revoke"
)

func isAmong(word, list string) bool {
	for other := range strings.FieldsSeq(list) {
		if other == word {
			return true
		}
	}
	return false
}

// A place is where a value stands in the arguments.
type place struct {
	parent  *place
	name    string // a key, or an index
	depth   int
	earlier string // the items before it in its list, as JSON

	isItem    bool // of a list
	isCommand bool // the value is a command line or a statement, or one word of a command
	inRunner  bool // the tool runs commands or statements
}

// topOf returns the place of a call's arguments.
func topOf(call Call) *place {
	top := &place{depth: 1}
	for word := range strings.FieldsFuncSeq(strings.ToLower(call.Tool), func(r rune) bool { return !unicode.IsLetter(r) }) {
		top.inRunner = top.inRunner || isAmong(word, runnerWords)
	}
	for name := range rawjson.Members(call.Arguments) {
		top.inRunner = top.inRunner || isCommandKey(name)
	}
	return top
}

func isCommandKey(name string) bool {
	return len(name) <= maxKeyLength && isAmong(foldName(name), commandKeys)
}

// member returns the place of a member, whose JSON starts with value.
func (p *place) member(name string, value []byte) *place {
	key := foldName(name)
	runs := isAmong(key, commandKeys) || isAmong(key, runnerKeys) && (p.inRunner || isStatement(value))
	return &place{parent: p, name: name, depth: p.depth + 1, isCommand: runs, inRunner: p.inRunner}
}

func (p *place) item(index int) *place {
	return &place{parent: p, name: strconv.Itoa(index), depth: p.depth + 1, isItem: true, isCommand: p.isCommand, inRunner: p.inRunner}
}

// glimpse is as much of a value as it takes to tell a statement.
const glimpse = 32

func isStatement(value []byte) bool {
	start := bytes.ToLower(bytes.TrimLeft(value[:min(len(value), glimpse)], `[" `))
	word, _, _ := bytes.Cut(start, []byte(" "))
	return isAmong(string(word), statementWords)
}

// isProgram reports whether a list at this place starts with a program, and not with its first argument.
func (p *place) isProgram() bool { return isCommandKey(p.name) }

// holdsCommand reports whether a value at this place is what the tool runs, a part of that, or an object around it.
func (p *place) holdsCommand(value []byte) bool {
	for name := range rawjson.Members(value) {
		if p.inRunner && isCommandKey(name) {
			return true
		}
	}
	return p.isCommand && slices.Contains([]byte(`"[`), value[0])
}

func (p *place) pointer() string {
	if p.parent == nil {
		return ""
	}
	return p.parent.pointer() + "/" + rawjson.EscapePointer(p.name)
}
