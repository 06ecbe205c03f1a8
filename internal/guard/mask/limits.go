package mask

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Achromat's limits.
const (
	maxArguments     = 16 << 10 // as compact JSON
	MaxDepth         = 8
	maxKeys          = 256 // at the top level
	maxKeyLength     = 128
	maxName          = 64
	minTask, maxTask = 16, 1000
)

// Past each of these, arguments could not fit however they were masked. They bound the work on a call of any size.
const (
	maxUnmasked = 8 * maxArguments
	maxValues   = maxArguments / len("0,")
	maxMasks    = maxArguments / len("[PLACEHOLDER_IBAN]")
)

func isLegalKey(name string) bool {
	return len(name) <= utf8.UTFMax*maxKeyLength && len(utf16.Encode([]rune(name))) <= maxKeyLength &&
		name != "__proto__" && IsPlainText(name, "")
}

// IsPlainText reports whether text is UTF-8 with no control character but those allowed.
func IsPlainText(text, allowedControls string) bool {
	return utf8.ValidString(text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune(allowedControls, r) })
}

func isAlnum(r rune) bool { return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) }

// LegalName returns a tool's name in the characters and the length that Achromat allows.
func LegalName(name string) string {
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

// CheckDomain reports why Achromat would refuse a domain.
func CheckDomain(domain string) error {
	hasOtherSigns := strings.Trim(domain, "abcdefghijklmnopqrstuvwxyz0123456789_-") != ""
	if len(domain) < 2 || len(domain) > maxName || !isAlnum(rune(domain[0])) || hasOtherSigns {
		return errors.New("domain must be 2 to 64 lower-case letters, digits, _ or -, such as devsecops")
	}
	return nil
}

// CheckTask reports why Achromat would refuse a task's description.
func CheckTask(task string, teach bool) error {
	words, most := strings.Fields(task), maxTask
	if !teach {
		most -= len(" ") + saltLength
	}
	text := strings.Join(words, " ")
	if n := utf8.RuneCountInString(text); n < minTask || n > most || len(words) < 3 || !IsPlainText(text, "") {
		return fmt.Errorf("the task must have %d to %d characters, at least 3 words and no control character", minTask, most)
	}
	return nil
}
