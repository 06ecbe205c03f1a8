package shell

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A bench runs scripts in a scratch directory. Its PATH has a stand-in named "tool", which only notes its arguments,
// and those of a few harmless wrappers that the machine has.
type bench struct {
	bash, directory string
}

func newBench(t *testing.T) bench {
	t.Helper()
	bash, err := exec.LookPath("bash")
	if err != nil || filepath.Separator != '/' {
		t.Skip("needs bash")
	}
	b := bench{bash, t.TempDir()}
	standIn := "#!/bin/sh\nIFS=' '; echo \"tool $*\" >&9\n"
	if err := os.WriteFile(filepath.Join(b.directory, "tool"), []byte(standIn), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"bash", "sh", "env", "xargs", "nice", "timeout", "find"} {
		if installed, err := exec.LookPath(name); err == nil {
			if err := os.Symlink(installed, filepath.Join(b.directory, name)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return b
}

// started gives each call of the stand-in. It reads them from a pipe, and so waits for those in the background too.
func (b bench) started(script string) []string {
	command := exec.Command(b.bash, "-c", "exec 9>&1 >/dev/null\n"+script)
	command.Dir, command.Env = b.directory, []string{"PATH=" + b.directory, "HOME=" + b.directory, "T=tool", "W=wipe"}
	out, _ := command.Output() // a script may fail
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}

// compare wants each call that bash made to be foreseen, and returns how many there were.
func (b bench) compare(t *testing.T, script string, isExact bool) int {
	t.Helper()
	found, calls := Parse(script), b.started(script)
	for _, call := range calls {
		fit := bestFit(mustPattern(t, call), found)
		if fit != Surely && isExact || fit == No && !slices.ContainsFunc(found.Commands, Command.IsUnknown) {
			t.Errorf("bash started %q, which fits %v, for\n%s\nfound %q", call, fit, script, found.Commands)
		}
	}
	return len(calls)
}

func singleQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// randomScript nests calls of the stand-in. Each has a number of its own, and all of them run but those that say "data".
func randomScript(random *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	if depth == 0 {
		return pick("", "", "A=1 ", "env -u X B=2 ", "command ", "nice -n 1 ", "! ", "2>&1 ") +
			pick("tool", "./tool", `t\ool`, `"to"'ol'`, `$'\x74o\157l'`, "to\\\nol", "{tool,a}") + " " +
			pick("wipe", `w"i"pe`, "{wi,}pe", `\wipe`) + fmt.Sprint(" n", random.Uint32())
	}
	a, end := randomScript(random, depth-1), fmt.Sprint("END", depth)
	doubleQuoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(a) + `"`
	return pick(
		a+"\n"+randomScript(random, depth-1), "{ "+a+"\n} | { "+randomScript(random, depth-1)+"\n}",
		"( "+a+"\n) &", "if :; then "+a+"\nfi", "for i in 1; do "+a+"\ndone", "case a in a) "+a+"\n;; esac",
		"f"+end+"() { "+a+"\n}; f"+end, ": \"$( "+a+"\n)\"", "X=${U:-$( "+a+"\n)}", ": <( "+a+"\n)", "[[ $( "+a+"\n) ]]",
		"bash -ec "+singleQuote(": \n"+"set +e; "+a), "eval "+singleQuote(a), "eval "+doubleQuoted, "bash <<<"+doubleQuoted,
		"bash <<'"+end+"'\n"+a+"\n"+end, "( trap "+singleQuote(a)+" EXIT )",
		": 'tool data' \"; tool data\" # ; tool data\n"+a, ": <<'"+end+"'\n$(tool data)\n"+end+"\n"+a,
	)
}

func TestFindsExactlyWhatBashStarts(t *testing.T) {
	b, random := newBench(t), rand.New(rand.NewPCG(1, 2))
	for range 60 {
		script := randomScript(random, random.IntN(5))
		calls, found := b.compare(t, script, true), 0
		for _, command := range Parse(script).Commands {
			if command.Program() == "tool" || command.IsUnknown() || command.IsSearched() {
				found++
			}
		}
		if calls == 0 || calls != found {
			t.Errorf("bash started %d and %d were found, for\n%s", calls, found, script)
		}
	}
}

func TestForeseesWhatBashStartsInOddPlaces(t *testing.T) {
	b := newBench(t)
	for _, script := range []string{
		"$T wipe", "tool $W", "to?l wipe", "./t[o]ol wipe", "{t..t}ool wipe", "$U tool wipe", "{,} tool wipe", `tool $'wipe\0x'`,
		`set -- wipe x; tool "$@"`, `X="a wipe"; tool b$X`, `a=(a b); tool "${a[@]}"`, `HOME=wipe; tool ~`, `$"tool" wipe`,
		"echo tool wipe | sh", "echo wipe | xargs tool", "echo wipe | xargs -I% tool % x", "echo wipe | xargs -I % sh -c 'tool %'",
		`find . -name tool -exec tool wipe \;`, "source <(echo tool wipe)", "echo tool wipe | . /dev/stdin",
		"echo `tool wipe`", "echo `echo \\`tool wipe\\``", "echo \"`tool \\\"wipe\\\"`\"", "echo $(( $(tool wipe) 1 ))",
		"echo ${W:$(tool wipe)}", "echo ${W:0:$(tool wipe)}", "echo ${W/a/$(tool wipe)}", "echo ${a[$(tool wipe)0]}",
		"a[$(tool wipe)0]=1", "a=([$(tool wipe)0]=1)", "export A=$(tool wipe)", "for ((i=$(tool wipe)0;i<0;)); do :; done",
		`echo "${U:-'$(tool wipe)'}"`, "echo ${U:-<(tool wipe)}", "[[ a == @($(tool wipe)) ]]", "[[ a =~ ($(tool wipe)) ]]",
		"echo $(( '$(tool wipe)' ))", "a['$(tool wipe)']=1", "let 'a[$(tool wipe)]'", "[[ 'a[$(tool wipe)]' -eq 1 ]]",
		": <<E\n$(tool wipe)\nE", ": <<E\n${U:-'$(tool wipe)'}\nE", "sh <<-E\n\ttool \\\n\twipe\n\tE", "sh <<E\n\\$T wipe\nE",
		": <<E\nE\\\n\ntool wipe\nE", ": <<'E'\na\\\nE\ntool wipe\nE", ": <<E\r\nE\r\ntool wipe\nE", ": <<E\nE\r\n'\nE\ntool wipe #'",
		"# a \\\ntool wipe", "echo a # b \\\ntool wipe", "echo a\\\r\ntool wipe",
		"echo a\r# ; tool wipe", "echo a#b; tool wipe",
		"echo $(:)#; tool wipe", "echo \"a\"#; tool wipe", "echo `: #`; tool wipe", "echo $\\\n(tool wipe)", "echo \"$\\\n(tool wipe)\"",
		"((tool wipe) )", "echo $((tool wipe) )", "$T wipe\n)", "time -p tool wipe", "time -- tool wipe", "coproc tool wipe", "coproc tool",
		"exec -a x tool wipe", "builtin eval tool wipe", "bash -o errexit -c -- 'tool wipe'", "bash -c '\"$@\"' _ tool wipe",
		"bash -s a <<<'tool wipe'", "bash /dev/fd/3 3<<<'tool wipe'", "{ bash; } <<<'tool wipe'", "echo >/dev/null$(tool wipe)",
		"shopt -s expand_aliases; alias k=tool\nk wipe", "env - PATH=. tool wipe", "env 'a b=1' tool wipe",
		"bash -n +n -c 'tool wipe'", "((:) ); tool wipe", "echo \xff; tool wipe",
		": | : # b \\\ntool wipe", "if :; then : a # b \\\ntool wipe\nfi",
	} {
		if b.compare(t, script, false) == 0 {
			t.Logf("this bash started nothing for %q", script)
		}
	}
}
