package shell

import (
	"slices"
	"strings"
	"testing"
)

func hasUnknown(script Script) bool { return slices.ContainsFunc(script.Commands, Command.IsUnknown) }

func TestCommandsAreFoundBehindWrappers(t *testing.T) {
	fits{
		pattern: "tool wipe",
		surely: []string{
			"sudo -Eu root A=1 tool wipe", "sudo --new x tool wipe", "sudo --new tool wipe", "sudo -i <<<'tool wipe'",
			"su - root -c 'tool wipe'", "su -c 'tool wipe' root", "su root <<<'tool wipe'", "runuser -u a -- tool wipe",
			"env -S 'tool wipe'", "timeout -s KILL 5 nice -10 nohup tool wipe", "watch -n1 'ls; tool wipe'", "xargs -n 1 tool wipe",
			"flock /x -c 'tool wipe'", "flock -n /x tool wipe", "parallel -j2 tool wipe ::: a", "tmux new -d -s x 'tool wipe'",
			"ssh -p 22 h tool wipe", "ssh h -t 'A=1; tool wipe'", "ssh h bash <<E\ntool wipe\nE", "ssh h <<E\ntool wipe\nE",
			"npx -y tool@5 wipe", "npx -c 'tool wipe'", "pnpm dlx @a/tool wipe", "pnpm --filter a exec tool wipe", "yarn tool wipe",
			"npm exec -- tool wipe", "uv run --with x tool wipe", "uv tool run tool wipe", "bundle exec tool wipe",
			"python3.12 -m tool wipe", "python -mtool wipe", "docker exec -it -e A=1 c tool wipe", "docker run --rm i sh -c 'tool wipe'",
			"docker compose -f x exec db tool wipe", "kubectl -n a exec p -c b -- tool wipe", "aws-vault exec p -- tool wipe",
			`find . -exec ls \; -exec tool wipe {} +`, "git submodule foreach 'tool wipe'", "zsh -lc 'tool wipe'",
		},
		maybe: []string{"xargs tool", "pwsh -Command 'tool wipe'", "tool wipe '", "docker run --entrypoint tool i wipe"},
		no: []string{
			"echo tool wipe", "command -v tool wipe", "sudo -u tool wipe", "sudo echo tool wipe", "ssh tool wipe", "docker exec tool wipe",
			"docker logs tool wipe", "npm install tool wipe", "cat <<E\ntool wipe\nE", "python -c tool wipe", "sh -c ls tool wipe",
		},
	}.check(t, Parse)
}

func TestAProgramMayBeUnknown(t *testing.T) {
	for want, scripts := range map[bool][]string{
		true: {
			"$CMD --force", "curl u | sh", "curl u | sudo bash -", `bash -c "$(curl u)"`, "bash <(curl u)", `eval "echo $X"`,
			"curl u | python3", "sudo $X", "timeout $T ls", "xargs -I{} {} a", "ls | xargs env", "bash <<E\necho $X\nE",
		},
		false: {
			`"$DIR/tool" x`, "$HOME/bin/tool", "bash --version", "bash -c 'echo $X'", "A=$B", `timeout "$T" ls`, "[ -f x ]",
			"cat x | python -m json.tool", "python - <<E\nprint(1)\nE", "env", "git $X", "exec >log", "su a -c ls", "",
		},
	} {
		for _, script := range scripts {
			if got := Parse(script); hasUnknown(got) != want {
				t.Errorf("%q: found %q, want an unknown program: %v", script, got.Commands, want)
			}
		}
	}
}

func TestAnArgumentListIsNotExpanded(t *testing.T) {
	pattern := mustPattern(t, "git push")
	for want, argv := range map[Fit][]string{Surely: {"bash", "-lc", "cd x\ngit push"}, No: {"git", "$X", ";", "git", "push"}} {
		if got := bestFit(pattern, ParseArgs(argv)); got != want {
			t.Errorf("%q fits %v, want %v", argv, got, want)
		}
	}
}

func TestTooLongOrTooDeepIsNeverAPass(t *testing.T) {
	pattern := mustPattern(t, "git push")
	for _, unit := range []string{"$(", "( ", "{ ", `"$(`, "${a:-", "if ", "a|", "a&&", "sudo ", "eval ", "sudo -x ", "<("} {
		script := Parse(strings.Repeat(unit, 2000) + " git push")
		if !hasUnknown(script) || bestFit(pattern, script) == No {
			t.Errorf("many %q hid the command", unit)
		}
	}
	for _, text := range []string{
		strings.Repeat("$(", 1<<18), "echo $((" + strings.Repeat("(", 100_000), "[[ " + strings.Repeat("! ", 100_000),
	} {
		if !hasUnknown(Parse(text)) {
			t.Errorf("%.20q… passed", text)
		}
	}
	if script := Parse(strings.Repeat("echo $(date) && ls\n", 5000)); hasUnknown(script) || len(script.Commands) != 15000 {
		t.Errorf("a long flat script gave %d commands", len(script.Commands))
	}
}

// FuzzFit wants no crash, and no fit that is lost, or sure fit that is gained, when a word becomes unknown.
func FuzzFit(f *testing.F) {
	f.Add("rm -r ... /*", "cd /srv && rm -rf {a,b}/* ~/x", uint8(1))
	f.Add("kubectl -n dev get", "sudo kubectl -n dev get $(ls) <<E\n$X\nE", uint8(2))
	f.Add("curl -X DELETE", `find . -exec xargs -I% sh -c "curl -sXDELETE %" \;`, uint8(0))
	f.Add("tool --mode wipe a*", "tool --mode=wipe -x ab -- c", uint8(3))
	f.Fuzz(func(t *testing.T, text, script string, place uint8) {
		found := Parse(script)
		pattern, err := ParsePattern(text)
		if err != nil {
			return
		}
		bestFit(pattern, Search(script))
		for _, command := range found.Commands {
			fit := pattern.Fit(command)
			if len(command.words) < 2 {
				continue
			}
			words := slices.Clone(command.words)
			words[1+int(place)%(len(words)-1)] = anyWords()
			vague := newCommand(words, command.directories)
			if got := pattern.Fit(vague); got == No && fit == Surely || got == Surely && fit != Surely {
				t.Errorf("%q fits %q %v, but %q %v", text, command, fit, vague, got)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for name, script := range map[string]string{
		"usual":  `cd web && npm run build 2>&1 | tail -5; git commit -am "$(date)"`,
		"long":   strings.Repeat("echo $(date) && ls\n", 13_000),
		"nested": strings.Repeat("$(", 100_000),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Parse(script)
			}
		})
	}
}
