package install

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sidesign/internal/guard/hosts"
)

func TestEveryLineReadsBackAndHidesVariablesFromTheHost(t *testing.T) {
	pieces := []string{"'", "''", `\`, `\'`, "$", "$A", "${A}", " ", "(", ")", "+", "’", "‘", `"`, "a", "/", "\n", " || exit 2", "& "}
	random := rand.New(rand.NewPCG(1, 2))
	word := func() (word string) {
		for range random.IntN(6) {
			word += pieces[random.IntN(len(pieces))]
		}
		return word
	}
	for range 3000 {
		line := NewLine(word(), hosts.Codex, Options{Rules: []string{word()}, Observe: random.IntN(2) == 0})
		for _, s := range []shell{posix(), powerShell()} {
			command := s.write(line)
			if got := readLine(command); !slices.Equal(got, line) {
				t.Fatalf("%s reads as %q, want %q", command, got, line)
			}
			if strings.Contains(command, "$A") || strings.Contains(command, "${A}") {
				t.Fatalf("a host would put a variable into %s", command)
			}
		}
	}
}

func TestOnWindowsTheLineIsPowerShells(t *testing.T) {
	line := NewLine(`C:\Program Files\sidesign.exe`, hosts.Claude, Options{})
	h := settings{hosts.Claude, true}.handler(line)
	const want = `& 'C:\Program Files\sidesign.exe' hook --host claude; if (-not $?) { exit 2 }`
	if h.Shell != "powershell" || h.Command != want {
		t.Errorf("got %+v, want %s", h, want)
	}
}

func TestTemporaryCopiesOfTheProgramAreKnown(t *testing.T) {
	for path, want := range map[string]string{
		"/tmp/go-build123/b001/exe/sidesign": "`go run`", "/cache/ab/" + strings.Repeat("ab", 32) + "-d/sidesign": "`go run`",
		"/h/.npm/_npx/1/node_modules/x/sidesign": "npx", "/h/.cache/uv/archive-v0/x/bin/sidesign": "uvx",
		"/h/go/bin/sidesign": "", "/h/go-builds/sidesign": "",
	} {
		if got := temporaryRunner(path); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
