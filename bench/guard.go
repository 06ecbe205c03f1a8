//go:build linux

package main

import (
	"bufio"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"time"

	"sidesign/internal/sandbox"
)

const guardRules = "[[rule]]\ntools = ['pay']\ndomain = 'fintech'\ntask = 'Pay the supplier by wire'\n"

// guard measures the wrapper around cat, which stands for a server that takes no time, and the hook.
// Only the sandbox signs verdicts, so it stands in for Achromat, a round trip away.
func (r *rig) guard() {
	stand := sandbox.New(sandbox.Options{Difficulty: 8})
	server := httptest.NewServer(stand)
	defer server.Close()
	kid, key := stand.ReceiptKey()
	settings := []string{
		"SIDESIGN_ACHROMAT_URL=http://" + delayingRelay(server.Listener.Addr().String()),
		"SIDESIGN_RECEIPT_KEYS=" + kid + "=" + base64.StdEncoding.EncodeToString(must(x509.MarshalPKIXPublicKey(key))),
	}
	rules := r.write(guardRules)
	wrapper := func() *exec.Cmd { return r.command(settings, "guard", "--rules", rules, "--", "/bin/cat") }

	fmt.Println("\n| the guard | median ms |\n|---|---|")
	fmt.Printf("| An MCP call, direct | %.3f |\n", timeToolCalls(exec.Command("/bin/cat"), "read", 5001))
	fmt.Printf("| Wrapped, unchecked | %.3f |\n", timeToolCalls(wrapper(), "read", 5001))
	fmt.Printf("| Wrapped and checked, at a %s round trip | %.1f |\n", roundTrip, timeToolCalls(wrapper(), "pay", 51))

	python := strings.TrimSpace(r.exec("python3", "-c", "import sys; print(sys.executable)")) // Not a version manager's shim.
	var hooks, pythons []float64
	for range 101 {
		hook := r.command(settings, "hook", "--rules", rules)
		hook.Stdin = strings.NewReader(`{"tool_name":"read","tool_input":{"path":"a"}}`)
		hooks, pythons = append(hooks, timeRun(hook)), append(pythons, timeRun(exec.Command(python, "-c", "pass")))
	}
	fmt.Printf("| A hook that no rule fits | %.1f |\n| python3 -c pass | %.1f |\n", median(hooks), median(pythons))
	r.builtInHook(settings)
	r.checkingHooks(stand, rules, settings[1])
}

// checkingHooks measures a hook that dials Achromat over TLS, beside hooks that ask a sidecar whose connection is warm.
func (r *rig) checkingHooks(stand http.Handler, rules, receiptKeys string) {
	server := httptest.NewUnstartedServer(stand)
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	dialling := []string{
		"SIDESIGN_ACHROMAT_URL=https://" + delayingRelay(server.Listener.Addr().String()), "SSL_CERT_FILE=" + r.write(string(roots)),
		"SIDESIGN_STATE_DIR=" + r.path("hook-state"), receiptKeys,
	}
	sidecar := r.sidesign("sidecar", append(slices.Clone(dialling), "SIDESIGN_RULES_FILE="+rules)...)
	beside := []string{"SIDESIGN_SIDECAR_URL=" + sidecar.url, "SIDESIGN_STATE_DIR=", "HOME=" + r.dir}
	timeHook := func(settings []string, tool string, args ...string) float64 {
		hook := r.command(settings, append([]string{"hook"}, args...)...)
		hook.Stdin = strings.NewReader(`{"tool_name":"` + tool + `","tool_input":{"amount":1200}}`)
		return timeRun(hook)
	}
	var dials, own, central, unfitted []float64
	for range 31 { // Three checks each stay within the hour's quota.
		dials, own = append(dials, timeHook(dialling, "pay", "--rules", rules)), append(own, timeHook(beside, "pay", "--rules", rules))
		central, unfitted = append(central, timeHook(beside, "pay")), append(unfitted, timeHook(beside, "read"))
	}
	fmt.Printf("| A hook that dials, at a %s round trip | %.1f |\n", roundTrip, median(dials))
	fmt.Printf("| Through a warm sidecar, by its own rules | %.1f, which is %.2f times as fast |\n", median(own), median(dials)/median(own))
	fmt.Printf("| By the sidecar's rules | %.1f, which is %.2f times as fast |\n", median(central), median(dials)/median(central))
	fmt.Printf("| A hook that none of the sidecar's rules fits | %.1f |\n", median(unfitted))
}

// builtInHook measures what a developer pays on each harmless command, against the least that the program can take.
func (r *rig) builtInHook(settings []string) {
	var hooks, versions []float64
	for range 201 {
		hook := r.command(settings, "hook", "--rules", "builtin:coding-agent")
		hook.Stdin = strings.NewReader(`{"tool_name":"Bash","tool_input":{"command":"cd api && go test ./... | tail -20"}}`)
		hooks, versions = append(hooks, timeRun(hook)), append(versions, timeRun(r.command(settings, "version")))
	}
	fmt.Printf("| A hook that no built-in rule fits | %.1f, which is %.2f times the next |\n| sidesign version | %.1f |\n",
		median(hooks), median(hooks)/median(versions), median(versions))
}

// timeToolCalls returns the median milliseconds until a call comes back from a server that echoes.
func timeToolCalls(server *exec.Cmd, tool string, calls int) float64 {
	in, out := must(server.StdinPipe()), bufio.NewReader(must(server.StdoutPipe()))
	check(server.Start())
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":{"amount":1200}}}` + "\n"
	var times []float64
	for range calls {
		began := time.Now()
		must(io.WriteString(in, call))
		if answer := must(out.ReadString('\n')); answer != call {
			panic(answer)
		}
		times = append(times, time.Since(began).Seconds()*1000)
	}
	check(in.Close())
	check(server.Wait())
	return median(times)
}

func timeRun(cmd *exec.Cmd) float64 {
	began := time.Now()
	check(cmd.Run())
	return time.Since(began).Seconds() * 1000
}
