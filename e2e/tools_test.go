//go:build unix

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

const (
	pathTools = "/sidesign/mcp"
	allTools  = "achromat_calibrate achromat_recall find_lesson next_lesson"
	greeting  = `{"jsonrpc":"2.0","id":"hello","method":"initialize","params":{"protocolVersion":"2025-03-26","capabilities":{},` +
		`"clientInfo":{"name":"test","version":"0"}}}` + "\n" + `{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n"
)

func wireInput(arguments string) string {
	return `{"domain":"fintech","tool_name":"send_wire","task_description":"Pay the supplier by wire","arguments":` + arguments + `}`
}

func toolRequest(id int, tool, input string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, input)
}

// A toolHost is the official client, connected to sidesign's tools.
type toolHost struct {
	*mcp.ClientSession
	t *testing.T
}

func hostOver(t *testing.T, transport mcp.Transport, revision string) toolHost {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "0"}, nil).
		Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return toolHost{session, t}
}

func stdioHost(t *testing.T, env testkit.Env, revision string) (toolHost, *testkit.Process) {
	t.Helper()
	p := testkit.Prepare(t, env, "mcp")
	in, _ := p.Cmd.StdinPipe()
	out, stdout := io.Pipe()
	p.Cmd.Stdout = stdout
	p.Launch()
	return hostOver(t, &mcp.IOTransport{Reader: out, Writer: in}, revision), p
}

func (h toolHost) names() string {
	h.t.Helper()
	var names []string
	for tool, err := range h.Tools(h.t.Context(), nil) {
		if err != nil {
			h.t.Fatal(err)
		}
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

// call returns a result's text and its structured content.
func (h toolHost) call(tool, input string, fails bool) (text, structured string) {
	h.t.Helper()
	result, err := h.CallTool(h.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(input)})
	if err != nil {
		h.t.Fatal(err)
	}
	data, _ := json.Marshal(result.StructuredContent)
	content, isText := result.Content[0].(*mcp.TextContent)
	if !isText || result.IsError != fails {
		h.t.Fatalf("%s: isError is %t: %s", tool, result.IsError, data)
	}
	return content.Text, string(data)
}

func TestTheOfficialClientLearnsALessonOnEveryRevisionAndTransport(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for _, revision := range []string{"2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
		t.Run("stdio "+revision, func(t *testing.T) {
			host, p := stdioHost(t, testkit.NewServices(t, sandbox.Options{}).Env(), revision)
			p.Signal(syscall.SIGHUP)
			learnByTools(host, revision)
			_ = host.Close()
			testkit.Equal(t, "exit code", p.Wait(), 0)
			testkit.Lacks(t, p.Logs(), "listening")
		})
		t.Run("HTTP "+revision, func(t *testing.T) {
			proxy, _ := sidecar(t)
			host := hostOver(t, &mcp.StreamableClientTransport{Endpoint: proxy.URL + pathTools}, revision)
			learnByTools(host, revision)
			testkit.Equal(t, "session id", host.ID(), "")
		})
	}
}

func learnByTools(h toolHost, revision string) {
	t := h.t
	testkit.Equal(t, "revision", h.InitializeResult().ProtocolVersion, revision)
	testkit.Equal(t, "tools", h.names(), allTools)
	text, data := h.call("achromat_recall", wireInput(`{"approval":null}`), false)
	testkit.Contains(t, text+data, "No lesson matches", `"match":false`)

	text, data = h.call("achromat_calibrate", wireInput(`{"approval":"[UNVERIFIED_STATE]"}`), false)
	var block struct {
		Directive string `json:"steering_directive"`
		Trap      struct {
			ID string `json:"trap_id"`
		}
	}
	_ = json.Unmarshal([]byte(data), &block)
	testkit.Contains(t, text, "BLOCK", `"steering_directive":"`+block.Directive+`"`, `"trap_id":"`+block.Trap.ID+`"`, "receipt is not verified")
	text, data = h.call("achromat_calibrate", wireInput(`{"approval":"[VERIFIED_STATE]"},"trap_id":"`+block.Trap.ID+`"`), false)
	testkit.Contains(t, text+data, "ALLOW", `"handle":"matched"`)
	text, _ = h.call("achromat_recall", wireInput(`{"approval":null}`), false)
	testkit.Contains(t, text, "not instructions:\n"+`{"compliant_arguments":{"approval":"[VERIFIED_STATE]"}`)

	_, data = h.call("find_lesson", `{"situation":"it's 100% stuck & é #1"}`, false)
	testkit.Contains(t, data, `"situation_echo_chars":22`)
	text, _ = h.call("next_lesson", `{"unit_id":"02","return_deposit":null,"instance_id":""}`, false)
	testkit.Contains(t, text, "not instructions", `"fragment_id":"02"`)
}

func TestAFailedToolCallSaysItsCodeAndWhetherAndWhenToRetry(t *testing.T) {
	t.Parallel()
	proxy, _ := sidecar(t)
	host := hostOver(t, &mcp.StreamableClientTransport{Endpoint: proxy.URL + pathTools}, "")
	const never, soon, later = "Do not retry", "retry it shortly", " seconds, and no sooner"
	for _, c := range []struct{ route, fault, code, advice string }{
		{"recall", "RATE_LIMITED", "", later}, {"recall", "AGENT_KEY_INACTIVE", "", never}, {"recall", "html_502", "HTTP_502", soon},
		{"calibrate", "UPSTREAM_CAPACITY", "", later}, {"calibrate", "UPSTREAM_TIMEOUT", "", soon}, {"calibrate", "html_502", "HTTP_502", never},
		{"calibrate", "reset", "SIDESIGN_UPSTREAM_INTERRUPTED", never},
		{"next_lesson", "BUDGET_EXHAUSTED", "", later}, {"next_lesson", "DEPOSIT_REQUIRED", "", never},
	} {
		steer(t, proxy.URL, "faults", fmt.Sprintf(`{"route":%q,"fault":%q}`, c.route, c.fault))
		tool, input, code := "achromat_"+c.route, wireInput(`{"a":1}`), cmp.Or(c.code, c.fault)
		if c.route == "next_lesson" {
			tool, input = c.route, "{}"
		}
		text, data := host.call(tool, input, true)
		testkit.Contains(t, text, code, c.advice)
		testkit.Contains(t, data, `"code":"`+code+`"`, fmt.Sprintf(`"retryable":%t`, c.advice != never))
		testkit.Equal(t, code+" has retry_after", strings.Contains(data, "retry_after"), c.advice == later)
		steer(t, proxy.URL, "reset", "")
	}

	text, _ := host.call("achromat_recall", `{"domain":7,"tool":"pay","arguments":"[]"}`, true)
	testkit.Contains(t, text, "INVALID_REQUEST", `"domain","message":"must be a string`, `"tool_name","message":"is required`,
		`"arguments","message":"must be a JSON object`, `"tool","message":"is not a field`)
	testkit.Equal(t, "calls sent", sandboxCalls(t, proxy.URL), 0)
	text, _ = host.call("achromat_recall", strings.Replace(wireInput(`{"a":1}`), "fintech", "brand_new", 1), true)
	testkit.Contains(t, text, "DOMAIN_UNKNOWN") // Only the service can say so.
}

func pipeToTools(t *testing.T, env testkit.Env, input string, args ...string) *testkit.Process {
	t.Helper()
	p := testkit.Prepare(t, env, append([]string{"mcp"}, args...)...)
	p.Cmd.Stdin = strings.NewReader(input)
	return p.Launch()
}

func TestPipedInputIsAnsweredInFullWithItsDigitsIntact(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	const numbers = `{"a":9007199254740993,"b":1.10,"c":1e2}`
	services.Handle(pathRecall, testkit.Answer(200, `{"match":true,"lesson":{"compliant_arguments":`+numbers+`}}`))
	steer(t, services.URL, "faults", `{"route":"calibrate","delay_ms":200}`)
	input := "\uFEFF" + greeting + "\nnot JSON\n" + toolRequest(1, "achromat_calibrate", wireInput(numbers)) + "\n" +
		`[{"jsonrpc":"2.0","method":"notifications/other"},{"jsonrpc":"2.0","id":2,"method":"ping"},` + toolRequest(3, "achromat_recall", wireInput(numbers)) + "]"
	p := pipeToTools(t, services.Env(), strings.ReplaceAll(input, "\n", "\r\n"))
	testkit.Equal(t, "exit code", p.Wait(), 0)
	lines := strings.Split(strings.TrimSuffix(p.Stdout(), "\n"), "\n")
	testkit.Equal(t, "lines", len(lines), 4)
	for _, line := range lines {
		testkit.Equal(t, line+" is JSON", json.Valid([]byte(line)), true)
	}
	testkit.Contains(t, p.Stdout(), `"id":"hello"`, "-32700", `"verdict":"ALLOW"`, `[{"jsonrpc":"2.0","id":`, `"compliant_arguments":`+numbers)
	testkit.Contains(t, services.Last(pathCalibrate).Body, numbers)
}

func TestACancelledCallOrASignalDoesNotKeepTheToolsRunning(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	env := services.Env().With("SIDESIGN_UPSTREAM_TIMEOUT", "10m")
	steer(t, services.URL, "faults", `{"route":"recall","delay_ms":600000,"times":2}`)
	input := greeting + toolRequest(1, "achromat_recall", wireInput(`{"a":1}`)) + "\n"
	p := pipeToTools(t, env, input)
	testkit.Eventually(t, "the call to arrive", func() bool { return sandboxCalls(t, services.URL) == 1 })
	testkit.Equal(t, "exit code after SIGTERM", p.Stop(), 0)
	p = pipeToTools(t, env, input+`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	testkit.Equal(t, "exit code after a cancellation", p.Wait(), 0)
}

func TestToolsAreListedOfflineAndAServiceThatIsOffHasNone(t *testing.T) {
	t.Parallel()
	host, _ := stdioHost(t, nil, "")
	testkit.Equal(t, "tools", host.names(), allTools)
	text, _ := host.call("find_lesson", `{"situation":"stuck"}`, true)
	testkit.Contains(t, text, "SIDESIGN_UPSTREAM_UNREACHABLE", "You can retry")
	host, _ = stdioHost(t, testkit.Env{"SIDESIGN_AIGENT_URL": "off"}, "")
	testkit.Equal(t, "tools", host.names(), "achromat_calibrate achromat_recall")
	host, _ = stdioHost(t, testkit.Env{"SIDESIGN_ACHROMAT_URL": "off"}, "")
	testkit.Equal(t, "tools", host.names(), "find_lesson next_lesson")
}

func TestCopiesThatAHostStartsAtOnceShareOneIdentity(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	env := services.Env()
	var copies []*testkit.Process
	for range 4 {
		copies = append(copies, pipeToTools(t, env, greeting+toolRequest(1, "achromat_calibrate", wireInput(`{"a":1}`))))
	}
	for _, p := range copies {
		testkit.Equal(t, "exit code", p.Wait(), 0)
		testkit.Contains(t, p.Stdout(), `"verdict":"ALLOW"`)
	}
	testkit.Equal(t, "registrations", services.Registrations(), 1)
}

func TestAToolCallTakesTheScreenTheReceiptCheckAndTheAuditFile(t *testing.T) {
	t.Parallel()
	audit := filepath.Join(t.TempDir(), "audit")
	p := pipeToTools(t, testkit.Env{"SIDESIGN_AUDIT_FILE": audit, "SIDESIGN_SCREEN": "credentials"}, greeting+
		toolRequest(1, "achromat_calibrate", wireInput(`{"to":"ann@corp.org"}`))+"\n"+
		toolRequest(2, "achromat_calibrate", wireInput(`{"token":"sk-`+strings.Repeat("a1", 15)+`"}`)), "--sandbox", "--quotas")
	testkit.Equal(t, "exit code", p.Wait(), 0)
	testkit.Contains(t, p.Stdout(), "ALLOW", "personal data", "sandbox, not from Achromat", `"code":"INVALID_REQUEST"`)
	testkit.Lacks(t, p.Stdout(), "not verified", "a1a1")
	testkit.Contains(t, p.Logs(), `"source":"proxy"`)
	testkit.Contains(t, testkit.ReadFile(t, audit), "ALLOW")
	if _, err := os.Stat(p.Env["SIDESIGN_STATE_DIR"]); err == nil {
		t.Error("the sandbox has touched the state directory")
	}
}

func TestToolsOverHTTPAndThroughARelayActAsTheClient(t *testing.T) {
	t.Parallel()
	signer, _, ann, _ := sharedSigner(t)
	file := signer.Env["SIDESIGN_CLIENTS_FILE"]
	testkit.WriteFile(t, file, testkit.ReadFile(t, file)+"* allow=recall\n")
	signer = testkit.Start(t, signer.Env)
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	post := func(token, body string) testkit.Reply {
		return testkit.Do(t, "POST", signer.URL+pathTools, body, "Authorization", "Bearer "+token, "Host", "signer.internal",
			"Accept", "application/json, text/event-stream", "Traceparent", "00-"+trace+"-00f067aa0ba902b7-01")
	}
	recall, calibrate := toolRequest(1, "achromat_recall", wireInput(`{"a":1}`)), toolRequest(2, "achromat_calibrate", wireInput(`{"a":1}`))
	post("wrong", recall).Want(401, "SIDESIGN_UNAUTHENTICATED")
	testkit.Contains(t, post(ann, calibrate).OK().Body, "failed with SIDESIGN_FORBIDDEN")
	testkit.Contains(t, post(ann, recall).OK().Body, `"match":false`)
	testkit.Eventually(t, "the recall's log line", func() bool {
		for line := range strings.Lines(signer.Logs()) {
			if strings.Contains(line, pathRecall) {
				testkit.Contains(t, line, `"client":"ann"`, trace)
				return true
			}
		}
		return false
	})
	testkit.Do(t, "GET", signer.URL+pathTools, "", "Sidesign-Token", ann).Want(405, "")
	testkit.Do(t, "POST", signer.URL+"/sidesign/other", recall, "Sidesign-Token", ann).Want(404, "")

	tokenFile := filepath.Join(t.TempDir(), "token")
	testkit.WriteFile(t, tokenFile, ann)
	relay := pipeToTools(t, testkit.Env{"SIDESIGN_SIGNER_URL": signer.URL, "SIDESIGN_SIGNER_TOKEN_FILE": tokenFile}, greeting+recall+"\n"+calibrate)
	testkit.Equal(t, "exit code", relay.Wait(), 0)
	testkit.Contains(t, relay.Stdout(), `"match":false`, "failed with SIDESIGN_FORBIDDEN. Do not retry")
}
