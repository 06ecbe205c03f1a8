package screen

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzPatternsFile(f *testing.F) {
	f.Add("# ours\n\nticket  TCK-[0-9]{6}\nemail-address\t@corp\\.example$\n")
	f.Add("ahead (?=x)\n")
	f.Add("anything .*\n")
	label, numbered := regexp.MustCompile(`^[A-Za-z0-9._-]{1,68}$`), regexp.MustCompile(`^line [1-9][0-9]*: `)
	f.Fuzz(func(t *testing.T, file string) {
		patterns, err := ParsePatterns([]byte(file))
		if err != nil && !numbered.MatchString(err.Error()) {
			t.Errorf("the error names no line: %v", err)
		}
		for _, p := range patterns {
			if !label.MatchString(string(p.name)) || p.name.IsPersonal() || p.MatchString("") {
				t.Errorf("accepted %q for %q", p.name, p)
			}
		}
		if !utf8.ValidString(file) || strings.ContainsAny(file, "\r\x00\uFEFF") {
			return
		}
		saved, savedErr := ParsePatterns([]byte("\uFEFF" + strings.ReplaceAll(file, "\n", "\r\n")))
		if (err == nil) != (savedErr == nil) || len(saved) != len(patterns) {
			t.Fatalf("%d patterns and %v; as Windows saves it, %d and %v", len(patterns), err, len(saved), savedErr)
		}
		for i, p := range patterns {
			if saved[i].name != p.name || saved[i].String() != p.String() {
				t.Errorf("as Windows saves it, %q became %q", p, saved[i])
			}
		}
	})
}

func TestAPatternMatchesOrItsLineIsNamed(t *testing.T) {
	for _, line := range []string{
		`id ^CUS-\d{8}$  # ours`, `id "^CUS-\d{8}$"`, `id '^CUS-\d{8}$'`, `id “^CUS-\d{8}$”`, `id r"CUS-\d{8}"`, `id /^CUS-\d{8}$/i`,
		`id = ^CUS-\d{8}$`, `id =CUS-\d{8}`, `id=CUS-\d{8}`, `id: CUS-\d{8}`, `customer id ^CUS-\d{8}$`, `id CUS-\\d{8}`,
	} {
		if _, err := ParsePatterns([]byte("# ours\n" + line)); err == nil || !strings.HasPrefix(err.Error(), "line 2: ") {
			t.Errorf("%s: got %v", line, err)
		}
	}
	for line, text := range map[string]string{
		`id ^CUS-\d{8}$`: "CUS-12345678", `name Project[ _]Falcon\ 2`: "Project Falcon 2", `path [/]srv/keys/`: "/srv/keys/a",
		`id CUS[[:digit:] -]+#`: "CUS 1#", `share [\\]data`: `x\data`,
	} {
		if patterns, err := ParsePatterns([]byte(line)); err != nil || !patterns[0].MatchString(text) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
