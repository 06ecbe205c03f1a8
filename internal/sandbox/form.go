package sandbox

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

const maxDetails = 10

// problems are the rules that one value breaks. Achromat reports each of them,
// so a field can be in a refusal's details more than once. None quotes the value.
type problems []string

func (p *problems) require(holds bool, rule string) {
	if !holds && !slices.Contains(*p, rule) {
		*p = append(*p, rule)
	}
}

// A check judges a string.
type check func(string) problems

func must(holds func(string) bool, rule string) check {
	return func(s string) (p problems) {
		p.require(holds(s), rule)
		return p
	}
}

func checkBase64(size int) check {
	length := base64.RawURLEncoding.EncodedLen(size)
	return func(s string) (p problems) {
		b, err := base64.RawURLEncoding.DecodeString(s)
		p.require(characters(s) == length, fmt.Sprintf("must have %d characters, for %d bytes", length, size))
		p.require(spelled(s, alphanumerics+"-_", 1, len(s)), "must be base64url without padding")
		p.require(err == nil && base64.RawURLEncoding.EncodeToString(b) == s, "must be the canonical spelling of its bytes")
		return p
	}
}

func checkUUID(s string) (p problems) {
	p.require(isUUID(s) && s[14] == '4' && strings.ContainsAny(s[19:20], "89ab"), "must be a version 4 UUID in lower case")
	return p
}

// A form reads the fields of an Achromat request and gathers their faults, in the
// order of reading.
type form struct {
	body    *record // nil unless the body is a JSON object
	allowed []string
	details []detail
}

// optional allows the named field, and reports whether the body has it.
func (f *form) optional(name string) bool {
	if !slices.Contains(f.allowed, name) {
		f.allowed = append(f.allowed, name)
	}
	return f.body != nil && slices.Contains(f.body.names, name)
}

// field allows the named field, and returns its value or nil.
func (f *form) field(name string) any {
	if !f.optional(name) {
		return nil
	}
	return f.body.fields[name]
}

func (f *form) report(name string, p problems) {
	for _, message := range p {
		f.details = append(f.details, detail{name, message})
	}
}

// text returns a required string.
func (f *form) text(name string, inspect check) string {
	s, isString := f.field(name).(string)
	if isString {
		f.report(name, inspect(s))
	} else {
		f.report(name, problems{"is required, and must be a string"})
	}
	return s
}

// faults returns nil for a good body. Any field that has not been read is a fault.
func (f *form) faults() []detail {
	if f.body == nil {
		return []detail{{"", "the body must be a JSON object in UTF-8"}}
	}
	if slices.ContainsFunc(f.body.names, func(name string) bool { return !slices.Contains(f.allowed, name) }) {
		f.report("", problems{"the only fields are " + strings.Join(f.allowed, ", ")})
	}
	return f.details[:min(len(f.details), maxDetails)]
}
