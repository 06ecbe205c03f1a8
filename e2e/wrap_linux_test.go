package e2e

import (
	"fmt"
	"strings"
	"testing"

	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

func TestTheWrapperAnswersTheLongestLinesWithin128MiB(t *testing.T) {
	testkit.Slow(t)
	if testkit.Race() {
		t.Skip("the race detector multiplies memory")
	}
	const size = 15 << 20
	repeat := func(text string) string { return strings.Repeat(text, size/len(text)) }
	var repeatedKey strings.Builder // Its values differ, so each must be read.
	for i := 0; repeatedKey.Len() < 900<<10; i++ {
		fmt.Fprintf(&repeatedKey, `"to":"%08d",`, i)
	}
	rules := rulesFile(t, "private = ['/memo']\nmatch = { '/to' = 'abroad' }\nfacts = { rail = 'fedwire' }")
	const server = `cut -c 1-40` // The start of a line that has passed comes back, with its id.
	w := wrapBy(t, rules, trusting(testkit.NewServices(t, sandbox.Options{})), server)

	w.send("[" + repeat("0,") + `{"id":1,"method":"ping"}]`)
	w.send(`{"id":2,` + repeat(`"a":0,`) + `"method":"ping"}`)
	w.send(toolRequest(3, "pay", `{`+repeatedKey.String()+`"to":"abroad"}`))
	w.send(toolRequest(4, "pay", `{"to":[`+repeat("0,")+`"abroad"]}`))
	for id := 5; id <= 10; id++ {
		w.send(toolRequest(id, "pay", `{"memo":"`+repeat("x")+`"}`))
	}
	w.send(`{"id":11,"method":"ping","params":"` + strings.Repeat("x", 1<<20) + `"}`) // Being read, it follows the rest.

	_, status, _ := strings.Cut(testkit.ReadFile(t, fmt.Sprintf("/proc/%d/status", w.Cmd.Process.Pid)), "VmHWM:")
	var peakKiB int
	if _, err := fmt.Sscan(status, &peakKiB); err != nil || peakKiB > 128<<10 {
		t.Errorf("the peak is %d MiB: %v", peakKiB>>10, err)
	}
	t.Logf("the peak is %d MiB", peakKiB>>10)
	out := w.end()
	for id := 1; id <= 11; id++ {
		testkit.Equal(t, fmt.Sprint("answers to ", id), strings.Count(out, fmt.Sprintf(`"id":%d,`, id)), 1)
	}
	testkit.Contains(t, out, `"id":5,"method":"tools`)
}
