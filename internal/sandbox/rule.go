package sandbox

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const maxRules = 256

// A rule is a test's own policy for one tool.
type rule struct {
	domain, tool string
	when         map[string]string // canonical JSON, by JSON Pointer into the arguments
	directive    string
}

func (a *achromat) addRule(r *request) reply {
	f := readControl(r)
	var added rule
	added.domain, added.tool = f.scope()
	added.when = f.conditions()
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

func (f *controlForm) conditions() map[string]string {
	when, _ := f.field("when").(*record)
	if when == nil {
		f.report("when", problems{`is required, and must be an object such as {"/amount": 100}`})
		return nil
	}
	if slices.ContainsFunc(valuesOf[float64](when), func(n float64) bool { return math.IsInf(n, 0) }) {
		f.report("when", problems{"a number must fit a double"})
		return nil
	}
	conditions := map[string]string{}
	for _, pointer := range when.names {
		if !isPointer(pointer) {
			f.report("when", problems{
				fmt.Sprintf("%.100q is no JSON Pointer: start it with /, and write a key's ~ as ~0 and its / as ~1", pointer),
			})
		}
		conditions[pointer] = canonical(when.fields[pointer])
	}
	return conditions
}

func (r rule) blocks(c *call) bool {
	if r.domain != c.domain || r.tool != c.tool {
		return false
	}
	for pointer, want := range r.when {
		if value, found := resolve(c.arguments, pointer); !found || canonical(value) != want {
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
