package shell

import (
	"slices"
	"strings"
)

// Fit says how well the pattern fits a command. Every pattern may fit an unknown one.
func (p Pattern) Fit(c Command) Fit {
	switch {
	case c.searched != nil:
		return c.searched.fit(p)
	case c.IsUnknown():
		return Maybe
	case (p.program == redirection) != (c.program == redirection):
		return No
	}
	fit := Surely
	if !covers(p.program, c.program) {
		if !covers(strings.ToLower(p.program), plainName(c.program)) {
			return No
		}
		fit = Maybe
	}
	for _, o := range p.options {
		if slices.ContainsFunc(p.operands, func(v operand) bool { return v.after == o.name && v.isGivenAsValue(c, Surely) }) {
			continue
		}
		if fit = min(fit, o.fit(c)); fit == No {
			return No
		}
	}
	switch {
	case !p.operandsFit(c, Maybe) || p.lacksWords(c):
		return No
	case fit == Surely && p.operandsFit(c, Surely):
		return Surely
	}
	return Maybe
}

// permit is Fit, but a pattern that names targets is sure only if each operand of the command is one that it names.
func (p Pattern) permit(c Command) Fit {
	fit := p.Fit(c)
	if fit != Surely || !p.namesTargets() {
		return fit
	}
	for _, a := range c.arguments {
		isNamed := func(o operand) bool { return fitOperand(o.text, a.text, c.directories) == Surely }
		if a.standsBetween() != Surely && !slices.ContainsFunc(p.operands, isNamed) {
			return Maybe
		}
	}
	return Surely
}

// namesTargets reports whether the pattern ends in a path, or in an operand of a program that acts on each of its operands.
func (p Pattern) namesTargets() bool {
	if len(p.operands) == 0 {
		return false
	}
	last := p.operands[len(p.operands)-1].text
	return last != anyOperands && (strings.Contains(last, "/") || listed("rm rmdir shred make curl", p.program))
}

// lacksWords reports whether one word would have to be both an option and an operand, as in `rm -f "$FILE"`.
func (p Pattern) lacksWords(c Command) bool {
	needed := 0
	for _, o := range p.operands {
		if o.text != anyOperands && o.after == "" {
			needed++
		}
	}
	spare := c
	spare.arguments = nil
	for _, a := range c.arguments {
		switch {
		case a.many || a.isOption == Maybe && a.role != noValue:
			return false
		case a.isOption != Surely:
			needed--
		}
		if !startsWithGap(a.text) {
			spare.arguments = append(spare.arguments, a)
		}
	}
	return needed >= 0 && !slices.Contains(p.operands, operand{text: "*"}) && len(spare.arguments) < len(c.arguments) &&
		slices.ContainsFunc(p.options, func(o option) bool { return o.fit(spare) == No })
}

// operandsFit reports whether the operands fit in some reading (Maybe) or in every reading (Surely).
// Bit i of a set of places says that the first i operands of the pattern are behind.
func (p Pattern) operandsFit(c Command, level Fit) bool {
	var skippable uint64
	for i, o := range p.operands {
		if o.text == anyOperands || o.isGivenAsValue(c, level) {
			skippable |= 1 << i
		}
	}
	skip := func(places uint64) uint64 {
		for i := range p.operands {
			places |= (places & skippable & (1 << i)) << 1
		}
		return places
	}
	places, end := skip(1), uint64(1)<<len(p.operands)
	for at, a := range c.arguments {
		if places == 0 || places&end != 0 {
			break
		}
		places = skip(p.step(places, c, at, level))
		for again := 1; a.many && level == Maybe && again < len(p.operands); again++ {
			places = skip(p.step(places, c, at, level))
		}
	}
	return places&end != 0
}

// step gives the places in the pattern after one more argument.
func (p Pattern) step(places uint64, c Command, at int, level Fit) (next uint64) {
	a := c.arguments[at]
	for i, o := range p.operands {
		if places&(1<<i) == 0 {
			continue
		}
		if o.text == anyOperands || a.standsBetween() >= level {
			next |= 1 << i
		}
		if p.canTake(i, c, at) >= level && fitOperand(o.text, a.text, c.directories) >= level {
			next |= 1 << (i + 1)
		}
	}
	return next
}

// standsBetween says whether the argument is an option or an option's value, or no word at all.
func (a argument) standsBetween() Fit {
	switch {
	case a.many:
		return Maybe
	case a.isOption == Surely || a.role == isValue:
		return Surely
	case a.isOption == Maybe || a.role == maybeValue:
		return Maybe
	}
	return No
}

