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

	"github.com/pelletier/go-toml/v2"

	"sidesign/internal/guard/mask"
	"sidesign/internal/screen"
	"sidesign/internal/text/rawjson"
	"sidesign/internal/text/textfile"
)

// ruleKeys returns the keys of a [[rule]].
func ruleKeys() []string {
	return []string{"tools", "match", "domain", "task", "as", "private", "facts", "unavailable", "teach"}
}

// Load returns the rules of the files, in order.
func Load(names ...string) (all Rules, _ error) {
	for _, name := range names {
		more, err := Read(name)
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	return all, nil
}

// Read reads a rules file. A fault in it is given with its line.
func Read(path string) (Rules, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the rules: %w; correct --rules", err)
	}
	rules, line, err := parseRules(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(textfile.Text(data)))
	if err != nil {
		return nil, fmt.Errorf("%s, line %d: %w", path, line, err)
	}
	for _, r := range rules {
		r.File = path
	}
	return rules, nil
}

func parseRules(text string) (_ Rules, line int, err error) {
	layout := layoutOf(text)
	if line, err := layout.check(); err != nil {
		return nil, line, err
	}
	var file struct {
		Rules Rules `toml:"rule"`
	}
	if err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&file); err != nil {
		line, err = explain(err, text)
		return nil, line, err
	}
	if len(file.Rules) == 0 {
		return nil, 1, errors.New("there is no [[rule]], so nothing would be checked")
	}
	if key := keyInOtherCase(text); key != "" {
		return nil, layout.lineOfAny(key), fmt.Errorf("write %q in lower case", key)
	}
	for i, r := range file.Rules {
		r.Line = layout.lineOf(i, "")
		if key, err := r.compile(); err != nil {
			return nil, layout.lineOf(i, key), err
		}
	}
	return file.Rules, 0, nil
}

// explain adds the likely cause to an error of the decoder's.
func explain(err error, text string) (line int, _ error) {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ = unknown.Errors[0].Position()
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
	return line, fmt.Errorf(`%w; text goes in "quotes", tools and private are [lists], and an expression goes in 'single quotes'`, err)
}

// keyInOtherCase returns a key that has a capital, if any. The decoder would let it replace its namesake.
func keyInOtherCase(text string) string {
	var file map[string][]map[string]any
	_ = toml.Unmarshal([]byte(text), &file) // It has been decoded once.
	keys := slices.Collect(maps.Keys(file))
	for _, rule := range file["rule"] {
		keys = slices.AppendSeq(keys, maps.Keys(rule))
	}
	if i := slices.IndexFunc(keys, func(key string) bool { return key != strings.ToLower(key) }); i >= 0 {
		return keys[i]
	}
	return ""
}

// compile checks a rule. With an error it returns the key that is at fault.
func (r *Rule) compile() (key string, err error) {
	r.Action = cmp.Or(r.Action, Check)
	if len(r.Tools) == 0 {
		return "tools", errTools
	}
	r.tools, r.match = make([]*regexp.Regexp, len(r.Tools)), map[string]*regexp.Regexp{}
	for i, name := range r.Tools {
		if r.tools[i], err = compileTool(name); err != nil {
			return "tools", err
		}
	}
	for pointer, expression := range r.Match {
		if r.match[pointer], err = compileMatch(pointer, expression); err != nil {
			return "match", err
		}
	}
	if slices.ContainsFunc(r.Private, func(pointer string) bool { return strings.HasPrefix(pointer, "/tool_input/") }) {
		return "private", errors.New("a pointer starts at the arguments, so leave out /tool_input")
	}
	if list, _ := r.Facts["private"].([]any); len(list) > 0 && strings.HasPrefix(fmt.Sprint(list[0]), "/") {
		return "facts", errors.New("private is among the facts, where it hides nothing; give it a line of its own under [[rule]]")
	}
	facts, err := json.Marshal(r.Facts)
	if err != nil {
		return "facts", errors.New("a fact must be a value that JSON can hold")
	}
	r.facts, _ = rawjson.ParseObject(facts)
	if found := new(screen.Screen).Find(r.Task); found != nil {
		return "task", fmt.Errorf("the task has %s in it, which would not be sent; leave that out", found[0].Kind)
	}
	switch {
	case mask.CheckDomain(r.Domain) != nil:
		return "domain", mask.CheckDomain(r.Domain)
	case mask.CheckTask(r.Task, r.Teach) != nil:
		return "task", mask.CheckTask(r.Task, r.Teach)
	case r.As != "" && mask.LegalName(r.As) != r.As:
		return "as", errors.New("as must be 1 to 64 letters, digits or _.:/- and start with a letter or digit")
	case r.Unavailable != "" && r.Unavailable != "block" && r.Unavailable != "allow":
		return "unavailable", errors.New(`unavailable must be "block" or "allow"`)
	}
	return "private", mask.CheckPointers(r.Private...)
}
