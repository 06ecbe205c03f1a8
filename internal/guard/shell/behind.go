package shell

import (
	"cmp"
	"slices"
	"strings"
)

// behind finds what a program starts with the given arguments.
func (f *finder) behind(program string, args []word, stdin input) {
	switch strings.TrimRight(program, "0123456789.") {
	case "sh", "bash", "zsh", "dash", "ash", "ksh", "mksh", "fish", "csh", "tcsh":
		f.shell(args, stdin)
	case "source", "": // the second is "."
		if program == "source" || program == "." {
			f.scriptFile(afterDashes(args), stdin)
		}
	case "eval":
		f.parse(joinWords(afterDashes(args)))
	case "trap":
		if args = afterDashes(args); len(args) > 0 && !isOption(args[0].text) {
			f.parse(args[0].text)
		}
	case "alias":
		for _, definition := range args {
			if _, value, ok := strings.Cut(definition.text, "="); ok {
				f.parse(value + ` "$@"`)
			}
		}
	case "cd", "pushd":
		f.changeDirectory(args)
	case "find":
		f.findActions(args)
	case "python", "py", "node", "ruby", "perl", "php", "tsx", "ts-node":
		f.interpreter(program, args, stdin)
	case "pwsh", "powershell", "cmd":
		text := joinWords(args)
		if stdin.document != nil {
			text += "\n" + *stdin.document
		}
		if f.spend(len(text)) {
			f.commands = append(f.commands, Search(text).Commands...)
		}
		if stdin.isPipe || !isLiteral(text) {
			f.unknown()
		}
	default:
		f.unwrap(program, args, stdin)
	}
}

func afterDashes(args []word) []word {
	if len(args) > 0 && args[0].text == "--" {
		return args[1:]
	}
	return args
}

func (f *finder) changeDirectory(args []word) {
	switch i := slices.IndexFunc(args, func(w word) bool { return !isOption(w.text) }); {
	case i < 0:
		f.enter("~")
	case args[i].text != "-":
		f.enter(args[i].text)
	case len(f.directories) == 0:
		f.enter(anyText)
	case len(f.directories) > 1: // back to the one before
		last := len(f.directories) - 1
		f.directories = slices.Concat(f.directories[last:], f.directories[:last])
	default:
		f.directories = []string{f.directories[0], "."}
	}
}

// shell finds what sh and its like run: the text after -c, a script file, or their input.
func (f *finder) shell(args []word, stdin input) {
	defer func(outer []string) { f.directories = outer }(f.directories)
	letters := ""
	for len(args) > 0 && (strings.HasPrefix(args[0].text, "-") || strings.HasPrefix(args[0].text, "+")) {
		option, values := args[0].text, 0
		args = args[1:]
		if option == "--" || option == "-" {
			break
		}
		switch {
		case !isLiteral(option):
			f.unknown()
		case option == "--version" || option == "--help":
			return
		case option == "--rcfile" || option == "--init-file":
			values = 1
		case option == "--command":
			letters += "c"
		case !strings.HasPrefix(option, "--"):
			letters += option
			values = strings.Count(strings.ToLower(option), "o")
		}
		values = min(values, len(args))
		if slices.ContainsFunc(args[:values], func(w word) bool { return w.many }) {
			f.unknown()
		}
		args = args[values:]
	}
	switch {
	case letters == "-n": // it only checks the syntax
	case strings.Contains(letters, "c") && len(args) > 0:
		f.parse(args[0].text)
	case strings.Contains(letters, "s") || len(args) == 0:
		f.readInput(stdin)
	default:
		f.scriptFile(args, stdin)
	}
}

// scriptFile counts a script as the program, so that `bash deploy.sh` is `./deploy.sh`.
func (f *finder) scriptFile(args []word, stdin input) {
	switch {
	case len(args) == 0:
	case args[0].text == "/dev/stdin":
		f.readInput(stdin)
	case strings.HasPrefix(resolve(".", args[0].text), "/dev/") || strings.HasPrefix(resolve(".", args[0].text), "/proc/"):
		f.unknown()
	default:
		f.start(args, stdin)
	}
}

func (f *finder) readInput(stdin input) {
	switch {
	case stdin.document != nil:
		f.parse(*stdin.document)
	case len(stdin.file) > 0:
		f.scriptFile(stdin.file, input{})
	default:
		f.unknown()
	}
}

// interpreter counts a script or a module as the program. Code in another language is not read.
func (f *finder) interpreter(program string, args []word, stdin input) {
	if stdin.isPipe && (len(args) == 0 || args[0].text == "-") {
		f.unknown()
	}
	w := wrapper{idle: "-e -E -p -r --eval --print"}
	if strings.HasPrefix(program, "py") {
		w = wrapper{grammar: grammar{flags: "-m -u -B -E -I -O -s -S", valued: "-W -X"}, idle: "-c"}
	}
	for _, at := range f.commandPlaces(w, args) {
		if at < len(args) && args[at].text != "-" {
			f.start(args[at:], stdin)
		}
	}
}

// findActions finds the commands of -exec and its like, where {} is a path below one of the starting points.
func (f *finder) findActions(args []word) {
	for len(args) > 0 && listed("-H -L -P", args[0].text) {
		args = args[1:]
	}
	var found []word
	for ; len(args) > 0 && !isOption(args[0].text) && !listed("( !", args[0].text); args = args[1:] {
		found = append(found, word{text: args[0].text + "/" + anyName, many: true})
	}
	if found == nil {
		found = []word{{text: "./" + anyName, many: true}}
	}
	for i := 0; i < len(args); i++ {
		if !listed("-exec -execdir -ok -okdir", args[i].text) {
			continue
		}
		var command []word
		for i++; i < len(args) && args[i].text != ";" && (args[i].text != "+" || args[i-1].text != "{}"); i++ {
			if args[i].text == "{}" && f.spend(len(found)) {
				command = append(command, found...)
			} else {
				command = append(command, word{strings.ReplaceAll(args[i].text, "{}", anyText), args[i].many})
			}
		}
		f.start(command, input{})
	}
}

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
		case isAssignment && isLiteral(name) && !strings.ContainsAny(name, " /;"):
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
