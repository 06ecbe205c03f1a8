package guard

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"sidesign/internal/rawjson"
	"sidesign/internal/screen"
)

// Achromat's limits.
const (
	maxArguments     = 16 << 10 // as compact JSON
	maxDepth         = 8
	maxKeys          = 256 // at the top level
	maxKeyLength     = 128
	maxName          = 64
	minTask, maxTask = 16, 1000
)

const (
	privateMask = `"[PLACEHOLDER_PRIVATE]"`
	noArguments = `{"no_arguments":true}` // Achromat wants a key.
	usePrivate  = "; have what does not bear on the policy listed as private"

	// saltLength is how many random letters end a description, so that no BLOCK pairs with another call's ALLOW.
	saltLength = 8

	// maxUnmasked is the size beyond which no masks could make arguments fit.
	maxUnmasked = 8 * maxArguments
)

var errTooLong = errors.New("its arguments are over Achromat's 16 KiB" + usePrivate)

// A fittedCall is what may leave of a call, in a form that Achromat accepts.
type fittedCall struct {
	Call
	masked []string // pointers
}

// fit masks a call and fits it to Achromat. It never cuts a value, since the verdict would be on less
// than what runs. Its error quotes no value, and even with one the domain and the tool are safe to show.
func fit(s *screen.Screen, call Call) (fittedCall, error) {
	f := fittedCall{Call: call}
	f.Domain, f.Tool, f.Task = s.Mask(call.Domain), legalName(s.Mask(call.Tool)), s.Mask(call.Task)
	top := place{depth: 1}
	for _, pointer := range call.Private {
		top.private = append(top.private, rawjson.SplitPointer(pointer))
	}
	var w rewriter
	arguments, err := w.rewrite(nil, bytes.TrimSpace(call.Arguments), top)
	if err != nil {
		return f, err
	}
	if len(call.Facts) > 0 {
		members, _ := rawjson.ParseObject(arguments)
		for name, value := range call.Facts.All() {
			members = members.With(name, value)
		}
		if arguments, err = w.rewrite(nil, members.JSON(), place{depth: 1}); err != nil {
			return f, err
		}
	}
	if string(arguments) == "{}" || string(arguments) == "null" {
		arguments = []byte(noArguments)
	}
	if f.masked = w.masked; len(arguments) <= maxUnmasked {
		if arguments, err = f.mask(s, arguments); err != nil {
			return f, err
		}
	}
	if len(arguments) > maxArguments {
		return f, errTooLong
	}
	f.Arguments = arguments
	return f, nil
}

func (f *fittedCall) mask(s *screen.Screen, arguments []byte) ([]byte, error) {
	values := s.FindJSON(string(arguments))
	if values == nil {
		return arguments, nil
	}
	for _, v := range values {
		for _, found := range v.Findings {
			if couldAct(found.Kind, v.Text[found.Start:found.End], found.End-found.Start == len(v.Text)) {
				return nil, fmt.Errorf("what looks like %s in %s has something in it that could act, such as a second command, "+
					"and a mask would hide that from the check; pass the secret by a variable or a file", found.Kind, asData(v.Pointer()))
			}
		}
		if !slices.Contains(f.masked, v.Pointer()) {
			f.masked = append(f.masked, v.Pointer())
		}
	}
	arguments, err := new(rewriter).rewrite(nil, []byte(screen.MaskJSON(string(arguments), values)), place{depth: 1})
	if err != nil { // Two keys may have become one.
		return nil, fmt.Errorf("once its secrets and personal data are masked, %w", err)
	}
	return arguments, nil
}

// couldAct reports whether text that is to be masked could be more than a secret to a shell or a database.
// Quotes around it prove nothing, since ssh and eval take them off.
func couldAct(kind screen.Kind, text string, isWholeValue bool) bool {
	const separators = ";|&\n\r"
	switch {
	case strings.HasPrefix(text, "-----BEGIN "):
		return !isArmourAlone(text)
	case strings.Contains(text, "$(") || strings.Contains(text, "${") || strings.Contains(text, "`"):
		return true
	case isWholeValue: // A field of its own may hold any password, but not a command line.
		return strings.ContainsAny(text, separators) && strings.ContainsFunc(text, unicode.IsSpace)
	case kind.IsPersonal():
		return strings.ContainsAny(text, separators)
	}
	return strings.ContainsAny(text, separators+`<>'"`) || strings.ContainsFunc(text, unicode.IsSpace)
}

// isArmourAlone reports whether a private key's block has nothing but base64 between its first and last lines.
func isArmourAlone(block string) bool {
	parts := strings.Split(strings.ReplaceAll(block, `\n`, "\n"), "-----")
	if len(parts) != 3 && len(parts) != 5 {
		return false
	}
	lines := strings.Fields(parts[2])
	for i, line := range lines {
		couldBeCommand := strings.Trim(line, "abcdefghijklmnopqrstuvwxyz/") == ""
		isShort := len(line) < 60 && i < len(lines)-2 // PGP has a checksum after its last line.
		if couldBeCommand || isShort || strings.ContainsFunc(line, func(r rune) bool { return !isAlnum(r) && !strings.ContainsRune("+/=", r) }) {
			return false
		}
	}
	return true
}

