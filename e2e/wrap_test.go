//go:build unix

package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// A wrapper is `sidesign guard` around a shell script. With cat as that, each line that reaches the server comes back.
type wrapper struct {
	*testkit.Process
	t  *testing.T
	in io.WriteCloser
}

func wrap(t *testing.T, env testkit.Env, script string, flags ...string) wrapper {
	t.Helper()
	return wrapBy(t, rulesFile(t, ""), env, script, flags...)
}

func wrapBy(t *testing.T, rules string, env testkit.Env, script string, flags ...string) wrapper {
	t.Helper()
	p := testkit.Prepare(t, env, slices.Concat([]string{"guard", "--rules", rules}, flags, []string{"--", "sh", "-c", script})...)
	in, err := p.Cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	return wrapper{p.Launch(), t, in}
}

func (w wrapper) send(lines ...string) {
	w.t.Helper()
	if _, err := io.WriteString(w.in, strings.Join(lines, "\n")+"\n"); err != nil {
		w.t.Fatal(err)
	}
}

func (w wrapper) await(text string) {
	w.t.Helper()
	testkit.Eventually(w.t, text, func() bool { return strings.Contains(w.Stdout(), text) })
}

// end closes the input, and returns all the output.
func (w wrapper) end() string {
	w.t.Helper()
	_ = w.in.Close()
	testkit.Equal(w.t, "exit code", w.Wait(), 0)
	return w.Stdout()
}

func TestTheWrapperPassesAllButAStoppedCallByteForByte(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	w := wrap(t, trusting(services), "cat")
	passed := []string{
		` { "jsonrpc":"2.0", "id":1, "method":"future/thing", "params":{"n":1.0e3,"s":"\u00e9"} }` + "\r",
		`{"jsonrpc":"2.0","id":"s1","result":{}}`, `[{"jsonrpc":"2.0","id":2,"method":"ping"}]`,
		toolRequest(3, "read", unproven), toolRequest(6, "read", `"{}"`), toolRequest(4, "pay", `{"password": "hunter2x9"}`),
	}
	w.send(append([]string{toolRequest(5, "pay", unproven)}, passed...)...)
	out := w.end()
	for _, line := range passed {
		testkit.Contains(t, out, line+"\n")
	}
	testkit.Contains(t, out, `"id":5,"result"`, `"isError":true`, "Obtain the evidence")
	testkit.Lacks(t, out, toolRequest(5, "pay", unproven))
	testkit.Equal(t, "calibrations", sandboxCalls(t, services.URL), 2+len(services.Seen(pathRecall)))

	w = wrap(t, trusting(services), "cat", "--observe")
	w.send(toolRequest(5, "pay", unproven))
	w.send("[" + toolRequest(6, "pay", unproven) + "]")
	testkit.Contains(t, w.end(), toolRequest(5, "pay", unproven)+"\n", toolRequest(6, "pay", unproven)+"]\n")

	w = wrap(t, trusting(services), "printf starting; cat")
	w.send(toolRequest(5, "pay", unproven))
	w.await(`"isError":true`)
	testkit.Contains(t, w.end(), "starting")
}

