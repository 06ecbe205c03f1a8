package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A layout is where a rules file has its headers and keys, which decoding forgets.
type layout []entry

// An entry is one header, or one key with its value.
type entry struct {
	line  int
	in    block
	kind  unstable.Kind
	table string // of a key: the header above it, such as rule.facts
	name  string // with its dots
}

// A block is one [[rule]] or [[test]], with all that is below it.
type block struct {
	header string // rule or test, or "" above the first
	index  int    // among those with that header, from 0
}

// layoutOf reads as far as the text is TOML. The decoder reports the rest.
func layoutOf(text string) (l layout) {
	var parser unstable.Parser
	parser.Reset([]byte(text))
	line, counted, table := 1, 0, ""
	in, seen := block{}, map[string]int{}
	for parser.NextExpression() {
		var parts []string
		for key := parser.Expression().Key(); key.Next(); {
			at := int(key.Node().Raw.Offset)
			line, counted = line+strings.Count(text[counted:at], "\n"), at
			parts = append(parts, string(key.Node().Data))
		}
		e := entry{line: line, kind: parser.Expression().Kind, name: strings.Join(parts, ".")}
		if e.kind == unstable.KeyValue {
			e.table = table
		} else if table = e.name; isAmong(table, "rule", "test") {
			header := strings.ToLower(table)
			in = block{header, seen[header]}
			seen[header]++
		}
		e.in = in
		l = append(l, e)
	}
	return l
}

// key returns the key of the block that the entry sets or is a part of.
func (e entry) key() string {
	_, below, _ := strings.Cut(strings.TrimPrefix(e.table+"."+e.name, "."), ".")
	key, _, _ := strings.Cut(below, ".")
	return key
}

// lineOf returns the line of a block's key, or else of its header.
func (l layout) lineOf(in block, key string) int {
	for _, key := range []string{key, ""} {
		if i := slices.IndexFunc(l, func(e entry) bool { return e.in == in && e.key() == key }); i >= 0 {
			return l[i].line
		}
	}
	return 1
}

// lineOfAny returns the first line that has the header, or that has the key in any rule.
func (l layout) lineOfAny(name string) int {
	if i := slices.IndexFunc(l, func(e entry) bool { return e.name == name || e.key() == name }); i >= 0 {
		return l[i].line
	}
	return 1
}

func (l layout) has(in block) bool {
	return slices.ContainsFunc(l, func(e entry) bool { return e.in == in })
}

// isLaterKey reports whether a rule's key came after the first format.
func isLaterKey(key string) bool {
	return isAmong(key, "commands", "action", "message", "override", "clients")
}

// isOfFormat1 reports whether a rule with these keys is a whole rule of the first format.
func isOfFormat1(keys []string) bool {
	return slices.Contains(keys, "tools") && slices.Contains(keys, "domain") && !slices.ContainsFunc(keys, isLaterKey)
}

// check refuses a header that is missing or mistyped, and a key that is under the wrong one.
func (l layout) check() (line int, err error) {
	var given []string // the keys of the rule so far
	for _, e := range l {
		switch {
		case e.kind == unstable.Table && e.name == e.in.header && l.has(block{e.name, 1}):
			return e.line, fmt.Errorf("write [[%s]] with two brackets, since there is more than one %[1]s", e.name)
		case e.kind != unstable.KeyValue:
			if strings.EqualFold(e.name, "rule") {
				given = nil
			}
		case e.table == "rule" && (e.name == "expect" || e.name == "arguments"):
			return e.line, fmt.Errorf("%s is a key of a test; put a line with [[test]] above that test's keys", e.name)
		case slices.Contains(ruleKeys(), strings.ToLower(e.name)) || strings.HasPrefix(e.name, "match./"):
			if err := e.checkPlace(given); err != nil {
				return e.line, err
			}
			if e.table == "rule" {
				given = append(given, e.name)
			}
		}
	}
	return 0, nil
}

// checkPlace refuses a rule's key that stands where it would not count. The rule has been given some keys before it.
func (e entry) checkPlace(given []string) error {
	isList := isAmong(e.name, "private", "tools", "commands", "clients")
	switch {
	case e.table == "":
		return fmt.Errorf("%s belongs to no rule; put a line with [[rule]] above it", e.name)
	case e.table == "rule" && slices.Contains(given, e.name):
		return fmt.Errorf("this rule has %s already; give it once, or start another rule with a line [[rule]]", e.name)
	case strings.HasPrefix(e.table, "rule.facts") && isLaterKey(e.name) && isOfFormat1(given):
		// The first format had no such key, so it is a fact.
	case e.table == "rule.facts" && slices.Contains(given, strings.ToLower(e.name)) && !isList:
		// It is a fact of the same name. A second list would more likely be meant to add to the first.
	case e.table == "rule.facts":
		return fmt.Errorf("%s is below [rule.facts], so it would be sent as a fact and do nothing else; "+
			"move it above that line, or write facts = { %[1]s = ... } if it is a fact", e.name)
	case strings.HasPrefix(e.table, "rule.match"), strings.HasPrefix(e.table, "rule.facts.") && !slices.Contains(given, e.name):
		return fmt.Errorf("%s is below [%s], so it is no key of the rule; move it above that line", e.name, e.table)
	}
	return nil
}
