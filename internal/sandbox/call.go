package sandbox

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	maxArgumentBytes = 16 << 10
	maxArgumentDepth = 8
)

// A task is what the exact tier matches on, and what pairs a block with its fix.
type task struct{ domain, tool, description string }

// A call is the body of a recall or a calibration.
type call struct {
	task
	arguments    map[string]any // the tool's own: no shape is known
	rawArguments json.RawMessage
	trapID       string
}

// parseCall returns the call in body, or nil and the refusal. Only a
// calibration may name a trap.
func parseCall(body []byte, allowTrap bool) (*call, reply) {
	names := []string{"domain", "tool", "task_description", "arguments"}
	if allowTrap {
		names = append(names, "trap_id")
	}
	f := parseForm(body, names...)
	c := &call{rawArguments: f.fields["arguments"]}
	c.domain = f.text("domain", "the name of a domain", func(s string) bool { return s != "" })
	c.tool = f.text("tool", "1 to 64 letters, digits or _.:/- and start with a letter or digit", isToolName)
	c.description = normalise(f.text("task_description",
		"16 to 1000 characters and at least 3 words, with no control characters", isDescription))
	if c.arguments = parseArguments(c.rawArguments); c.arguments == nil {
		f.fault("arguments", "must be an object that is not empty, of at most 8 levels and 16 KiB")
	}
	if allowTrap && f.fields["trap_id"] != nil {
		c.trapID = f.text("trap_id", "a UUID", isUUID)
	}
	if f.faults != nil {
		return nil, invalidRequest(f.faults...)
	}
	if !isDomain(c.domain) {
		return nil, unknownDomain()
	}
	return c, reply{}
}

func isDomain(s string) bool {
	return s == "fintech" || s == "industrial_iot" || s == "robotics" || s == "devsecops"
}

func unknownDomain() reply {
	return refuse(http.StatusBadRequest, "DOMAIN_UNKNOWN", "no such domain",
		detail{"domain", "must be fintech, industrial_iot, robotics or devsecops"})
}

func isToolName(s string) bool {
	return spelled(s, alphanumerics+"_.:/-", 1, 64) && strings.Contains(alphanumerics, s[:1])
}

func isDescription(s string) bool {
	s = normalise(s)
	length := utf8.RuneCountInString(s)
	return 16 <= length && length <= 1000 && strings.Count(s, " ") >= 2 && !strings.ContainsFunc(s, unicode.IsControl)
}

// normalise composes s and collapses its white space. The service is written in
// JavaScript, where U+FEFF is white space and U+0085 is not.
func normalise(s string) string {
	return strings.Join(strings.FieldsFunc(norm.NFC.String(s), func(r rune) bool {
		return r == '\uFEFF' || unicode.IsSpace(r) && r != '\u0085'
	}), " ")
}

// parseArguments returns nil unless raw is within the rules for arguments.
func parseArguments(raw json.RawMessage) map[string]any {
	var arguments map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if decoder.Decode(&arguments) != nil || len(arguments) == 0 ||
		depth(arguments) > maxArgumentDepth || len(marshal(arguments)) > maxArgumentBytes {
		return nil
	}
	return arguments
}

// depth counts the objects and arrays that nest in value, itself included.
func depth(value any) int {
	items, isContainer := members(value)
	if !isContainer {
		return 0
	}
	deepest := 0
	for _, item := range items {
		deepest = max(deepest, depth(item))
	}
	return 1 + deepest
}

// members returns the values in an object or an array, and whether value is one.
func members(value any) ([]any, bool) {
	if fields, isObject := value.(map[string]any); isObject {
		return slices.Collect(maps.Values(fields)), true
	}
	items, isArray := value.([]any)
	return items, isArray
}
