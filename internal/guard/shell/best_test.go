package shell

import (
	"slices"
	"testing"
)

func TestTheBestFitOfOnePatternIsItsOwnFit(t *testing.T) {
	patterns := []string{"git push", " git\tpush -f", "/usr/bin/git", "GIT", "*", "g* push", "> *.env", "rm -r ... /*", "kubectl"}
	commands := slices.Concat(Parse(`git push > a.env; Git.exe push; git $VERB; $CMD; rm -rf /; ls`).Commands, Search("git push").Commands)
	for _, c := range commands {
		strongest := No
		for _, text := range patterns {
			p, err := ParsePattern(text)
			if err != nil {
				t.Fatal(err)
			}
			if _, got := c.BestFit([]string{text}); got != p.Fit(c) {
				t.Errorf("%q on %s: got %s, want %s", text, c, got, p.Fit(c))
			}
			strongest = max(strongest, p.Fit(c))
		}
		if _, got := c.BestFit(patterns); got != strongest {
			t.Errorf("all patterns on %s: got %s, want %s", c, got, strongest)
		}
	}
}
