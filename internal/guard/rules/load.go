package rules

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"sidesign/internal/text/rawjson"
	"sidesign/internal/text/textfile"
)

// ruleKeys returns the keys of a [[rule]].
func ruleKeys() []string {
	return []string{
		"tools", "commands", "match", "clients", "action", "message", "override",
		"domain", "task", "as", "private", "facts", "unavailable", "teach",
	}
}

// A File is all that a rules file holds.
type File struct {
	Rules Rules   `toml:"rule"`
	Tests []*Test `toml:"test"`
}

// Load returns the rules of the files, in order. A name may also be [CodingAgent],
// whose rules then ask before one of the other files is changed.
func Load(names ...string) (all Rules, _ error) {
	for _, name := range names {
		more, err := Read(name)
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	for _, name := range names {
		if name != CodingAgent {
			all.protect(name)
		}
	}
	return all, nil
}

// Read returns the rules of one file.
func Read(name string) (Rules, error) {
	if name == CodingAgent {
		return readTrusted(name, codingAgent)
	}
	file, err := ReadFile(name)
	return file.Rules, err
}

// ReadFile returns the rules of a file with its tests. A fault in it is given with its line.
func ReadFile(name string) (File, error) {
	text, err := textOf(name)
	if err != nil {
		return File{}, err
	}
	file, line, err := parseFile(text)
	if err != nil {
		return File{}, fmt.Errorf("%s, line %d: %w", name, line, err)
	}
	for _, r := range file.Rules {
		r.File = name
	}
	return file, nil
}

func textOf(name string) (string, error) {
	if strings.HasPrefix(name, builtinPrefix) {
		return Builtin(name)
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return "", fmt.Errorf("cannot read the rules: %w; correct --rules or SIDESIGN_RULES_FILE, or the path that was given", err)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(textfile.Text(data)), nil
}

func parseFile(text string) (file File, line int, err error) {
	layout := layoutOf(text)
	if line, err := layout.check(); err != nil {
		return File{}, line, err
	}
	if err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&file); err != nil {
		line, err = explain(err, text)
		return File{}, line, err
	}
	if len(file.Rules) == 0 {
		return File{}, 1, errors.New("there is no [[rule]], so nothing would be checked")
	}
	if key := keyInOtherCase(text); key != "" {
		return File{}, layout.lineOfAny(key), fmt.Errorf("write %q in lower case", key)
	}
	for i, r := range file.Rules {
		r.prepare(layout.lineOf(block{"rule", i}, ""))
		if key, err := r.validate(); err != nil {
			return File{}, layout.lineOf(block{"rule", i}, key), err
		}
	}
	for i, t := range file.Tests {
		t.Line = layout.lineOf(block{"test", i}, "")
		if key, err := t.validate(); err != nil {
			return File{}, layout.lineOf(block{"test", i}, key), err
		}
	}
	return file, 0, nil
}

// explain adds the likely cause to an error of the decoder's.
func explain(err error, text string) (line int, _ error) {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ = unknown.Errors[0].Position()
		if key := unknown.Errors[0].Key(); len(key) > 1 && key[0] == "test" {
			return line, fmt.Errorf("%+q is not a key of a [[test]], which has command or tool and arguments, client and expect; "+
				"a rule's keys go below its [[rule]]", strings.Join(key[1:], "."))
		}
		return line, fmt.Errorf("%+q is not a key; each rule starts with [[rule]], and its keys are %s",
			strings.Join(unknown.Errors[0].Key(), "."), strings.Join(ruleKeys(), ", "))
	}
	bad, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return 1, err
	}
	line, _ = bad.Position()
	if lines := strings.Split(text, "\n"); line <= len(lines) {
		for _, r := range lines[line-1] {
			if pasted(r) != "" {
				return line, fmt.Errorf(`the line has %s in it; type it again with plain spaces, and " or ' for quotes (%w)`, pasted(r), err)
			}
		}
	}
	return line, fmt.Errorf(`%w; text goes in "quotes", true and false in none, and an expression in 'single quotes'; `+
		"tools, commands, clients and private are [lists]", err)
}

// keyInOtherCase returns a key that has a capital, if any. The decoder would let it replace its namesake.
func keyInOtherCase(text string) string {
	var file map[string][]map[string]any
	_ = toml.Unmarshal([]byte(text), &file) // It has been decoded once.
	keys := slices.Collect(maps.Keys(file))
	for _, table := range slices.Concat(file["rule"], file["test"]) {
		keys = slices.AppendSeq(keys, maps.Keys(table))
	}
	if i := slices.IndexFunc(keys, func(key string) bool { return key != strings.ToLower(key) }); i >= 0 {
		return keys[i]
	}
	return ""
}

// prepare makes a decoded rule ready for calls. What it leaves for later cannot fail, once the rule is known to be valid.
func (r *Rule) prepare(line int) {
	r.Line, r.Action = line, cmp.Or(r.Action, Check)
	r.tools = make([]func(string) bool, len(r.Tools))
	for i, name := range r.Tools {
		r.tools[i] = toolMatcher(name)
	}
	r.match = map[string]func() *regexp.Regexp{}
	for pointer, expression := range r.Match {
		r.match[pointer] = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	}
	r.facts = sync.OnceValue(func() rawjson.Object {
		text, _ := json.Marshal(r.Facts)
		facts, _ := rawjson.ParseObject(text)
		return facts
	})
}