func TestNoSpellingOfACallReachesTheServerUnchecked(t *testing.T) {
	t.Parallel()
	w := wrap(t, trusting(testkit.NewServices(t, sandbox.Options{})), "cat")
	const params = `{"name":"pay","arguments":{"x":"smuggled","approval":"[UNVERIFIED_STATE]"}}`
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`
	spellings := []string{
		"[" + call + "]", "[[" + call + "]]", `{"id":2,"method":"ping"}` + call, `{"id":2,"method":"ping"}` + "\r" + call, call + ",",
		call[:len(call)-1], "\uFEFF" + call, `{"pad":"` + strings.Repeat(" ", 17<<20) + `",` + call[1:], `{"a":` + "\r" + call + "\r}",
	}
	for _, change := range [][2]string{
		{`"method"`, `"Method"`}, {`"method"`, `"method":"ping","method"`}, {`call",`, `call","method":"ping",`},
		{`"method"`, `"m\u0065thod"`}, {`tools/call`, `tools\/call`}, {`tools/call`, `Tools/Call `}, {`"tools/call"`, `["tools/call"]`},
		{`"params"`, `"params":{"name":"read"},"paramſ"`}, {`"name"`, `"name":"read","NAME"`}, {`"pay"`, `"pay","name":"read"`},
		{`"pay"`, `"PAY"`}, {`"pay"`, `["pay"]`}, {`"pay"`, "\"p\xffay\""}, {`"pay"`, `"pay\u0000"`}, {`"id":1,`, ``},
		{`"arguments"`, `"arguments":{},"Arguments"`}, {`}}`, `,"approval":"[VERIFIED_STATE]"}}`}, {params, `[` + params + `]`},
		{params, `{"name":"pay","arguments":"smuggled"}`}, {`"pay"`, `"pay\u00a0"`}, {`"pay"`, `"\ufeffpay\u200b"`},
		{`"arguments"`, `"inputResponses"`}, {`"arguments"`, `"InputResponses"`}, {`}}`, `},"inputResponses":{},"inputResponses":{}}`},
	} {
		spellings = append(spellings, strings.Replace(call, change[0], change[1], 1))
	}
	w.send(append(spellings, `{"id":9,"method":"ping"}`)...)
	out := w.end()
	testkit.Lacks(t, out, "smuggled")
	testkit.Contains(t, out, `{"id":9,"method":"ping"}`, `"code":-32600`)
}

func TestWhileACallWaitsOthersPassAndACancelledOneNeverRuns(t *testing.T) {
	t.Parallel()
	services, release := testkit.NewServices(t, sandbox.Options{}), make(chan struct{})
	services.Handle(pathCalibrate, func(w http.ResponseWriter, r *http.Request) {
		<-release
		services.Sandbox.ServeHTTP(w, r)
	})
	w := wrap(t, trusting(services).With("SIDESIGN_AUDIT_FILE", filepath.Join(t.TempDir(), "audit.jsonl")), "cat")
	w.send(toolRequest(1, "pay", `{"amount":1}`), toolRequest(2, "pay", approved))
	testkit.Eventually(t, "both calls", func() bool { return len(services.Seen(pathCalibrate)) == 2 })
	w.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1.0}}`)
	w.await("notifications/cancelled")
	for id := range 70 {
		w.send(toolRequest(100+id, "pay", approved))
	}
	w.await("Too many calls are waiting")
	close(release)
	out := w.end()
	testkit.Contains(t, out, toolRequest(2, "pay", approved))
	testkit.Lacks(t, out, `"id":1,`)
}

func TestTheServerGetsNoSecretAndKeepsItsStandardErrorAndExitCode(t *testing.T) {
	t.Parallel()
	w := wrap(t, relayEnv(t, "http://127.0.0.1:1", "sidesign_0123456789").With("OWN", "kept"),
		`trap 'exit 7' TERM; env; echo complaint >&2; echo ready; while :; do sleep 0.05; done`)
	w.await("ready")
	testkit.Equal(t, "exit code", w.Stop(), 7)
	testkit.Contains(t, w.Stdout()+w.Logs(), "OWN=kept", "complaint")
	testkit.Lacks(t, w.Stdout(), "SIDESIGN_SIGNER", w.Env["SIDESIGN_SIGNER_TOKEN_FILE"])
}

