package mask

import (
	"strings"
	"unicode"

	"sidesign/internal/screen"
	"sidesign/internal/text/rawjson"
)

// What a mask may cover besides letters and digits. No list has a sign that expands, redirects or ends a
// command, since ssh and eval take quotes off.
const (
	inertAnywhere  = "_.@+=:/-"
	inertInQuotes  = inertAnywhere + "!%^~"
	inertAsLiteral = inertInQuotes + "#*?,()[]" // where the quotes hold one word
	groupSigns     = " (),"                     // between the parts of a phone number, an account number or a date
	inertInPhrase  = inertAsLiteral + " "
)

// A quoting says how a part of a text stands among its quotes.
type quoting int

const (
	unquoted quoting = iota
	inQuotes         // with other text, which a shell or a database may read in its turn
	literal          // alone between its quotes, or in one word such as a URL
)

// A cut is a part of a value that is to be masked.
type cut struct {
	kind                  screen.Kind
	before, hidden, after string
	at                    *place
}

// isInert reports whether a mask would stand for one literal, and nothing that acts.
func (c cut) isInert() bool {
	switch {
	case strings.HasPrefix(c.hidden, "-----BEGIN "):
		return isArmourAlone(c.hidden)
	case c.isField():
		return isOnePassword(c.hidden) || hasOnly(c.hidden, inertInPhrase)
	case strings.Contains(c.hidden, "/.."): // It leads a path elsewhere.
		return false
	case c.isVariable() || c.isPattern() || c.touchesComment() || c.at.isCommand && c.isProgramOrOption():
		return false
	}
	if c.kind == screen.EmailAddress && strings.Contains(c.hidden, "'") { // It stays in sight, as a -- does.
		return hasOnly(c.hidden, inertAnywhere+"'")
	}
	quoting := c.quoting()
	signs := [...]string{unquoted: inertAnywhere, inQuotes: inertInQuotes, literal: inertAsLiteral}[quoting]
	if c.kind.IsPersonal() && c.kind != screen.EmailAddress && (quoting != unquoted || !c.at.isCommand) {
		signs += groupSigns
	}
	if strings.Contains(lastWord(c.before), "://") && hasOnlyEscapes(c.hidden) {
		signs += "%"
	}
	return hasOnly(c.hidden, signs)
}

// isField reports whether the cut is all of a value that is no command. Such a field may hold any password.
func (c cut) isField() bool { return c.before == "" && c.after == "" && !c.at.isCommand }

func isOnePassword(text string) bool {
	return !strings.ContainsFunc(text, unicode.IsSpace) &&
		!strings.Contains(text, "$(") && !strings.Contains(text, "${") && !strings.Contains(text, "`")
}

// isVariable reports whether the cut starts within a variable's name, as in $HOME@corp.com.
func (c cut) isVariable() bool {
	sign := strings.TrimRightFunc(c.before, isNameRune)
	return strings.HasSuffix(strings.TrimSuffix(sign, "{"), "$")
}

// isPattern reports whether the cut has a wildcard of SQL's, so that it stands for many values.
func (c cut) isPattern() bool {
	if !strings.ContainsAny(c.hidden, "%*?[") && !strings.HasPrefix(c.hidden, "_") && !strings.Contains(c.hidden, "__") {
		return false
	}
	opening := strings.LastIndexAny(c.before, `'"`)
	switch strings.ToUpper(lastWord(strings.TrimRight(c.before[:max(opening, 0)], " \t\r\n(\\"))) {
	case "LIKE", "ILIKE", "RLIKE", "GLOB", "REGEXP", "~", "~*", "~~":
		return true
	}
	return false
}

// touchesComment reports whether the cut has a part of a mark that opens or closes a comment. A -- stays in sight instead.
func (c cut) touchesComment() bool {
	around := c.before[max(0, len(c.before)-1):] + c.hidden + c.after[:min(1, len(c.after))]
	return c.hidden[0] == '#' || strings.Contains(around, "/*") || strings.Contains(around, "*/") ||
		strings.Count(around, "--") > strings.Count(c.hidden, "--")
}

