package shell

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxScriptBytes  = 256 << 10
	maxWork         = 8 * maxScriptBytes // bytes of scripts and of commands, counted again behind each wrapper
	maxParserFrames = 2000
	maxTreeDepth    = 1000
	maxWrappers     = 24
	maxDirectories  = 8
)

// A finder gathers the commands of one call.
type finder struct {
	commands    []Command
	directories []string // all that cd has led to, with the latest last
	repeated    []int    // the commands in loops and functions, which may run after a later cd
	setsPlaces  bool     // the script may set HOME or PWD
	isUnparsed  bool
	isDisputed  bool // bash may find a command where the parser finds none

	work, depth, wrappers int
	isOverLimit           bool
}

// An input is what a command has on its standard input. The zero value is one that is not known.
type input struct {
	document *string // a here-document or a here-string
	file     []word
	isPipe   bool
}

func (f *finder) finish(text string) Script {
	if f.isOverLimit || f.isDisputed || f.isUnparsed && !isPlainText(text) {
		f.unknown()
	}
	if f.isOverLimit || f.isDisputed || f.isUnparsed {
		f.commands = append(f.commands, Search(text).Commands...)
	}
	for _, i := range f.repeated {
		f.commands[i].directories = slices.Concat(f.commands[i].directories, f.directories)
	}
	return Script{Commands: f.commands}
}

// isPlainText reports whether a text spells out its programs, so that a search finds them: it has no expansion, pipe or input.
func isPlainText(text string) bool { return !strings.ContainsAny(text, "$`*?[{|<") }

// spend counts work, and reports whether all limits still hold.
func (f *finder) spend(bytes int) bool {
	f.work += bytes
	f.isOverLimit = f.isOverLimit || f.work > maxWork || f.depth > maxTreeDepth || f.wrappers > maxWrappers
	return !f.isOverLimit
}

func (f *finder) unknown() { f.commands = append(f.commands, Command{words: []word{anyWords()}}) }

// A shallowReader fails once its caller has recursed too far. The parser has no limit of its own, and reads a kilobyte
// at a time. Measuring its stack bounds every kind of nesting, and needs no second lexer that could disagree with it.
type shallowReader struct {
	io.Reader
	isTooDeep bool
}

func (r *shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if r.isTooDeep = r.isTooDeep || runtime.Callers(maxParserFrames, frame[:]) > 0; r.isTooDeep {
		return 0, errors.New("the script is nested too deeply")
	}
	return r.Reader.Read(p[:min(len(p), 1<<10)])
}

// parse finds the commands of a script, which may be a word of another and so have gaps.
func (f *finder) parse(script string) {
	f.isOverLimit = f.isOverLimit || len(script) > maxScriptBytes
	if !f.spend(len(script)) {
		return
	}
	if !isLiteral(script) {
		f.unknown() // what fills a gap is read as code
		if strings.Trim(script, gaps) == "" {
			return
		}
		script = strings.NewReplacer(anyText, "${_}", anyName, "${_}").Replace(script)
	}
	f.setsPlaces = f.setsPlaces || maySet(script, "HOME") || maySet(script, "PWD")
	f.isDisputed = f.isDisputed || splitsExpansion(script)
	if plain := withPlainReturns(script); plain != script {
		defer f.parse(plain)
	}

	reader := &shallowReader{Reader: strings.NewReader(script)}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(reader, "")
	if reader.isTooDeep {
		f.isOverLimit = true
		return
	}
	if err == nil {
		f.walk(file)
		return
	}
	f.isUnparsed = true
	f.beforeError(script)
}

// beforeError finds the commands on the lines before a syntax error, which bash runs before it meets the error.
func (f *finder) beforeError(script string) {
	var statements []*syntax.Stmt
	for statement, err := range syntax.NewParser().StmtsSeq(&shallowReader{Reader: strings.NewReader(script)}) {
		if err == nil {
			statements = append(statements, statement)
		}
	}
	f.walk(&syntax.File{Stmts: statements})
}

// maySet reports whether a script names a variable other than to read it.
func maySet(script, name string) bool {
	return strings.Count(script, name) >
		strings.Count(script, "$"+name)+strings.Count(script, "${"+name+"}")+strings.Count(script, "_"+name)
}