func TestARuleThatFitsNoToolOfTheServersIsWarnedOf(t *testing.T) {
	t.Parallel()
	for lastPage, warnings := range map[string]int{"pay": 0, "payy": 1} {
		w := wrap(t, nil, `read -r _; echo '{"id":1,"result":{"tools":[{"name":"read"}],"nextCursor":"2"}}'
			read -r _; echo '{"id":2,"result":{"tools":[{"name":"`+lastPage+`"}]}}'; cat`, "--sandbox")
		w.send(`{"id":1,"method":"tools/list"}`)
		w.await("nextCursor")
		w.send(`{"id":2,"method":"tools/list"}`)
		w.end()
		testkit.Equal(t, "warnings", len(w.LogLines("a rule names a tool that the server does not have")), warnings)
	}
}

func TestAServerThatStopsReadingHoldsTheClientBack(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	p := testkit.Prepare(t, nil, "guard", "--sandbox", "--rules", rulesFile(t, ""), "--", "sh", "-c", "echo ready; exec sleep 100")
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	p.Cmd.Stdin = r
	wrapper{p.Launch(), t, w}.await("ready")
	_ = w.SetWriteDeadline(time.Now().Add(time.Second))
	taken, _ := io.WriteString(w, strings.Repeat(toolRequest(1, "read", approved)+"\n", 100_000))
	if taken > 1<<20 {
		t.Errorf("the wrapper took %d bytes that nobody reads", taken)
	}
	p.Stop()
}

func TestARetrysResponsesAreJudgedWithItsArguments(t *testing.T) {
	t.Parallel()
	services := testkit.NewServices(t, sandbox.Options{})
	w := wrapBy(t, rulesFile(t, "private = ['/memo']\nmatch = { '/to' = 'abroad' }"), trusting(services), "cat")
	retry := func(id int, arguments, content string) string {
		return toolRequest(id, "pay", arguments+`,"inputResponses":{"form":{"action":"accept","content":`+content+`}}`)
	}
	allowed, unfitted := retry(1, `{ }`, `{"amount":71,"memo":"for Ann"}`), toolRequest(2, "pay", `{"to":"home"},"inputResponses":{}`)
	w.send(allowed, unfitted, retry(3, `{"to":"home"}`, unproven), retry(4, `{"inputResponses":1}`, approved))
	out := w.end()
	testkit.Contains(t, out, allowed+"\n", unfitted+"\n", `"id":3,"result"`, `"id":4,"result"`)
	testkit.Equal(t, "checks", strings.Count(w.Logs(), `"path":"/check"`), 3)
	var sent string
	for _, request := range services.Seen("") {
		sent += request.Body
	}
	testkit.Contains(t, sent, `"amount":71`)
	testkit.Lacks(t, sent, "for Ann")
}

func TestABlockedTaskGetsAnErrorThatHasTheMessage(t *testing.T) {
	t.Parallel()
	w := wrap(t, trusting(testkit.NewServices(t, sandbox.Options{})), "cat")
	w.send(toolRequest(1, "pay", unproven+`,"task":{"ttl":60000}`))
	out := w.end()
	testkit.Contains(t, out, `"id":1,"error":{"code":-32603`, "Obtain the evidence")
	testkit.Lacks(t, out, "isError")
}

func TestAPrivatePointerThatFitsNoArgumentOfItsRulesToolsIsWarnedOf(t *testing.T) {
	t.Parallel()
	const list = `{"id":1,"result":{"tools":[{"name":"read","inputSchema":{"properties":{"note":{}}}},{"name":"pay","inputSchema":` +
		`{"properties":{"payeeName":{},"lines":{"items":{"anyOf":[{"properties":{"memo":{}}}]}}}}}]}}`
	rules := rulesFile(t, "private = ['/payee_name', '/memo', '/lines/0/memo', '/note', '/items']")
	w := wrapBy(t, rules, nil, "read -r _; echo '"+list+"'; cat", "--sandbox")
	w.send(`{"id":1,"method":"tools/list"}`)
	w.end()
	testkit.Equal(t, "warnings", len(w.LogLines("a private pointer fits no argument")), 2)
	testkit.Contains(t, w.Logs(), `"/note"`, `"/items"`)
}
