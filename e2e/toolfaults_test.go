//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

func TestTheToolsTellAModelTheTruth(t *testing.T) {
	t.Parallel()
	proxy, services := guarding(t)
	host := hostOver(t, &mcp.StreamableClientTransport{Endpoint: proxy.URL + pathTools}, "")
	list, err := host.ListTools(t.Context(), nil)
	testkit.Lacks(t, asJSON(list, err), "additionalProperties")
	for _, tool := range list.Tools[:2] {
		testkit.Contains(t, tool.Description, "[VERIFIED_STATE] is a claim", "[UNVERIFIED_STATE]", "Never change facts")
		testkit.Equal(t, tool.Name+" is read-only", tool.Annotations.ReadOnlyHint, false)
		testkit.Equal(t, "objects in the schema", strings.Count(asJSON(tool.InputSchema, nil), `"type":"object"`), 1)
	}
	testkit.Contains(t, list.Tools[1].Description, "dispatch_wire", "release_report")

	const id = "00000000-0000-4000-8000-000000000007"
	says := func(tool, input string, words ...string) {
		t.Helper()
		text, data := host.call(tool, input, false)
		testkit.Contains(t, text, words...)
		testkit.Contains(t, data, words...)
	}
	for status, words := range map[string]string{"pending": "not approved", "approved": "?ref=audit#lesson-" + id} {
		services.Once(pathRecall, testkit.Answer(200, `{"match":true,"lesson":{"lesson_id":"`+id+`","review_status":"`+status+`"}}`))
		says("achromat_recall", wireInput(approved), words)
	}
	stageVerdict(t, services.URL, "policy_errored")
	says("achromat_calibrate", wireInput(approved), "A policy failed to run")
	says("achromat_calibrate", wireInput(strconv.Quote(approved)+`,"trap_id":"`+id+`"`), "not paired with an earlier BLOCK (NO_OPEN_TRAP)")
	testkit.Contains(t, services.Last(pathCalibrate).Body, `"arguments":`+approved)
	services.Once("/v0/find", testkit.Answer(200, `{"matches":[{"unit_id":"09","agent_applicable":false}]}`))
	says("find_lesson", `{"situation":"stuck"}`, "not for agents")
	text, _ := host.call("next_lesson", `{}`, false)
	testkit.Lacks(t, text, "does not match")
	services.Once(pathNext, testkit.Answer(200, `{"fragment_id":"01","text":"changed","unit_sha256":"00"}`))
	says("next_lesson", `{}`, "does not match its unit_sha256")
}

func TestTheToolsOverHTTPNeedNoAcceptHeader(t *testing.T) {
	t.Parallel()
	proxy, _ := sidecar(t)
	for _, headers := range [][]string{nil, {"Accept", "application/json"}} {
		reply := testkit.Do(t, "POST", proxy.URL+pathTools, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, headers...)
		testkit.Contains(t, reply.OK().Body, "achromat_recall")
	}
	testkit.Contains(t, testkit.Do(t, "POST", proxy.URL+pathTools, `{"id":7,"method":"ping"}`).Body, `"id":7,"error":{"code":-32600`)
}

func TestEachBadLineGetsItsOwnErrorAndTheNextIsServed(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	steer(t, services.URL, "faults", `{"route":"recall","delay_ms":600000}`)
	const list = `{"jsonrpc":"2.0","id":0,"method":"tools/list"}`
	p := testkit.Prepare(t, services.Env(), "mcp")
	in, _ := p.Cmd.StdinPipe()
	w := wrapper{p.Launch(), t, in}
	w.send(`{"jsonrpc":"2.0","id":"probe","method":"server/discover","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":` +
		`"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":{"name":"t","version":"0"}}}}`)
	w.await(`"id":"probe","result"`)
	w.send(greeting, `{"id":1,"method":"ping"}`, `{"jsonrpc":"2.0","id":2}`, `{"jsonrpc":"2.0","id":3,"method":7}`,
		toolRequest(4, "achromat_recall", `{"a":"`+strings.Repeat("a", 17<<20)+`"}`), "["+strings.Repeat(list+",", 1299)+list+"]",
		toolRequest(5, "achromat_recall", wireInput(approved)), `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":5}}`,
		`{"jsonrpc":"2.0","id":6,"method":"ping"}`)
	out := w.end()
	for id := 1; id <= 4; id++ {
		testkit.Contains(t, out, fmt.Sprintf(`"id":%d,"error":{"code":-32600`, id))
	}
	testkit.Contains(t, out, `"id":"hello","result"`, "at most 100 messages", `"id":6,"result"`)
	testkit.Lacks(t, out, `"id":5`, "achromat_recall")
}

func TestTheToolsHoldBackAFloodAndEndThoughNobodyReads(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	steer(t, services.URL, "faults", `{"route":"recall","delay_ms":600000,"times":2000}`)
	for _, request := range []func(int) string{
		func(id int) string {
			return toolRequest(id, "achromat_recall", wireInput(`{"a":"`+strings.Repeat("a ", 7000)+`"}`))
		},
		func(id int) string {
			return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/list"%14000s}`, id, "")
		},
	} {
		p := testkit.Prepare(t, services.Env(), "mcp")
		stdin, in, _ := os.Pipe()
		unread, stdout, _ := os.Pipe()
		p.Cmd.Stdin, p.Cmd.Stdout = stdin, stdout
		p.Launch().WaitForLog("read the Achromat key")
		_, err := io.WriteString(in, greeting)
		taken := 0
		for ; err == nil && taken < 2000; taken++ {
			_ = in.SetWriteDeadline(time.Now().Add(time.Second))
			_, err = io.WriteString(in, request(taken)+"\n")
		}
		if taken > 300 {
			t.Errorf("%d lines were taken, and not answered", taken)
		}
		testkit.Equal(t, "exit code", p.Stop(), 0)
		_ = errors.Join(stdin.Close(), in.Close(), unread.Close(), stdout.Close())
	}
}
