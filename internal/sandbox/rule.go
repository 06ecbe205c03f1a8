package sandbox

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxRules = 256

// A rule is a test's own policy for one tool.
type rule struct {
	domain, tool string
	conditions   []condition
	directive    string
}

// A condition is what the value at a JSON Pointer into the arguments must meet.
type condition struct {
	pointer string
	holds   valueTest
}

type valueTest func(value any) bool

func (a *achromat) addRule(r *request) reply {
	f := readControl(r)
	var added rule
	added.domain, added.tool = f.scope()
	added.conditions = slices.Concat(
		f.conditions("when", `{"/amount": 100}`, equalTo),
		f.conditions("matches", `{"/command": "^rm "}`, matching),
		f.conditions("above", `{"/amount": 100}`, above))
	if !f.optional("when") && !f.optional("matches") && !f.optional("above") {
		f.report("when", problems{"is required, unless there is matches or above; {} blocks every call"})
	}
	added.directive = f.text("steering_directive", checkDirective)
	if refusal, bad := f.refusal(); bad {
		return refusal
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.rules) == maxRules {
		return badControl(detail{
			"", fmt.Sprintf("the sandbox has %d rules, which is its limit; POST /sandbox/reset forgets them", maxRules),
		})
	}
	a.rules = append(a.rules, added)
	return done()
}

// conditions reads an optional object of pointers. Its values become tests by the given function.
func (f *controlForm) conditions(name, example string, toTest func(given any) (valueTest, error)) (found []condition) {
	given, _ := f.field(name).(*record)
	if given == nil {
		if f.optional(name) {
			f.report(name, problems{"must be an object such as " + example})
		}
		return nil
	}
	if slices.ContainsFunc(valuesOf[float64](given), func(n float64) bool { return math.IsInf(n, 0) }) {
		f.report(name, problems{"a number must fit a double"})
		return nil
	}
	for _, pointer := range given.names {
		holds, err := toTest(given.fields[pointer])
		if !isPointer(pointer) {
			err = fmt.Errorf("%.100q is no JSON Pointer: start it with /, and write a key's ~ as ~0 and its / as ~1", pointer)
		}
		if err != nil {
			f.report(name, problems{err.Error()})
		}
		found = append(found, condition{pointer, holds})
	}
	return found
}

func equalTo(given any) (valueTest, error) {
	want := canonical(given)
	return func(value any) bool { return canonical(value) == want }, nil
}

// matching tries an expression on a string's text, or on the JSON of any other value.
func matching(given any) (valueTest, error) {
	text, isString := given.(string)
	expression, err := regexp.Compile(text)
	if !isString || err != nil {
		return nil, errors.New("each value must be a regular expression in RE2's syntax")
	}
	return func(value any) bool {
		if s, isString := value.(string); isString {
			return expression.MatchString(s)
		}
		return expression.MatchString(canonical(value))
	}, nil
}

func above(given any) (valueTest, error) {
	bound, isNumber := given.(float64)
	if !isNumber {
		return nil, errors.New("each value must be a number")
	}
	return func(value any) bool { n, isNumber := value.(float64); return isNumber && n > bound }, nil
}

func (r rule) blocks(c *call) bool {
	if r.domain != c.domain || r.tool != c.tool {
		return false
	}
	for _, condition := range r.conditions {
		if value, found := resolve(c.arguments, condition.pointer); !found || !condition.holds(value) {
			return false
		}
	}
	return true
}

// testViolation is what a test's rule or lesson is said to rest on.
func testViolation(directive string) *violation {
	return &violation{
		RuleID:              "sandbox-2",
		RuleName:            "The test's own rule",
		Reasoning:           "The arguments meet a rule that the test has set.",
		RecoveryInstruction: directive,
		anchor:              "Sandbox rule 2 (not a real law)",
	}
}

// isPointer reports whether s is a JSON Pointer, by RFC 6901.
func isPointer(s string) bool {
	return (s == "" || s[0] == '/') && strings.Count(s, "~") == strings.Count(s, "~0")+strings.Count(s, "~1")
}

// resolve returns the part of value that a JSON Pointer names.
func resolve(value any, pointer string) (_ any, found bool) {
	for _, token := range strings.Split(pointer, "/")[1:] {
		switch parent := value.(type) {
		case *record:
			if value, found = parent.fields[strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")]; !found {
				return nil, false
			}
		case []any:
			i, _ := strconv.Atoi(token)
			if strconv.Itoa(i) != token || i < 0 || i >= len(parent) {
				return nil, false
			}
			value = parent[i]
		default:
			return nil, false
		}
	}
	return value, true
}
