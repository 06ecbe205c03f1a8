package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"sidesign/internal/rawjson"
	"sidesign/internal/screen"
	"sidesign/internal/textfile"
)

// Rules say which calls are checked, and as what. The first that fits a call decides.
type Rules []*Rule

// A Rule is one [[rule]] of the file.
type Rule struct {
	Tools       []string          `toml:"tools"`
	Match       map[string]string `toml:"match"`
	Domain      string            `toml:"domain"`
	Task        string            `toml:"task"`
	As          string            `toml:"as"`
	Private     []string          `toml:"private"`
	Facts       map[string]any    `toml:"facts"` // whatever TOML can say
	Unavailable string            `toml:"unavailable"`
	Teach       bool              `toml:"teach"`

	line  int
	tools []*regexp.Regexp
	match map[string]*regexp.Regexp
	facts rawjson.Object
}

// ReadRules reads a rules file. A fault in it is given with its line.
func ReadRules(path string) (Rules, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the rules: %w; correct --rules", err)
	}
	rules, line, err := parseRules(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(textfile.Text(data)))
	if err != nil {
		return nil, fmt.Errorf("%s, line %d: %w", path, line, err)
	}
	return rules, nil
}

func parseRules(text string) (_ Rules, line int, err error) {
	var file struct {
		Rules Rules `toml:"rule"`
	}
	err = toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&file)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ = unknown.Errors[0].Position()
		return nil, line, fmt.Errorf("%q is not a key; under [[rule]] there are tools, match, domain, task, as, private, "+
			"facts, unavailable and teach", strings.Join(unknown.Errors[0].Key(), "."))
	} else if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = bad.Position()
		return nil, line, fmt.Errorf("%w; tools and private are lists, and an expression goes in 'single quotes'", err)
	} else if err != nil {
		return nil, 1, err
	}
	if len(file.Rules) == 0 {
		return nil, 1, errors.New("there is no [[rule]], so nothing would be checked")
	}
	lines := strings.Split(text, "\n")
	if key := keyInOtherCase(text); key != "" {
		return nil, lineOf(lines, 0, key+"=", "[["+key), fmt.Errorf("write %q in lower case", key)
	}
	for _, r := range file.Rules {
		line = lineOf(lines, line, "[[rule]]")
		r.line = line
		if key, err := r.compile(); err != nil {
			return nil, lineOf(lines, line, key+"=", key+".", "[rule."+key), err
		}
	}
	return file.Rules, 0, nil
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

// lineOf returns the number of the first line after the given one that starts in one of the ways,
// spaces aside. If the next rule comes first, it returns the given one.
func lineOf(lines []string, after int, starts ...string) int {
	for i := after; i < len(lines); i++ {
		line := strings.Join(strings.Fields(lines[i]), "")
		if slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(line, start) }) {
			return i + 1
		} else if after > 0 && strings.HasPrefix(line, "[[rule]]") {
			break
		}
	}
	return max(after, 1)
}

var errTools = errors.New(`tools must list names one by one, with * for anything, as in ["Bash", "run_shell_*"]`)

