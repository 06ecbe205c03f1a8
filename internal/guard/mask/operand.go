package mask

import (
	"slices"
	"strings"

	"sidesign/internal/screen/credential"
)

// openingWords start a line of SQL, of a program or of a file of settings.
const openingWords = "alter create grant set update select insert values with where and or identified password " +
	"const let var new-object machine requirepass bearer"

// isOnlyCalledSecret reports whether a command may act on a value that nothing but a name marks as a secret, as in
// `wipe password NAME` and `PASSWORD=NAME; wipe $PASSWORD`. Only what is known to take a secret or a text may have one.
func (c cut) isOnlyCalledSecret() bool {
	return c.at.isCommand && c.kind == credential.NamedSecret && (c.mayBeOperand() || c.mayBeExpandedAsOperand())
}

// mayBeOperand reports whether the cut is a word of its own, which is neither an option's value nor given to a name.
func (c cut) mayBeOperand() bool {
	lead := c.innerCommandSoFar()
	if c.at.isItem && c.before == "" {
		lead = strings.NewReplacer(`"`, "", ",", " ").Replace(c.at.earlier)
	}
	lead = strings.TrimRight(lead, `"'\`)
	words := strings.Fields(lead)
	if len(words) == 0 || lastWord(lead) != "" || c.isForKnownProgram(words) {
		return false
	}
	if last := words[len(words)-1]; last[0] == '-' || last == "<<<" {
		end := slices.Index(words, "--") // An option just after this mark is an operand.
		return end >= 0 && end+1 < len(words) && words[end+1][0] == '-'
	}
	if c.quotedInText() != unquoted { // The quotes may hold a script, a statement or a header.
		if inner := strings.Fields(lead[strings.IndexAny(lead, `"'`)+1:]); len(inner) > 0 && isOpenQuote(lead) {
			words = inner
		}
	}
	return !isOtherLanguage(words) && !c.isForKnownProgram(words)
}

// innerCommandSoFar is commandSoFar within a substitution, if one is open.
func (c cut) innerCommandSoFar() string {
	lead := c.commandSoFar()
	for _, opening := range []string{"$(", "<(", ">("} {
		if i := strings.LastIndex(lead, opening); i >= 0 && !strings.Contains(lead[i:], ")") {
			lead = lead[i+len(opening):]
		}
	}
	return lead
}

// isOpenQuote reports whether a text's first quote is still open at its end.
func isOpenQuote(text string) bool {
	i := strings.IndexAny(text, `"'`)
	return i >= 0 && strings.Count(text, text[i:i+1])%2 == 1
}

// isOtherLanguage reports whether words begin a setting, a header, JSON, SQL or a program's line, and so no shell's command.
func isOtherLanguage(words []string) bool {
	first := words[0]
	name, _, isCall := strings.Cut(first, "(")
	isAssignment := len(words) > 1 && isAmong(words[1], "= := =>") &&
		(len(words) == 2 || first[0] == '$' || strings.ContainsAny(words[2], "({"))
	if isAssignment || isCall && name != "" && hasOnly(name, "_.:") || strings.HasSuffix(first, ":") || strings.HasPrefix(first, `{"`) {
		return true
	}
	return isAmong(strings.ToLower(first), openingWords) || len(words) > 1 && strings.EqualFold(first+" "+words[1], "delete from")
}

// isForKnownProgram reports whether the command that words begin takes a secret as a plain word, or takes only text.
func (c cut) isForKnownProgram(words []string) bool {
	for len(words) > 1 && (words[0] == "sudo" || words[0] == "env" || strings.Contains(words[0], "=")) {
		words = words[1:]
	}
	switch program := words[0][strings.LastIndexByte(words[0], '/')+1:]; program {
	case "echo", "printf":
		return !c.isPipedToUnknown()
	case "curl", "htpasswd", "mkpasswd", "sqlplus", "wpa_passphrase", "ConvertTo-SecureString", "setx":
		return true
	default:
		return len(words) > 1 && slices.Contains([]string{"net user", "net use", "vault login", "bao login", "aws configure",
			"npm config", "git config", "git commit", "rabbitmqctl add_user", "rabbitmqctl change_password",
			"rabbitmqctl authenticate_user"}, program+" "+words[1])
	}
}

// isPipedToUnknown reports whether the cut's command writes to one that is not known to read a secret, such as xargs.
func (c cut) isPipedToUnknown() bool {
	line, _, _ := strings.Cut(c.after, "\n")
	_, reader, isPiped := strings.Cut(line, "|")
	return isPiped && !credential.ReadsSecret(reader)
}

// mayBeExpandedAsOperand reports whether the cut is a variable's value, and a later
// command has that variable in a place where the screen knows of no secret.
func (c cut) mayBeExpandedAsOperand() bool {
	assignment, isAssigned := strings.CutSuffix(strings.TrimRight(c.before, `"' `), "=")
	assignment = strings.TrimRight(assignment, " ")
	name := assignment[len(strings.TrimRightFunc(assignment, isNameRune)):]
	if !isAssigned || name == "" {
		return false
	}
	const sample = "Zq7Kx2Vb9Wm4Jt6R"
	text := strings.NewReplacer("${"+name+"}", sample, "$"+name, sample, "$env:"+name, sample).Replace(c.after)
	if text == c.after {
		return false
	}
	text = c.before + c.hidden + text
	found := credential.Find(text)
	for uses, end := 0, len(c.before)+len(c.hidden); ; uses++ {
		i := strings.Index(text[end:], sample)
		if i < 0 || uses == maxUses {
			return i >= 0
		}
		start := end + i
		end = start + len(sample)
		use := cut{kind: c.kind, before: text[:start], hidden: sample, after: text[end:], at: c.at}
		isSecret := slices.ContainsFunc(found, func(f credential.Match) bool { return f.Start <= start && end <= f.End })
		words := strings.Fields(use.innerCommandSoFar())
		if isSecret && use.mayBeOperand() || !isSecret && (len(words) == 0 || !use.isForKnownProgram(words)) {
			return true
		}
	}
}

// maxUses is how many uses of one variable are followed.
const maxUses = 32

func isNameRune(r rune) bool { return isAlnum(r) || r == '_' }