// A rewriter writes arguments as compact JSON with the private values masked, and refuses what Achromat would.
type rewriter struct{ masked []string }

// A place is where a value stands in the arguments.
type place struct {
	pointer string
	depth   int
	private [][]string // what is left of each private pointer that leads here
}

// below errs towards privacy: a pointer fits a key in any case, * fits any, and a list's index may be left out.
func (p place) below(key string, isIndex bool) place {
	next := place{pointer: p.pointer + "/" + rawjson.EscapePointer(key), depth: p.depth + 1}
	for _, path := range p.private {
		if path[0] == "*" || strings.EqualFold(path[0], key) {
			next.private = append(next.private, path[1:])
		} else if _, err := strconv.Atoi(path[0]); isIndex && err != nil {
			next.private = append(next.private, path)
		}
	}
	return next
}

func (w *rewriter) rewrite(out, value []byte, at place) (_ []byte, err error) {
	if slices.ContainsFunc(at.private, func(path []string) bool { return len(path) == 0 }) {
		w.masked = append(w.masked, at.pointer)
		return append(out, privateMask...), nil
	}
	switch kind := value[0]; {
	case len(value) > maxUnmasked && at.private == nil: // Parsing it would only cost memory.
		return nil, errTooLong
	case kind == '"':
		text := rawjson.Decode(string(value))
		if !isPlainText(text, "\t\r\n") {
			return nil, errors.New("a value has a control character, or is not Unicode" + usePrivate)
		}
		return append(out, rawjson.Quote(text)...), nil
	case kind != '{' && kind != '[':
		if _, err := strconv.ParseFloat(string(value), 64); errors.Is(err, strconv.ErrRange) {
			return nil, errors.New("a number is too large for Achromat" + usePrivate)
		}
		return append(out, value...), nil
	case at.depth > maxDepth:
		return nil, errors.New("its arguments nest more than 8 levels" + usePrivate)
	case kind == '{':
		return w.rewriteObject(out, value, at)
	}
	items, _ := rawjson.ParseArray(value)
	for i, item := range items {
		if items[i], err = w.rewrite(nil, item, at.below(strconv.Itoa(i), true)); err != nil {
			return nil, err
		}
	}
	return append(out, rawjson.Array(items)...), nil
}

func (w *rewriter) rewriteObject(out, value []byte, at place) (_ []byte, err error) {
	members, _ := rawjson.ParseObject(value)
	if at.depth == 1 && len(members) > maxKeys {
		return nil, errors.New("it has more than 256 arguments")
	}
	out, seen := append(out, '{'), map[string]bool{}
	for name, member := range members.All() {
		switch {
		case seen[name]:
			return nil, errors.New("a key is given twice, so the tool might read another value than Achromat")
		case name == "__proto__" || !isPlainText(name, "") || len(utf16.Encode([]rune(name))) > maxKeyLength:
			return nil, errors.New("a key is __proto__, is over 128 characters or has a control character" + usePrivate)
		case len(seen) > 0:
			out = append(out, ',')
		}
		seen[name] = true
		out = append(append(out, rawjson.Quote(name)...), ':')
		if out, err = w.rewrite(out, member, at.below(name, false)); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

func isPlainText(text, allowedControls string) bool {
	return utf8.ValidString(text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune(allowedControls, r) })
}

func isAlnum(r rune) bool { return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) }

// legalName returns a tool's name in the characters and the length that Achromat allows.
func legalName(name string) string {
	name = strings.Map(func(r rune) rune {
		if isAlnum(r) || strings.ContainsRune("_.:/-", r) {
			return r
		}
		return '_'
	}, name)
	if name == "" || !isAlnum(rune(name[0])) {
		name = "tool" + name
	}
	if len(name) > maxName { // A host puts the server's name first, and the tool's own last.
		name = name[:maxName/4] + ".." + name[len(name)-(maxName-maxName/4-len("..")):]
	}
	return name
}

func checkDomain(domain string) error {
	if len(domain) < 2 || len(domain) > maxName || !isAlnum(rune(domain[0])) || strings.Trim(domain, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return errors.New("domain must be 2 to 64 lower-case letters, digits, _ or -, such as devsecops")
	}
	return nil
}

func checkTask(task string, teach bool) error {
	words, most := strings.Fields(task), maxTask
	if !teach {
		most -= len(" ") + saltLength
	}
	text := strings.Join(words, " ")
	if n := utf8.RuneCountInString(text); n < minTask || n > most || len(words) < 3 || !isPlainText(text, "") {
		return fmt.Errorf("the task must have %d to %d characters, at least 3 words and no control character", minTask, most)
	}
	return nil
}

func checkPointers(pointers ...string) error {
	for _, pointer := range pointers {
		if !strings.HasPrefix(pointer, "/") || strings.Count(pointer, "~") != strings.Count(pointer, "~0")+strings.Count(pointer, "~1") {
			return errors.New("a pointer starts with /, as in /command, and writes ~ as ~0 and a / in a key as ~1")
		}
	}
	return nil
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
