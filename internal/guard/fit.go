package guard

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"sidesign/internal/screen"
	"sidesign/internal/text/rawjson"
)

// saltLength is how many random letters end a description, so that no BLOCK pairs with another call's ALLOW.
const saltLength = 8

// A fittedCall is what may leave of a call, in a form that Achromat accepts. Its arguments have the facts in them.
type fittedCall struct {
	Call
	masked []string // pointers
}

// fit masks a call and fits it to Achromat. It never cuts a value, since the verdict would be on less
// than what runs. Its error quotes no value, and even with one the domain and the tool are safe to show.
func fit(s *screen.Screen, call Call) (fittedCall, error) {
	f := fittedCall{Call: call}
	f.Domain, f.Tool, f.Task = s.Mask(call.Domain), legalName(s.Mask(call.Tool)), s.Mask(call.Task)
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
		if !slices.Contains(f.masked, pointer) {
			f.masked = append(f.masked, pointer)
		}
	}
	return f, nil
}

// calibration returns what is sent to be judged.
func (f fittedCall) calibration() []byte {
	if f.Teach {
		return f.body(f.Task)
	}
	salt := make([]byte, saltLength)
	for i := range salt {
		salt[i] = 'a' + rand.N[byte](26)
	}
	return f.body(f.Task + " " + string(salt))
}

func (f fittedCall) body(task string) []byte {
	return fmt.Appendf(nil, `{"domain":%s,"tool":%s,"task_description":%s,"arguments":%s}`,
		rawjson.Quote(f.Domain), rawjson.Quote(f.Tool), rawjson.Quote(task), f.Arguments)
}