func compileTool(name string) (*regexp.Regexp, error) {
	if name = strings.TrimSpace(name); name == "" || strings.ContainsAny(name, `|,()[]^$?+\`) {
		return nil, errTools
	}
	// Whoever types .* may mean an expression. Some servers ignore a name's case, or space around it.
	return regexp.Compile(`(?is)^\s*` + strings.NewReplacer(`\.\*`, ".*", `\*`, ".*").Replace(regexp.QuoteMeta(name)) + `\s*$`)
}

// compileMatch refuses what would load and never match, since the call would then run unchecked.
func compileMatch(pointer, expression string) (*regexp.Regexp, error) {
	switch err := cmp.Or(checkPointers(pointer), screen.CheckExpression(expression)); {
	case err != nil:
		return nil, err
	case strings.Contains(expression, "\b"):
		return nil, errors.New(`between double quotes, \b is a backspace; put the expression in 'single quotes'`)
	case strings.Contains(expression, "\n"):
		return nil, errors.New(`a line break would have to match too; write the expression on one line`)
	}
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return nil, fmt.Errorf("%w; the syntax is RE2's, which has no look-around or back-references", err)
	}
	return compiled, nil
}

// compile checks a rule. With an error it returns the key that is at fault.
func (r *Rule) compile() (key string, err error) {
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
	facts, err := json.Marshal(r.Facts)
	if err != nil {
		return "facts", errors.New("a fact must be a value that JSON can hold")
	}
	r.facts, _ = rawjson.ParseObject(facts)
	if found := new(screen.Screen).Find(r.Task); found != nil {
		return "task", fmt.Errorf("the task has %s in it, which would not be sent; leave that out", found[0].Kind)
	}
	switch {
	case checkDomain(r.Domain) != nil:
		return "domain", checkDomain(r.Domain)
	case checkTask(r.Task, r.Teach) != nil:
		return "task", checkTask(r.Task, r.Teach)
	case r.As != "" && legalName(r.As) != r.As:
		return "as", errors.New("as must be 1 to 64 letters, digits or _.:/- and start with a letter or digit")
	case r.Unavailable != "" && r.Unavailable != string(Block) && r.Unavailable != string(Allow):
		return "unavailable", errors.New(`unavailable must be "block" or "allow"`)
	}
	return "private", checkPointers(r.Private...)
}

// For returns the first rule that fits a call, or nil. Arguments that are no JSON object have no values, and so match.
func (rules Rules) For(tool string, arguments []byte) *Rule {
	for _, r := range rules {
		if slices.ContainsFunc(r.tools, func(name *regexp.Regexp) bool { return name.MatchString(tool) }) && r.matches(arguments) {
			return r
		}
	}
	return nil
}

func (r *Rule) matches(arguments []byte) bool {
	if arguments[0] != '{' {
		return true
	}
	for pointer, expression := range r.match {
		if !matchesAt(expression, arguments, rawjson.SplitPointer(pointer)) {
			return false
		}
	}
	return true
}

// matchesAt errs towards a match, which leads to a check. So a missing value matches,
// as does any of the values that some parser could take for the one at the path.
func matchesAt(expression *regexp.Regexp, value []byte, path []string) bool {
	if len(path) == 0 {
		return matchesValue(expression, value)
	}
	members, _ := rawjson.ParseObject(value)
	readings, isMissing := members.Readings(path[0]), members.Get(path[0]) == nil
	items, _ := rawjson.ParseArray(value)
	if i, err := strconv.Atoi(path[0]); err == nil && 0 <= i && i < len(items) {
		readings, isMissing = items[i:i+1], false
	}
	return isMissing || slices.ContainsFunc(readings, func(inner []byte) bool { return matchesAt(expression, inner, path[1:]) })
}

// matchesValue reads a string as its text, and anything else as its JSON. It tries each string
// within that too, since an escape such as \n would hide the start of a word.
func matchesValue(expression *regexp.Regexp, value []byte) bool {
	var compact []byte
	text := string(value)
	for start, end := rawjson.Next(text, 0); start < end; start, end = rawjson.Next(text, end) {
		token := value[start:end]
		if token[0] == '"' {
			decoded := rawjson.Unquote(token)
			if expression.MatchString(decoded) {
				return true
			}
			token = rawjson.Quote(decoded)
		}
		compact = append(compact, token...)
	}
	return text == "null" || value[0] != '"' && expression.Match(compact)
}

// call returns what is checked for a tool call that the rule fits.
func (r *Rule) call(tool string, arguments []byte) Call {
	if len(r.facts) > 0 {
		members, _ := rawjson.ParseObject(arguments)
		for name, value := range r.facts.All() {
			members = members.With(name, value)
		}
		arguments = members.JSON()
	}
	return Call{Domain: r.Domain, Tool: cmp.Or(r.As, tool), Task: r.Task, Arguments: arguments, Private: r.Private, Teach: r.Teach}
}

// Decide has a call checked, and reports whether it may run.
func (r *Rule) Decide(ctx context.Context, backend Backend, tool string, arguments []byte) (d Decision, mayRun bool) {
	d = ask(ctx, backend, r.call(tool, arguments))
	return d, ctx.Err() == nil && (d.Answer == Allow || d.Answer == Unavailable && r.Unavailable == string(Allow))
}

// Preview says what would leave for a call, or why nothing would.
func (r *Rule) Preview(s *screen.Screen, tool string, arguments []byte) string {
	heading := fmt.Sprintf("The rule on line %d fits. ", r.line)
	fitted, err := fit(s, r.call(tool, arguments))
	if err != nil {
		return heading + "The call would be blocked, and nothing would leave: " + err.Error()
	}
	return heading + "This would leave:\n" + string(fitted.calibration())
}
