package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/testkit"
)

// The manual's reader has this home, and sidesign's default addresses.
const (
	manualHome   = "/home/dev"
	manualListen = "127.0.0.1:8642"
	manualServe  = "sidesign serve --sandbox"
)

func TestEachWalkthroughPrintsWhatItsPageShows(t *testing.T) {
	t.Parallel()
	for page, programs := range map[string][]string{"laptop.md": {"curl"}, "coding-agent.md": nil} {
		t.Run(page, func(t *testing.T) {
			for _, program := range programs {
				if _, err := exec.LookPath(program); err != nil {
					t.Skipf("the page needs %s", program)
				}
			}
			t.Parallel()
			newReader(t).follow(testkit.ReadFile(t, "../docs/"+page))
		})
	}
}

func TestAWalkthroughMayDifferOnlyInWhatVaries(t *testing.T) {
	t.Parallel()
	const printed = "10:15:24 recall: hit, after 495ms\n1 of 240\n"
	for shown, want := range map[string]bool{
		"23:01:02 recall: hit, after 1.2s\n1 of 240\n":   true,
		"10:15:24 recall: …\n1 of 240\n":                 true,
		"10:15:24 recall: miss, after 495ms\n1 of 240\n": false,
		"10:15:24 recall: hit, after 495ms\n2 of 240\n":  false,
		"10:15:24 recall: …\n":                           false,
		"":                                               false,
	} {
		testkit.Equal(t, shown, showsOutput(shown, printed), want)
	}
}

// showsOutput reports whether a page shows what was printed, apart from what varies. An ellipsis stands for a part of one line.
func showsOutput(shown, printed string) bool {
	varies := regexp.MustCompile(strings.Join([]string{
		`(\d{4}-\d\d-\d\d )?\b\d\d:\d\d(:\d\d)?\b`, // a time
		`[+-]?\b([\d.]+(h|ms|m|µs|s))+\b`,          // a duration
		`key +[\w-]{43}`,
		`127\.0\.0\.1:\d+`,
		`sidesign +\S+ (is running )?on 127\.0\.0\.1:\d+`, // the version
		`builtin:coding-agent:\d+`,                        // a built-in rule's line
		` [a-z]{8}","arguments":\{"`,                      // the random end of a task
	}, "|"))
	steady := func(text string) string { return varies.ReplaceAllString(strings.TrimSpace(text), "VARIES") }
	pattern := strings.ReplaceAll(regexp.QuoteMeta(steady(shown)), "…", ".*")
	return regexp.MustCompile(`\A` + pattern + `\z`).MatchString(steady(printed))
}

// A reader has just installed sidesign in an empty home. The real services are out of the reader's reach.
type reader struct {
	t    *testing.T
	home string
	env  testkit.Env
}

func newReader(t *testing.T) *reader {
	t.Helper()
	home := t.TempDir()
	bin := filepath.Join(home, "go/bin")
	testkit.Equal(t, "mkdir", os.MkdirAll(bin, 0o700), nil)
	testkit.Equal(t, "link", os.Symlink(testkit.Binary(), filepath.Join(bin, "sidesign")), nil)
	return &reader{t: t, home: home, env: testkit.Env{
		"HOME": home, "PATH": bin + ":" + os.Getenv("PATH"), "TMPDIR": t.TempDir(), "GORACE": "atexit_sleep_ms=0",
		"SIDESIGN_ACHROMAT_URL": "http://127.0.0.1:1", "SIDESIGN_AIGENT_URL": "http://127.0.0.1:2",
	}}
}

// follow saves each toml block under the name in its first line, and runs each command of the console blocks.
func (r *reader) follow(page string) {
	r.t.Helper()
	// The pages count calls, and the counts start again on the hour.
	if left := time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)); left < time.Minute {
		time.Sleep(left)
	}
	// A command goes on while its line ends in a backslash or a pipe.
	command := regexp.MustCompile(`\A((?:.*[\\|]\n)*.*)\n`)
	commands := 0
	for _, block := range regexp.MustCompile("(?ms)^```(console|toml)\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		if block[1] == "toml" {
			name, _, _ := strings.Cut(strings.TrimPrefix(block[2], "# "), "\n")
			testkit.WriteFile(r.t, filepath.Join(r.home, name), block[2])
			continue
		}
		for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(block[2], -1)[1:] {
			typed := command.FindStringSubmatch(step)
			shown, printed := step[len(typed[0]):], r.run(typed[1])
			if !showsOutput(shown, printed) {
				r.t.Errorf("$ %s\nprinted:\n%s\nbut the page shows:\n%s", typed[1], printed, shown)
			}
			commands++
		}
	}
	if commands == 0 {
		r.t.Error("the page has no commands")
	}
}

// run returns what a command printed. The proxy stays running, on free ports, and its log is left out.
func (r *reader) run(command string) string {
	r.t.Helper()
	if command == manualServe {
		proxy := testkit.Start(r.t, nil, strings.Fields(command)[1:]...).WaitForState(chain.Confirmed)
		r.env = r.env.With(
			"SIDESIGN_LISTEN", strings.TrimPrefix(proxy.URL, "http://"),
			"SIDESIGN_ADMIN_LISTEN", strings.TrimPrefix(proxy.AdminURL, "http://"),
		)
		return ""
	}
	cmd := exec.Command("sh", "-c", strings.ReplaceAll(command, manualListen, r.env["SIDESIGN_LISTEN"]))
	cmd.Dir = r.home
	for name, value := range r.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Errorf("$ %s\nfailed: %v", command, err)
	}
	return strings.ReplaceAll(string(out), r.home, manualHome)
}
