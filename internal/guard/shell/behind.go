package shell

import (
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
	case "--": // the parser leaves it of `time -- COMMAND`
		f.start(args, stdin)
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
	var options strings.Builder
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
			options.WriteString("-c")
		case !strings.HasPrefix(option, "--"):
			options.WriteString(option)
			values = strings.Count(strings.ToLower(option), "o")
		}
		values = min(values, len(args))
		if slices.ContainsFunc(args[:values], func(w word) bool { return w.many }) {
			f.unknown()
		}
		args = args[values:]
	}
	switch letters := options.String(); {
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
	w := wrapper{idle: "-e -E -p -r -pe -ne -le -lne -nle -ple -lpe -ane -lane --eval --print"}
	if strings.HasPrefix(program, "py") {
		w = wrapper{grammar: grammar{flags: "-m -u -B -E -I -O -s -S", valued: "-W -X"}, idle: "-c"}
		if len(args) > 0 && strings.HasPrefix(args[0].text, "-m") && args[0].text != "-m" {
			args = slices.Concat([]word{{text: args[0].text[len("-m"):]}}, args[1:])
		}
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