func (f *finder) walk(root syntax.Node) {
	type visit struct {
		node            syntax.Node
		first           int // the first command found below the node
		directories     []string
		isExpandedAgain bool
	}
	open := []visit{{}}
	syntax.Walk(root, func(node syntax.Node) bool {
		if node == nil {
			left := open[len(open)-1]
			open, f.depth = open[:len(open)-1], f.depth-1
			switch left.node.(type) {
			case *syntax.Subshell, *syntax.CmdSubst, *syntax.ProcSubst:
				f.directories = left.directories
			case *syntax.WhileClause, *syntax.ForClause, *syntax.FuncDecl:
				f.mayRepeat(left.first)
			}
			return true
		}
		if !f.spend(0) {
			return false
		}
		parent := open[len(open)-1]
		open = append(open, visit{node, len(f.commands), f.directories, expandsAgain(node, parent.isExpandedAgain)})
		f.depth++
		f.isDisputed = f.isDisputed || hidesCommand(node, parent.isExpandedAgain)
		switch node := node.(type) {
		case *syntax.Stmt:
			list, ok := parent.node.(*syntax.BinaryCmd)
			f.statement(node, input{isPipe: ok && list.Y == node && (list.Op == syntax.Pipe || list.Op == syntax.PipeAll)})
		case *syntax.DeclClause:
			f.add([]word{{text: node.Variant.Value}, anyWords()})
		}
		return true
	})
}

// mayRepeat notes the commands from the given one on. It replaces the notes of the loops within.
func (f *finder) mayRepeat(first int) {
	kept, _ := slices.BinarySearch(f.repeated, first)
	f.repeated = f.repeated[:kept]
	f.spend(len(f.commands) - first)
	for i := first; i < len(f.commands); i++ {
		f.repeated = append(f.repeated, i)
	}
}

func (f *finder) statement(statement *syntax.Stmt, stdin input) {
	for _, redirect := range statement.Redirs {
		if in, reads := f.redirect(redirect); reads && (redirect.N == nil || redirect.N.Value == "0") {
			stdin = in
		}
	}
	if call, ok := statement.Cmd.(*syntax.CallExpr); ok {
		var words []word
		for _, source := range call.Args {
			words = append(words, f.expand(source)...)
		}
		f.start(words, stdin)
	}
}

// redirect notes a file that is written, or returns what is read.
func (f *finder) redirect(redirect *syntax.Redirect) (in input, reads bool) {
	target := f.expand(redirect.Word)
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		return input{document: new(f.hereDocument(redirect))}, true
	case syntax.WordHdoc:
		return input{document: new(joinWords(target))}, true
	case syntax.RdrIn:
		return input{file: target}, true
	case syntax.DplIn:
		return input{}, true
	}
	for _, file := range target {
		isDescriptor := redirect.Op == syntax.DplOut && strings.Trim(file.text, "0123456789-") == ""
		if !isDescriptor && file.text != "/dev/null" {
			f.add([]word{{text: redirection}, {text: file.text}})
		}
	}
	return input{}, redirect.Op == syntax.RdrInOut || redirect.N != nil
}

func (f *finder) hereDocument(redirect *syntax.Redirect) string {
	if redirect.Hdoc == nil {
		return ""
	}
	escapes := "$`\\"
	if delimiter := redirect.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		escapes = ""
	}
	text := f.quoted(redirect.Hdoc.Parts, escapes)
	if redirect.Op == syntax.DashHdoc {
		var trimmed strings.Builder
		for line := range strings.Lines(text) {
			trimmed.WriteString(strings.TrimLeft(line, "\t"))
		}
		text = trimmed.String()
	}
	f.isDisputed = f.isDisputed || escapes != "" && endsEarly(text, redirect.Word.Lit())
	return text
}

// add notes a command, and returns its program, or "" if there is no more to find behind it.
func (f *finder) add(words []word) string {
	size := len(words)
	for _, w := range words {
		size += len(w.text)
	}
	if len(words) == 0 || !f.spend(size) {
		return ""
	}
	command := newCommand(words, f.directories)
	f.commands = append(f.commands, command)
	return command.program
}

// start notes a command and all that it could start.
func (f *finder) start(words []word, stdin input) {
	f.wrappers++
	if program := f.add(words); program != "" {
		f.commands[len(f.commands)-1].stdin = stdin
		if stdin.document != nil {
			f.spend(len(*stdin.document))
		}
		f.behind(plainName(program), words[1:], stdin)
	}
	f.wrappers--
}

// enter notes a change of directory. The earlier directories stay possible, since the change may fail or be skipped.
func (f *finder) enter(directory string) {
	if last := len(f.directories) - 1; last >= 0 {
		directory = resolve(f.directories[last], directory)
	}
	others := slices.DeleteFunc(slices.Clone(f.directories), func(d string) bool { return d == directory })
	if len(others) >= maxDirectories || len(directory) > 256 {
		others, directory = nil, anyText
	}
	f.directories = slices.Concat(others, []string{directory})
}
