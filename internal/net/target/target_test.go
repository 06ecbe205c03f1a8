package target

import (
	"math/rand/v2"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func normalize(raw string) string { return URL(Normalize(raw)).RequestURI() }

func rows(tb testing.TB) map[string]string {
	data, err := os.ReadFile("testdata/targets.tsv")
	if err != nil {
		tb.Fatal(err)
	}
	table := map[string]string{
		"/": "/", "/..": "/", "/a/.": "/a/", "/a/b/..": "/a/", "/a//../b": "/b", "/%": "/%25", "/%4": "/%254",
		"/%+1": "/%25+1", "/%%34%31": "/%2541", "/a?b?c": "/a?b?c", "/a?x=/../y": "/a?x=/../y", `/a?x=\`: "/a?x=%5C", "/#?a": "/",
	}
	for line := range strings.Lines(string(data)) {
		if sent, want, ok := strings.Cut(strings.TrimSuffix(line, "\n"), "\t"); ok {
			table[sent] = want
		}
	}
	return table
}

func TestEachTargetGetsItsNormalForm(t *testing.T) {
	for sent, want := range rows(t) {
		if got := normalize(sent); got != want {
			t.Errorf("%s became %s, want %s", sent, got, want)
		}
	}
}

func FuzzNormalize(f *testing.F) {
	for sent := range rows(f) {
		f.Add(sent[1:])
	}
	// What a WHATWG parser or the service's edge would rewrite.
	unstable := regexp.MustCompile("[^!-~]|[\"#<>\\\\^`{|}]|\\?.*'|^[^?]*\\?$|^[^?]*//|^[^?]*/(\\.|%2[Ee]){1,2}(/|\\?|$)|%(.?$|[^0-9A-F]|.[^0-9A-F])")
	f.Fuzz(func(t *testing.T, rest string) {
		once := normalize("/" + rest)
		if twice := normalize(once); twice != once {
			t.Errorf("%q became %q and then %q", rest, once, twice)
		}
		if part := unstable.FindString(once); part != "" {
			t.Errorf("%q became %q, in which a parser would change %q", rest, once, part)
		}
		if u, err := url.ParseRequestURI(once); err != nil || u.RequestURI() != once {
			t.Errorf("net/url does not keep %q: %v, %v", once, u, err)
		}
	})
}

func TestARealWHATWGParserLeavesTheNormalFormAlone(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("node is not on the PATH")
	}
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"/", "/", ".", "..", "%2e", "%2F", "%", "?", "#", `\`, "a"}
	var forms strings.Builder
	for range 5000 {
		raw := "/"
		for range random.IntN(10) {
			raw += pieces[random.IntN(len(pieces))] + string([]byte{byte(random.IntN(256))})[:random.IntN(2)]
		}
		forms.WriteString(normalize(raw) + "\n")
	}
	node := exec.Command("node", "-e", `for (const line of fs.readFileSync(0, "utf8").trimEnd().split("\n")) {
		const u = new URL("https://host" + line); console.log(u.pathname + u.search) }`)
	node.Stdin = strings.NewReader(forms.String())
	out, err := node.Output()
	sent, parsed := strings.Fields(forms.String()), strings.Fields(string(out))
	if err != nil || len(parsed) != len(sent) {
		t.Fatalf("node gave %d of %d lines: %v", len(parsed), len(sent), err)
	}
	for i := range sent {
		if parsed[i] != sent[i] {
			t.Errorf("%s is parsed as %s", sent[i], parsed[i])
		}
	}
}

func TestAHostIsLowerCaseAndHasNoDefaultPort(t *testing.T) {
	for _, c := range [][3]string{
		{"https", "MOM.Achromat.ai:443", "mom.achromat.ai"}, {"https", "host:80", "host:80"},
		{"http", "host:80", "host"}, {"http", "host:8080", "host:8080"}, {"https", "[::1]:443", "[::1]"}, {"https", "host:", "host"},
	} {
		if got := Host(c[0], c[1]); got != c[2] {
			t.Errorf("Host(%q, %q) = %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
