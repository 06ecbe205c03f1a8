package shell

import (
	"strings"
	"testing"
)

func mustPattern(t testing.TB, text string) Pattern {
	t.Helper()
	pattern, err := ParsePattern(text)
	if err != nil {
		t.Fatal(err)
	}
	return pattern
}

// bestFit is the best fit among the commands whose program is known.
func bestFit(pattern Pattern, script Script) Fit {
	best := No
	for _, command := range script.Commands {
		if !command.IsUnknown() {
			best = max(best, pattern.Fit(command))
		}
	}
	return best
}

type fits struct {
	pattern           string
	surely, maybe, no []string
}

func (want fits) check(t *testing.T, read func(string) Script) {
	t.Helper()
	for fit, scripts := range map[Fit][]string{Surely: want.surely, Maybe: want.maybe, No: want.no} {
		for _, script := range scripts {
			if got := bestFit(mustPattern(t, want.pattern), read(script)); got != fit {
				t.Errorf("%q fits %q: %v, want %v; found %q", want.pattern, script, got, fit, read(script).Commands)
			}
		}
	}
}

func TestPatternsFit(t *testing.T) {
	for _, want := range []fits{{
		pattern: "git push",
		surely:  []string{"git push", "/usr/bin/git -C x push -f", "git --no-pager push", "git --x=y push $A", `git -C "$D" push`},
		maybe:   []string{"git $VERB", `git "p$X"`, "git --new push", "git --new x push", "git -C $D status", "git pu?h", "GIT.exe push"},
		no:      []string{"git", "git stash push", "git commit -m push", "git -C push status", "git add $X", `git "s$X"`, "gitk push"},
	}, {
		pattern: "kubectl get",
		surely:  []string{"kubectl -n shop get pods", "kubectl -nshop get", "cd /x && kubectl get", `kubectl -n "$NS" get`},
		maybe:   []string{"kubectl --new get delete pod", "kubectl --new delete get", "kubectl -n $NS get", `kubectl "$X" get`},
		no:      []string{"kubectl -n get delete pod", "kubectl delete get", "kubectl --all delete get"},
	}, {
		pattern: "kubectl -n dev delete",
		surely:  []string{"kubectl delete pod -n dev", "kubectl -ndev delete", "kubectl -n=dev delete"},
		maybe:   []string{"kubectl -n dev delete -n prod", "kubectl -n dev delete $X", `kubectl -n "$NS" delete`},
		no:      []string{"kubectl -n prod delete dev", "kubectl delete"},
	}, {
		pattern: "git push --dry-run",
		surely:  []string{"git push -f --dry-run", "git push origin main --dry-run"},
		maybe:   []string{"git push --dry-run=no", "git push --dry-run --no-dry-run", "git push --new --dry-run", "git push --dry-r"},
		no:      []string{"git push -o --dry-run", "git push -- --dry-run"},
	}, {
		pattern: "rm -r ... /*",
		surely:  []string{"rm -rf /srv", "rm -fr a ~/x", "rm /srv -r", `rm -r "$HOME/x"`, "rm -r -- /srv", "rm -r {a,/b}", "rm -r /srv/*"},
		maybe: []string{
			`rm -rf "$DIR"`, "ls | xargs rm", "cd /srv && rm -rf data", "cd; rm -r x", `cd "$D"; rm -r x`, "rm -r build/$X",
			"env -C /srv rm -r x", "f() { rm -r x; }; cd /srv; f", "HOME=$1; rm -r ~/x",
		},
		no: []string{
			"rm -rf node_modules", "rm /srv/x", `rm -rf "build/$X"`, "rm -rf *", `rm -f "$F"`, "(cd /srv); rm -r x",
			"rm -r x; cd /srv", "rm -- -r /x", `rm -r "$PWD/x"`, "find . -name x -exec rm -rf {} +", "sh -c 'cd /'; rm -r x",
		},
	}, {
		pattern: "rm -r ... ../*",
		surely:  []string{"rm -r ../x"},
		maybe:   []string{"rm -r a/../../x", "cd .. && rm -r x", "cd a && rm -r ../x"},
		no:      []string{"rm -r a/../x", "cd a && make && cd .. && rm -r x", "rm -r */x"},
	}, {
		pattern: "rm -rf /tmp/*",
		surely:  []string{"rm -f -r /tmp/x", "rm -fr //tmp/./x"},
		maybe:   []string{"rm -rf /tmp/../srv", `rm -rf "/tmp/$X"`},
		no:      []string{"rm -r /tmp/x", "rm -rf /srv /tmp/x"},
	}, {
		pattern: "curl -X DELETE",
		surely:  []string{"curl -X DELETE u", "curl u -XDELETE", "curl -sSX DELETE u"},
		maybe:   []string{`curl -X "$M" u`, "curl -X delete u"},
		no:      []string{"curl -X GET DELETE", "curl -HX DELETE"},
	}, {
		pattern: "tool --mode wipe",
		surely:  []string{"tool --mode wipe", "tool x --mode=wipe"},
		maybe:   []string{"tool x --mode wipe"},
		no:      []string{"tool --mode=keep", "tool --mode keep", "tool wipe"},
	}, {
		pattern: "aws ... describe-*",
		surely:  []string{"aws --profile a ec2 describe-instances"},
		maybe:   []string{"aws --profile describe-x s3 rm y"},
	}, {
		pattern: "find -delete",
		surely:  []string{"find /srv -name x -delete"},
		no:      []string{"find . -depth -name delete"},
	}, {
		pattern: "deploy*",
		surely:  []string{"./deploy.sh", "bash -e x/deploy.sh", "source deploy.sh", ". deploy.sh", "sh <deploy.sh", "python3 deploy.py"},
		no:      []string{"cat deploy.sh", "bash -n deploy.sh", "deploy/test.sh"},
	}, {
		pattern: "> *.claude/settings*.json",
		surely:  []string{"echo >~/.claude/settings.json", "{ x; } >>.claude/settings.local.json", "x &>.claude/./settings.json"},
		maybe:   []string{"cd .claude && echo >settings.json", `echo >"$F"`},
		no:      []string{"cat <.claude/settings.json", "echo >settings.json 2>&1", `echo >"$D/out.txt"`},
	}} {
		want.check(t, Parse)
	}
}

func TestTextIsSearchedForAPatternsWords(t *testing.T) {
	for _, want := range []fits{
		{pattern: "git push", maybe: []string{`& "C:\Git\git.exe" PUSH`, "if ($x) {g`it push}"}, no: []string{"git status", "digit push"}},
		{pattern: "rm -r ... /*", maybe: []string{`rm -Recurse C:\data`, "rm -r $dir"}, no: []string{"rm -r build"}},
		{pattern: "curl -X DELETE", maybe: []string{"curl -XDELETE u"}, no: []string{"curl -X GET u"}},
	} {
		want.check(t, Search)
	}
}

func TestBadPatternsAreRefused(t *testing.T) {
	for _, text := range []string{"", " ", "-r", "... x", "bin/", "A=b x", "curl | sh", `psql "drop"`, ">x", strings.Repeat("a ", 33)} {
		if _, err := ParsePattern(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
