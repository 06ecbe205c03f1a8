// Package screen finds credentials and personal data, and masks them.
//
// [Screen.Find] reads plain text, [Screen.FindJSON] reads a document and judges each
// value with its field's name, and the [Step] reads a whole request and refuses or masks it.
// A finding has its exact span, so a mask leaves every other byte as it was.
//
// The finders are written by hand because they run on every call: each is linear in the text.
package screen

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"sidesign/internal/screen/credential"
)

// A token or key below these lengths could be a word of any request.
const shortestToken, shortestKey = 16, 8

// shortestFinding is the length of a card's verification number.
const shortestFinding = 3

// A Screen knows what to look for. Its zero value finds the built-in kinds. It is safe for concurrent use.
type Screen struct {
	// AIgentKey returns the key in use, or "". It may be nil.
	AIgentKey func() string

	patterns atomic.Pointer[Patterns]
	token    string
}

// SetPatterns replaces the operator's patterns.
func (s *Screen) SetPatterns(patterns Patterns) { s.patterns.Store(&patterns) }

// ForCaller returns a Screen for one request, which also finds the caller's own token.
func (s *Screen) ForCaller(token string) *Screen {
	var key string
	if s.AIgentKey != nil {
		key = s.AIgentKey()
	}
	caller := &Screen{AIgentKey: func() string { return key }, token: token}
	caller.patterns.Store(s.patterns.Load())
	return caller
}

// A Finding says that text[Start:End] is of some kind. It holds none of that text, so it is safe to log.
type Finding struct {
	Kind       Kind
	Start, End int
}

// Find returns the credentials, personal data and matches of the operator's patterns in text, in order and
// without overlaps. It reads the text as it is and with its escapes undone, since either can hide what the other shows.
func (s *Screen) Find(text string) []Finding { return s.findNamed("", text) }

// findNamed is [Screen.Find] for the value of a field, a header or a parameter.
func (s *Screen) findNamed(name, text string) []Finding {
	found := s.appendFindings(nil, name, text)
	if plain := unescapeAll(text, nil); len(plain) != len(text) {
		if hidden := s.appendFindings(nil, name, plain); hidden != nil {
			offsets := make([]int, 0, len(plain)+1)
			unescapeAll(text, &offsets)
			for _, f := range hidden {
				found = append(found, Finding{f.Kind, offsets[f.Start], offsets[f.End]})
			}
		}
	}
	return merge(found)
}

// Mask returns text with a placeholder for everything that [Screen.Find] finds in it.
func (s *Screen) Mask(text string) string { return mask(text, s.Find(text)) }

func mask(text string, found []Finding) string {
	if found == nil {
		return text
	}
	var masked strings.Builder
	copied := 0
	for _, f := range found {
		masked.WriteString(text[copied:f.Start])
		masked.WriteString(f.Kind.Placeholder())
		copied = f.End
	}
	return masked.String() + text[copied:]
}

func (s *Screen) appendFindings(found []Finding, name, text string) []Finding {
	if patterns := s.patterns.Load(); patterns != nil {
		found = patterns.appendFindings(found, text)
	}
	if len(text) < shortestFinding {
		return found
	}
	if len(s.token) >= shortestToken {
		found = appendOccurrences(found, text, s.token, ClientToken)
	}
	if s.AIgentKey != nil {
		if key := s.AIgentKey(); len(key) >= shortestKey {
			found = appendOccurrences(found, text, key, AIgentKey)
		}
	}
	found = appendCredentials(found, credential.FindNamed(name, text))
	found = appendNamedPersonal(found, name, text)
	for _, f := range PersonalData(text) {
		if f.Kind != EmailAddress || isMailbox(name, text, f) {
			found = append(found, f)
		}
	}
	return found
}

func appendCredentials(found []Finding, credentials []credential.Match) []Finding {
	for _, c := range credentials {
		found = append(found, Finding{Kind(c.Kind), c.Start, c.End})
	}
	return found
}

func appendOccurrences(found []Finding, text, secret string, kind Kind) []Finding {
	for end := 0; ; {
		i := strings.Index(text[end:], secret)
		if i < 0 {
			return found
		}
		end += i + len(secret)
		found = append(found, Finding{kind, end - len(secret), end})
	}
}

// merge sorts findings, and joins those that overlap.
func merge(found []Finding) []Finding {
	if len(found) < 2 {
		return found
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(a.Start, b.Start) })
	merged := found[:1]
	for _, f := range found[1:] {
		if !merged[len(merged)-1].absorb(f) {
			merged = append(merged, f)
		}
	}
	return merged
}

// absorb extends f over a later finding if the two overlap. The graver kind stays, so that
// a credential is never let through as personal data.
func (f *Finding) absorb(later Finding) bool {
	if later.Start >= f.End {
		return false
	}
	f.End = max(f.End, later.End)
	if later.Kind.rank() > f.Kind.rank() {
		f.Kind = later.Kind
	}
	return true
}
