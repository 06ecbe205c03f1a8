// Package redact puts a placeholder where a secret would cross to someone who
// must not have it: a key in a reply to an agent, or a client's token in a
// request to a service.
package redact

import (
	"slices"
	"sync"
)

// Placeholder is what stands for a secret. It opens nothing.
const Placeholder = "sidesign-placeholder"

const (
	// wordLength is the length under which a secret could be part of honest text.
	wordLength = 12

	// maxSecrets leaves room for the last few, which a reply that was asked for before a change may still quote.
	maxSecrets = 4
)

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
		forms = append(slices.DeleteFunc(forms, func(f form) bool { return f.secret == added.secret }), added)
	}
	forms = forms[max(len(forms)-2*maxSecrets, 0):]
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
