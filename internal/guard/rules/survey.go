package rules

import (
	"slices"

	"go.uber.org/zap"

	"sidesign/internal/guard/mask"
	"sidesign/internal/text/rawjson"
)

const (
	// maxSchemaDepth bounds the search of a schema. Each level of arguments may take a few of it.
	maxSchemaDepth = 4 * mask.MaxDepth
)

// A Survey holds the rules against a server's tools, which come page by page, to find what may be a typo.
type Survey map[*Rule]*ruleSurvey

// A ruleSurvey marks each of a rule's tools and private pointers that has fitted something.
type ruleSurvey struct{ tools, private []bool }

// NewSurvey returns a Survey that has seen no tool yet.
func NewSurvey(rules Rules) Survey {
	s := Survey{}
	for _, r := range rules {
		s[r] = &ruleSurvey{tools: make([]bool, len(r.Tools)), private: make([]bool, len(r.Private))}
	}
	return s
}

// Add takes one tool of a tools/list result.
func (s Survey) Add(tool []byte) {
	readings := knownNames(rawjson.Unquote(rawjson.FieldOf(tool, "name").Value))
	schema := rawjson.FieldOf(tool, "inputSchema").Value
	for r, fitted := range s {
		if !slices.ContainsFunc(readings, r.names) {
			continue
		}
		for i, name := range r.tools {
			fitted.tools[i] = fitted.tools[i] || slices.ContainsFunc(readings, name)
		}
		takesAnything := rawjson.FieldOf(schema, "properties").Value == nil
		for i, pointer := range r.Private {
			fitted.private[i] = fitted.private[i] || takesAnything || hasProperty(schema, pointer, maxSchemaDepth)
		}
	}
}

// hasProperty reports whether a private pointer fits a property anywhere in a JSON Schema, its definitions included.
func hasProperty(schema []byte, pointer string, depth int) bool {
	if depth == 0 {
		return false
	}
	for name := range rawjson.Members(rawjson.FieldOf(schema, "properties").Value) {
		if mask.PointerFitsName(pointer, name) {
			return true
		}
	}
	for _, inner := range rawjson.Members(schema) {
		if hasProperty(inner, pointer, depth-1) {
			return true
		}
	}
	for inner := range rawjson.Items(schema) {
		if hasProperty(inner, pointer, depth-1) {
			return true
		}
	}
	return false
}

// Warn logs what has fitted nothing, in the order of the rules.
func (s Survey) Warn(rules Rules, log *zap.Logger) {
	for _, r := range rules {
		log := log.With(zap.String("file", r.File), zap.Int("line", r.Line))
		for i, fits := range s[r].tools {
			if !fits {
				log.Warn("a rule names a tool that the server does not have; if that is a typo, the real one is not checked",
					zap.String("tool", r.Tools[i]))
			}
		}
		for i, fits := range s[r].private {
			if !fits && slices.Contains(s[r].tools, true) {
				log.Warn("a private pointer fits no argument of its rule's tools; if that is a typo, the real value is sent to Achromat",
					zap.String("pointer", r.Private[i]))
			}
		}
	}
}