// canTake says whether an argument's place in the command lets it be the pattern's operand i.
func (p Pattern) canTake(i int, c Command, at int) Fit {
	a, between := c.arguments[at], c.arguments[at].standsBetween()
	isFree := i > 0 && p.operands[i-1].text == anyOperands // an option before it is one of any number of words
	isPaired := at > 0 && p.operands[i].after != "" && p.operands[i].after == c.arguments[at-1].text
	switch {
	case between == No || a.isOption == No && (isFree && a.role == noValue || isPaired && !a.many):
		return Surely
	case between == Maybe || isFree && a.isOption != Surely:
		return Maybe
	}
	return No
}

// isGivenAsValue reports whether the command has the operand as the value of the option before it in the pattern.
func (o operand) isGivenAsValue(c Command, level Fit) bool {
	if o.after == "" || level == Surely &&
		!slices.ContainsFunc(c.arguments, func(a argument) bool { return strings.HasPrefix(a.text, o.after+"=") }) {
		return false
	}
	return option{o.after, o.text, true}.fit(c) >= level
}

// fit looks for the option among a command's arguments. It is not sure if another word may undo it or give another value.
func (o option) fit(c Command) Fit {
	best, limit := No, Surely
	for i, a := range c.arguments {
		if a.isOption == No {
			continue
		}
		named, value, isAttached := o.find(a)
		if a.role != noValue || a.many {
			named = min(named, Maybe)
		}
		fit := min(named, a.isOption)
		switch {
		case named == No:
			if negated, ok := strings.CutPrefix(a.text, "--no-"); ok && "--"+negated == o.name {
				limit = Maybe
			}
			continue
		case o.hasValue:
			if !isAttached && i+1 < len(c.arguments) {
				value = c.arguments[i+1].text
			}
			fit = min(fit, max(fitOperand(o.value, value, c.directories), equalFold(o.value, value)))
		case isAttached && !listed(a.grammar.valued, o.name):
			fit = Maybe // as in --dry-run=false
		}
		if fit != Surely && (o.hasValue || isAttached) {
			limit = Maybe
		}
		best = max(best, fit)
	}
	if best == No && !o.hasValue && o.mayBeSpreadOver(c) {
		return Maybe
	}
	return min(best, limit)
}

func equalFold(a, b string) Fit {
	if strings.EqualFold(a, b) {
		return Maybe
	}
	return No
}

// mayBeSpreadOver reports whether the option looks like a short cluster, and the command has each of its letters.
func (o option) mayBeSpreadOver(c Command) bool {
	letters := o.name[1:]
	return len(letters) > 1 && len(letters) <= len("fdx") && !strings.ContainsAny(letters, "-*") &&
		!slices.ContainsFunc([]byte(letters), func(letter byte) bool { return option{name: string([]byte{'-', letter})}.fit(c) == No })
}

// find says whether an argument gives the option, and what value it has attached.
func (o option) find(a argument) (named Fit, value string, isAttached bool) {
	name, value, isAttached := strings.Cut(a.text, "=")
	isLetter := len(o.name) == 2 && o.name != "--" && o.name != "-*"
	switch {
	case covers(o.name, name):
		return Surely, value, isAttached
	case isLetter && isOption(a.text) && a.text[1] != '-':
		return o.findInCluster(a)
	case !isLiteral(name):
		return fitText(o.name, name), anyText, true
	case isLetter:
		return No, "", false
	}
	// Many programs take a long option with one dash or two, or cut short.
	bare := strings.TrimLeft(name, "-")
	rest, isPrefix := strings.CutPrefix(strings.TrimLeft(o.name, "-"), bare)
	if isPrefix && bare != "" && (rest == "" || strings.HasPrefix(name, "--") && rest[0] != '-') {
		return Maybe, value, isAttached
	}
	return No, "", false
}

func (o option) findInCluster(a argument) (named Fit, value string, isAttached bool) {
	named = Surely
	for i := 1; i < len(a.text) && a.text[i] != '='; i++ {
		letter, rest := "-"+a.text[i:i+1], a.text[i+1:]
		isFlag, isValued := listed(a.grammar.flags, letter), listed(a.grammar.valued, letter)
		if !isFlag && !isValued {
			named = Maybe // the word may be one long option, or the rest may be a value
		}
		switch {
		case !isLiteral(letter):
			return Maybe, anyText, true
		case letter == o.name:
			return named, strings.TrimPrefix(rest, "="), rest != "" && !isFlag
		case isValued:
			return No, "", false
		}
	}
	return No, "", false
}
