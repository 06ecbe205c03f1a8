//go:build linux

package faults

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// repeated returns as many of an item as fit in size bytes, with commas between them.
func repeated(item string, size int) string {
	return strings.Repeat(item+",", size/(len(item)+1)-1) + item
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func recallWith(arguments string) string {
	return `{"domain":"fintech","tool":"pay","task_description":"Pay the supplier by wire","arguments":` + arguments + `}`
}

func toolCallWith(id int, meta, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"_meta":%s,"name":"achromat_recall","arguments":%s}}`,
		id, meta, strings.Replace(recallWith(arguments), `"tool"`, `"tool_name"`, 1))
}

// Each body is sent by as many agents as the listener has room for, and the service answers none.
func TestBodiesOfManySmallPartsTakeLittleMemory(t *testing.T) {
	t.Parallel()
	const size, own = maxBody - 300, "/sidesign/mcp"
	addresses := repeated(`"a@b.cd"`, size)
	fitting := `{"a":[` + strings.Repeat(`{"":0},`, 47) + strings.Repeat("[],", 290) + `0]}`
	for name, c := range map[string]struct {
		path, mode, body string
		agents           int
		sent             int // how many of them reach the service, unless they are refused
	}{
		"addresses":               {pathRecall, "standard", recallWith(`{"a":[` + repeated(`"ab@cd.org"`, 60_000) + `]}`), 120, 0},
		"addresses that are sent": {pathRecall, "credentials", recallWith(`{"a":[` + addresses + `]}`), 100, 100},
		"addresses in one string": {pathRecall, "standard", recallWith(`{"a":"%41` + repeated("a@b.cd", size) + `"}`), 100, 100},
		"addresses to blank":      {pathRecall, "strict", recallWith(`{"a":[` + repeated(`"abcdefghijk@ab.org"`, size) + `]}`), 100, 100},
		"members":                 {pathRecall, "off", `{` + repeated(`"":0`, size) + `}`, 100, 100},
		"arguments":               {pathRecall, "off", recallWith(`{"a":[` + repeated(`{"":0}`, size) + `]}`), 100, 1},
		"a batch for AIgent":      {"/aigent/mcp", "standard", `[` + repeated(`{}`, size) + `,` + nextLessonCall + `]`, 30, 30},
		"a batch for us":          {own, "standard", `[` + repeated(`{}`, size) + `]`, 30, 0},
		"a deep tool call":        {own, "standard", toolCallWith(1, `{}`, `{"a":`+nested(990)+`}`), 400, 0},
		"light metadata":          {own, "standard", toolCallWith(1, `{"a":[`+repeated(`{"":0}`, 49)+`]}`, `{}`), 1000, 700},
		"wide metadata":           {own, "standard", toolCallWith(1, `{"a":[`+repeated(`{"":0}`, size)+`]}`, `{}`), 30, 0},
		"metadata that fits":      {own, "standard", toolCallWith(1, fitting, `{}`), 1000, 8},
	} {
		t.Run(name, func(t *testing.T) {
			if testkit.Race() && name != "members" {
				t.Skip("the race detector multiplies memory, so one case is enough to look for races")
			}
			p, release := startLimited(t, testkit.Env{"SIDESIGN_SCREEN": c.mode}), make(chan struct{})
			defer close(release)
			for _, path := range []string{pathRecall, "/mcp"} {
				p.services.Handle(path, func(http.ResponseWriter, *http.Request) { <-release })
			}
			request := strings.Replace(head(c.path, len(c.body)), "\r\n", "\r\nContent-Type: application/json\r\nConnection: close\r\n", 1)
			var conns []*testkit.Conn
			for range c.agents {
				conns = append(conns, testkit.Dial(t, p.URL))
			}
			for _, conn := range conns {
				_, _ = io.WriteString(conn, request+c.body) // It may be refused midway.
			}
			testkit.Eventually(t, "each to be held or refused", func() bool {
				held := len(p.services.Seen(pathRecall)) + len(p.services.Seen("/mcp"))
				open := metric(t, p.Process, "sidesign_open_connections")
				if c.sent == 0 {
					return open == 0
				}
				return held > 0 && held >= min(open, c.sent) && open == metric(t, p.Process, "sidesign_requests_in_flight")
			})
			wantPeakUnder128MiB(t, p)
		})
	}
}

func TestLinesOfManySmallPartsAreAnsweredInLittleMemory(t *testing.T) {
	t.Parallel()
	if testkit.Race() {
		t.Skip("the race detector multiplies memory")
	}
	const size = 15 << 20
	p := testkit.Prepare(t, testkit.NewServices(t, sandbox.Options{}).Env(), "mcp")
	p.Cmd.Stdout = nil
	in, err := p.Cmd.StdinPipe()
	must(t, err)
	out, err := p.Cmd.StdoutPipe()
	must(t, err)
	p.Launch()
	answers := bufio.NewReader(out)
	const hello = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26"}}`
	var large []string
	for id := range 15 {
		large = append(large, toolCallWith(id, `{}`, `{"a":[`+repeated("0", 1_000_000)+`]}`))
	}
	for _, c := range [][2]string{
		{hello, "serverInfo"},
		{"[" + repeated("0", size) + "]", "at most 100 messages"},
		{`{"id":1,` + repeated(`"":0`, size) + "}", `"id":1,"error"`},
		{toolCallWith(2, `{}`, `{"a":"`+strings.Repeat("x", size)+`"}`), "up to 1 MiB"},
		{toolCallWith(3, `{"a":[`+repeated(`{"":0}`, 1_000_000)+`]}`, `{}`), "up to 400 values"},
		{toolCallWith(4, `{}`, nested(9000)), "up to 64 levels"},
		{"[" + strings.Join(large, ",") + "]", "BODY_TOO_LARGE"},
	} {
		_, err := io.WriteString(in, c[0]+"\n")
		must(t, err)
		answer, err := answers.ReadString('\n')
		must(t, err)
		testkit.Contains(t, answer, c[1])
	}
	wantPeakUnder128MiB(t, limited{Process: p})
}
