// Package mask makes what may leave of a tool call: it hides the private values and the secrets, and holds the
// call to Achromat's limits. A mask stands for one literal, and never for anything that acts.
package mask

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"sidesign/internal/screen"
	"sidesign/internal/text/rawjson"
)

// saltLength is how many random letters end a description, so that no BLOCK pairs with another call's ALLOW.
const saltLength = 8

// A Masked is what may leave of a call, in a form that Achromat accepts. Its arguments have the facts in them.
type Masked struct {
	Call
	Pointers []string // pointers
}

// Apply masks a call and fits it to Achromat. It never cuts a value, since the verdict would be on less
// than what runs. Its error quotes no value, and even with one the domain and the tool are safe to show.
func Apply(s *screen.Screen, call Call) (Masked, error) {
	f, labels := Masked{Call: call}, Labels(s, call)
	f.Domain, f.Tool, f.Task = labels.Domain, labels.Tool, s.Mask(call.Task)
	top := topOf(call)

	w := rewriter{facts: call.Facts}
	if err := w.arguments(call.Arguments, top, privacyOf(call.Private)); err != nil {
		return f, err
	}
	m := masker{screen: s, tooLong: w.tooLong()}
	if err := m.learn(s.FindJSON(string(rawjson.Array(w.smallHidden)))); err != nil {
		return f, err
	}
	arguments, err := m.arguments(string(w.out), top)
	if err != nil {
		return f, err
	}
	if err := new(rewriter).arguments(arguments, top, nil); err != nil { // Two keys may have become one.
		return f, fmt.Errorf("once its secrets and personal data are masked, %w", err)
	}

	f.Arguments, f.Task = arguments, m.withoutCopies(f.Task)
	for _, pointer := range slices.Concat(w.hidden, m.masked) {
		if !slices.Contains(f.Pointers, pointer) {
			f.Pointers = append(f.Pointers, pointer)
		}
	}
	return f, nil
}

// Labels returns a call's domain and tool alone, in a form that is safe to show.
func Labels(s *screen.Screen, call Call) Masked {
	return Masked{Call: Call{Domain: s.Mask(call.Domain), Tool: LegalName(s.Mask(call.Tool))}}
}

// Calibration returns what is sent to be judged.
func (f Masked) Calibration() []byte {
	if f.Teach {
		return f.body(f.Task)
	}
	salt := make([]byte, saltLength)
	for i := range salt {
		salt[i] = 'a' + rand.N[byte](26)
	}
	return f.body(f.Task + " " + string(salt))
}

// Recall returns what asks for a lesson about the call.
func (f Masked) Recall() []byte { return f.body(f.Task) }

func (f Masked) body(task string) []byte {
	return fmt.Appendf(nil, `{"domain":%s,"tool":%s,"task_description":%s,"arguments":%s}`,
		rawjson.Quote(f.Domain), rawjson.Quote(f.Tool), rawjson.Quote(task), f.Arguments)
}
