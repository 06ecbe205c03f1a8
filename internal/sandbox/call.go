package sandbox

import (
	"math"
	"regexp"
	"strings"
	"sync"
	"unicode"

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
	arguments *record
	trapID    string // empty if none was sent
}

// parseCall returns the call in body, or nil and the refusal. Only a
// calibration may name a trap.
func parseCall(body []byte, allowTrap bool) (*call, reply) {
	f, c := &form{body: parseRecord(body)}, &call{}
	c.domain = resolveAlias(f.text("domain", checkDomain))
	c.tool = f.text("tool", checkTool)
	c.arguments, _ = f.field("arguments").(*record)
	f.report("arguments", checkArguments(c.arguments))
	c.description = normalise(f.text("task_description", checkDescription))
	if allowTrap && f.optional("trap_id") {
		c.trapID = f.text("trap_id", checkUUID)
	}
	if faults := f.faults(); faults != nil {
		return nil, invalidRequest(faults...)
	}
	if domainBundle(c.domain) == "" {
		return nil, unknownDomain()
	}
	return c, reply{}
}

func checkDomain(s string) (p problems) {
	const first = digits + lowerLetters
	p.require(characters(s) <= 64, "must have at most 64 characters")
	p.require(spelled(s, first+"_-", 2, 64) && strings.Contains(first, s[:1]),
		"must be 2 to 64 lower-case letters, digits, _ or -, and start with a letter or digit")
	return p
}

func checkTool(s string) (p problems) {
	p.require(characters(s) <= 64, "must have at most 64 characters")
	p.require(spelled(s, alphanumerics+"_.:/-", 1, 64) && strings.Contains(alphanumerics, s[:1]),
		"must be 1 to 64 letters, digits or _.:/- and start with a letter or digit")
	return p
}

func checkDescription(raw string) (p problems) {
	if characters(raw) > 4000 {
		return problems{"must have at most 4000 characters before white space is collapsed"}
	}
	s := normalise(raw)
	length := characters(s)
	p.require(16 <= length && length <= 1000, "must have 16 to 1000 characters")
	p.require(strings.Count(s, " ") >= 2, "must have at least 3 words")
	p.require(!strings.ContainsFunc(s, unicode.IsControl), "must have no control characters")
	p.requireNoCredential(s, "it")
	return p
}

// normalise composes s and collapses its white space.
func normalise(s string) string {
	return strings.Join(strings.FieldsFunc(norm.NFC.String(s), isSpace), " ")
}

func checkArguments(arguments *record) (p problems) {
	if arguments == nil || len(arguments.names) == 0 || len(arguments.names) > 256 {
		return problems{"must be an object with 1 to 256 keys at its top level"}
	}
	descend(arguments, 1, func(value any, depth int) {
		if depth <= maxArgumentDepth+1 { // Achromat does not look inside a level too many.
			p.checkArgument(value, depth)
		}
	})
	if p == nil {
		p.require(len(stringify(arguments)) <= maxArgumentBytes, "must be at most 16 KiB as compact JSON")
	}
	return p
}

func (p *problems) checkArgument(value any, depth int) {
	const tooDeep = "must nest at most 8 levels"
	switch value := value.(type) {
	case string:
		forbidden := func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' }
		p.require(!strings.ContainsFunc(value, forbidden), "a value must have no control characters but tab, LF and CR")
		p.requireNoCredential(value, "a value")
	case float64:
		p.require(!math.IsInf(value, 0), "a number must fit a double")
	case []any:
		p.require(depth <= maxArgumentDepth, tooDeep)
	case *record:
		if depth > maxArgumentDepth {
			p.require(false, tooDeep)
			return
		}
		for _, key := range value.names {
			p.require(key != "__proto__", "a key must not be __proto__")
			p.require(len(codeUnits(key)) <= 128, "a key must have at most 128 UTF-16 units")
			p.require(!strings.ContainsFunc(key, unicode.IsControl), "a key must have no control characters")
			p.requireNoCredential(key, "a key")
		}
	}
}

func (p *problems) requireNoCredential(text, subject string) {
	p.require(!refusedCredentials().MatchString(text), subject+" seems to hold a credential; send a placeholder")
}

// refusedCredentials matches the ten shapes that Achromat refuses. The screen knows many more.
var refusedCredentials = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----|-----BEGIN PGP PRIVATE KEY BLOCK-----|\b(?:` +
		`(?:AKIA|ASIA)[A-Z0-9]{16}|(?:gh[opsru]_|github_pat_)\w{20,}|xox[abprs]-[A-Za-z0-9-]{10,}|AIza[\w-]{35}|sk-[\w-]{20,}|` +
		`[sr]k_live_[A-Za-z0-9]{16,}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,})\b|` +
		`\b(?i:bearer)[\s\v\p{Z}\x{FEFF}]+[\w.~+/=-]{20,}`)
})

// isSpace reports whether Achromat takes r for white space. It is written in
// JavaScript, where U+FEFF is white space and U+0085 is not.
func isSpace(r rune) bool { return r == '\uFEFF' || unicode.IsSpace(r) && r != '\u0085' }
