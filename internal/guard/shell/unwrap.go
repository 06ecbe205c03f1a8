package shell

import (
	"cmp"
	"slices"
	"strings"
)

// unwrap finds the command behind a wrapper, in each reading of the wrapper's options.
func (f *finder) unwrap(name string, args []word, stdin input) {
	w, ok := wrapperNamed(name)
	if !ok || !f.spend(len(args)) {
		return
	}
	if !listed("command builtin time", name) { // the others start a process, whose directory is its own
		defer func(outer []string) { f.directories = outer }(f.directories)
	}
	for _, at := range f.commandPlaces(w, args) {
		command := args[at:]
		switch {
		case !f.spend(len(args)):
			return
		case len(command) == 0:
			if w.opensShell {
				f.readInput(stdin)
			}
		case w.verbs != "" && listed(w.verbs, command[0].text):
			f.unwrap(name+" "+command[0].text, command[1:], stdin)
		case w.verbs != "" && (name != "pnpm" && name != "yarn" || !isLiteral(command[0].text)):
		case name == "su" || name == "runuser" && !slices.Contains(args, word{text: "-u"}):
			if !slices.ContainsFunc(args, func(a word) bool { return strings.Contains(a.text, "c") && isOption(a.text) }) {
				f.readInput(stdin)
			}
			f.unwrap(name, command[1:], input{document: new("")})
			return
		case name == "xargs":
			f.start(withInputWords(args[:at], command), input{})
		case name == "parallel":
			f.parse(strings.ReplaceAll(joinWords(command), "{}", `"$_"`) + ` "$@"`)
		case w.joins:
			f.joined(command, stdin)
		default:
			f.start(withoutVersion(command), stdin)
		}
	}
}

// joined finds the commands in words that a shell reads again. A plain command keeps its input, as in `ssh host bash`.
func (f *finder) joined(command []word, stdin input) {
	if slices.ContainsFunc(command, func(w word) bool { return strings.ContainsAny(w.text, " \t\n;&|<>()$`\\\"'{*?[=#!"+gaps) }) {
		f.parse(joinWords(command))
		return
	}
	f.start(command, stdin)
}

// withoutVersion reads `npx prisma@5` as prisma.
func withoutVersion(command []word) []word {
	name := command[0].text
	if at := strings.LastIndexByte(name, '@'); at > strings.LastIndexByte(name, '/')+1 && isLiteral(name) {
		return slices.Concat([]word{{text: name[:at]}}, command[1:])
	}
	return command
}

// withInputWords adds the words that xargs reads: at the end, or in place of the mark that -I names.
func withInputWords(options, command []word) []word {
	mark := ""
	for i, o := range options {
		isShort := isOption(o.text) && o.text[1] != '-'
		switch letter := strings.IndexAny(o.text, "IJi"); {
		case strings.HasPrefix(o.text, "--replace"):
			_, mark, _ = strings.Cut(o.text, "=")
			mark = cmp.Or(mark, "{}")
		case !isShort || letter < 0:
		case o.text[letter] == 'i':
			mark = cmp.Or(o.text[letter+1:], "{}")
		case i+1 < len(options):
			mark = cmp.Or(o.text[letter+1:], options[i+1].text)
		default:
			mark = o.text[letter+1:]
		}
	}
	if !isLiteral(mark) {
		return []word{anyWords()}
	}
	command = slices.Clone(command)
	for i := range command {
		if mark != "" {
			command[i].text = strings.ReplaceAll(command[i].text, mark, anyText)
		}
	}
	return append(command, anyWords()) // a later option can turn the mark off
}

// commandPlaces gives each place at which a wrapper's command may begin, with len(args) if there may be none.
// On the way it follows the options that give a script or a directory.
func (f *finder) commandPlaces(w wrapper, args []word) (places []int) {
	type reading struct{ at, operands int }
	w.valued += " " + w.script
	seen := map[reading]bool{}
	for queue := []reading{{0, w.operands}}; len(queue) > 0; queue = queue[1:] {
		r := queue[0]
		if r.at > len(args) || seen[r] {
			continue
		}
		seen[r] = true
		if r.at == len(args) {
			places = append(places, r.at)
			continue
		}
		next, a := reading{r.at + 1, r.operands}, args[r.at]
		switch name, _, isAssignment := strings.Cut(a.text, "="); {
		case listed(w.idle, a.text):
		case a.text == "--" || a.text == "-" && w.idle == "":
			queue = append(queue, next)
		case isOption(a.text):
			role := w.next(a.text)
			if f.followOption(w, args[r.at:]) {
				continue
			}
			if role != isValue {
				queue = append(queue, next)
			}
			if role != noValue && next.at < len(args) {
				if args[next.at].text == anyText && args[next.at].many && w.verbs == "" {
					f.unknown()
				}
				queue = append(queue, reading{r.at + 2, r.operands})
			}
		case r.operands > 0:
			if a.many {
				f.unknown()
			}
			queue = append(queue, reading{r.at + 1, r.operands - 1})
		case isAssignment && isLiteral(name) && !w.joins:
			queue = append(queue, next)
		default:
			places = append(places, r.at)
		}
	}
	return places
}

// followOption follows the option that args begins with, and reports whether it gave the wrapper's command as a script.
func (f *finder) followOption(w wrapper, args []word) bool {
	given := argument{word: args[0], grammar: w.grammar}
	for name := range strings.FieldsSeq(w.script + " " + w.directory) {
		named, value, isAttached := option{name: name}.find(given)
		rest := args[1:]
		if named == No {
			continue
		}
		if !isAttached && len(rest) > 0 {
			value, rest = rest[0].text, rest[1:]
		}
		switch {
		case listed(w.directory, name):
			f.enter(value)
		case name == "--entrypoint":
			f.start([]word{{text: value}, anyWords()}, input{})
		case name == "-S" || name == "--split-string":
			f.parse("env " + value + strings.Repeat(` "$@"`, min(len(rest), 1)))
			return named == Surely
		default:
			f.parse(value)
			return named == Surely
		}
	}
	return false
}
