// Package redact puts a placeholder where a secret would cross to someone who
// must not have it: a key in a reply to an agent, or a client's token in a
// request to a service.
package redact

import (
	"bytes"
	"net/url"
	"slices"
	"strings"
	"sync"

	"sidesign/internal/mcp"
)

// Placeholder is what stands for a secret. It opens nothing.
const Placeholder = "sidesign-placeholder"

const (
	// wordLength is the length under which a secret could be part of honest text.
	wordLength = 12

	// maxForms leaves room for the last few secrets, which a reply that was asked
	// for before a change may still quote.
	maxForms = 16
)

// A form is one way of writing a secret, and what to write in its place.
type form struct{ secret, placeholder []byte }

// formsOf returns secret as it is, and as JSON and URLs escape it. One that could
// be a word is known only as the value of "key".
func formsOf(secret string) []form {
	escape := func(s string) string { quoted := mcp.Quote(s); return string(quoted[1 : len(quoted)-1]) }
	if len(secret) < wordLength {
		from, to := `"key":"`+escape(secret)+`"`, `"key":"`+Placeholder+`"`
		return []form{{[]byte(from), []byte(to)}, {[]byte(escape(from)), []byte(escape(to))}}
	}
	spellings := []string{secret, escape(secret), escape(escape(secret)), strings.ReplaceAll(secret, "/", `\/`), url.QueryEscape(secret)}
	slices.Sort(spellings)
	var forms []form
	for _, spelling := range slices.Compact(spellings) {
		forms = append(forms, form{[]byte(spelling), []byte(Placeholder)})
	}
	return forms
}

func replace(data []byte, forms []form) []byte {
	for _, f := range slices.Backward(forms) { // The secret in use comes first, in case an older one is part of it.
		if bytes.Contains(data, f.secret) {
			data = bytes.ReplaceAll(data, f.secret, f.placeholder)
		}
	}
	return data
}

// Secrets are what must be kept out of replies. The zero value has none, and is
// safe for concurrent use.
type Secrets struct {
	mu    sync.Mutex
	forms func() []form // oldest first; a closure is opaque to reflection
}

// Add has secret hidden from now on, also in the streams that are open.
func (s *Secrets) Add(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var forms []form
	if s.forms != nil {
		forms = slices.Clone(s.forms())
	}
	for _, added := range formsOf(secret) {
		forms = append(slices.DeleteFunc(forms, func(f form) bool { return bytes.Equal(f.secret, added.secret) }), added)
	}
	forms = forms[max(len(forms)-maxForms, 0):]
	s.forms = func() []form { return forms }
}

func (s *Secrets) current() []form {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.forms == nil {
		return nil
	}
	return s.forms()
}