// isProgramOrOption reports whether the cut starts a word that tells a shell or a program what to do.
func (c cut) isProgramOrOption() bool {
	if lastWord(c.before) != "" && !strings.ContainsAny(c.before[len(c.before)-1:], ";|&(`") || c.quotedInText() != unquoted {
		return false
	}
	if c.hidden[0] == '-' {
		return true
	}
	if c.at.isItem && c.at.name != "0" || strings.Contains(c.before, "<<") { // The lines of a here-document are data.
		return false
	}
	if c.at.isItem && c.before == "" {
		return c.at.parent.isProgram()
	}
	for word := range strings.FieldsSeq(c.commandSoFar()) {
		if !strings.Contains(word, "=") && word != "env" && word != "sudo" {
			return false
		}
	}
	return true
}

func (c cut) commandSoFar() string { return c.before[strings.LastIndexAny(c.before, ";|&`\n")+1:] }

// couldBeTarget reports whether a copy of a secret may be what a command acts on. Whoever calls a
// file's name a password in one place must not hide it in another.
func (c cut) couldBeTarget() bool {
	if !c.at.isCommand || strings.HasSuffix(c.before, "=") {
		return false
	}
	program, _, _ := strings.Cut(strings.TrimSpace(c.commandSoFar()), " ")
	takesText := program == "echo" || program == "printf" || program == "curl" || program == "git"
	quoting := c.quotedInText()
	return quoting == unquoted || quoting == inQuotes && !takesText
}

// quoting counts an item of an argument list as quoted, since no shell splits it.
func (c cut) quoting() quoting {
	quoting := c.quotedInText()
	switch {
	case quoting != unquoted || !c.at.isItem || !c.at.isCommand:
		return quoting
	case c.after == "" && !strings.ContainsFunc(c.before, unicode.IsSpace):
		return literal
	}
	return unquoted // The item may be a script, as after sh -c.
}

// quotedInText follows a shell's quotes, and those of the other kind within them.
func (c cut) quotedInText() quoting {
	var outer byte
	opened := 0
	for i := 0; i < len(c.before); i++ {
		switch b := c.before[i]; {
		case b == '\\' && outer != '\'':
			i++
		case b == outer:
			outer = 0
		case outer == 0 && (b == '\'' || b == '"'):
			outer, opened = b, i
		}
	}
	inside, rest, isClosed := strings.Cut(c.after, string(outer))
	if outer == 0 || !isClosed {
		return unquoted
	}
	inner := c.before[len(c.before)-1:]
	isInInnerQuotes := (inner == `'` || inner == `"`) && strings.HasPrefix(inside, inner) && strings.Count(c.before[opened:], inner)%2 == 1
	isOneWord := hasOnly(c.before[opened+1:]+inside, inertAnywhere+"?&") && (rest == "" || strings.ContainsAny(rest[:1], " \t\r\n;|&,)]}"))
	if isInInnerQuotes || isOneWord {
		return literal
	}
	return inQuotes
}

func lastWord(text string) string { return text[strings.LastIndexAny(text, " \t\r\n")+1:] }

func hasOnly(text, signs string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(signs, r)
	})
}

// hasOnlyEscapes reports whether each % in text starts an escape of a URL's.
func hasOnlyEscapes(text string) bool {
	for _, rest := range strings.Split(text, "%")[1:] {
		if _, ok := rawjson.HexByte(rest); !ok {
			return false
		}
	}
	return true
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
		isBase64 := !strings.ContainsFunc(line, func(r rune) bool { return !isAlnum(r) && !strings.ContainsRune("+/=", r) })
		if couldBeCommand || isShort || !isBase64 {
			return false
		}
	}
	return true
}
