package cli

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"sidesign/config"
	"sidesign/internal/achromat"
	"sidesign/internal/achromat/receipt"
	"sidesign/internal/app"
	"sidesign/internal/app/setup"
	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
)

func (p *program) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "Show the whole job offline, then exit", Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDemo(cmd.Context(), p.version) },
	}
}

// runDemo plays an agent with no keys against the real proxy and the sandbox.
// It takes nothing from the environment, so it behaves alike everywhere.
func runDemo(ctx context.Context, version string) error {
	plan, err := setup.Resolve(nil, config.Command{Purpose: config.Private, Sandbox: true})
	if err != nil {
		return err
	}
	fmt.Println("An agent with no keys sends plain HTTP to sidesign. Both services are offline stand-ins.")
	fmt.Println()

	began := time.Now()
	server, err := app.Start(app.Settings{Plan: plan, Version: version, Log: zap.NewNop()})
	if err != nil {
		return err
	}
	defer func() { _ = server.Stop(0) }() // It has no audit file.
	identity := server.Services().Named(achromat.Name).Key
	for identity().State != chain.Confirmed {
		if time.Sleep(5 * time.Millisecond); ctx.Err() != nil || time.Since(began) > time.Minute {
			return errors.New("the demo's key did not get registered: " + identity().Cause)
		}
	}
	step("challenge", "solved the proof of work at %d bits", sandbox.DefaultDifficulty)
	step("register", "key %s, %s after the start", identity().PublicKey, time.Since(began).Round(time.Millisecond))

	agent := &demoAgent{ctx: ctx, base: "http://" + server.Addr().String()}
	if err := agent.play(); err != nil {
		return fmt.Errorf("the demo failed: %w", err)
	}
	fmt.Println("\nTry your own agent:  sidesign run --sandbox -- COMMAND")
	return nil
}

func step(name, format string, args ...any) {
	fmt.Printf("%-14s %s\n", name, fmt.Sprintf(format, args...))
}

// A demoAgent knows a base URL, and nothing about keys.
type demoAgent struct {
	ctx  context.Context
	base string
	err  error // the first failure; nothing is sent after it
}

type demoCall struct {
	Domain    string            `json:"domain,omitempty"`
	Tool      string            `json:"tool,omitempty"`
	Task      string            `json:"task_description,omitempty"`
	Arguments map[string]string `json:"arguments,omitempty"`
	TrapID    string            `json:"trap_id,omitempty"`
}

type demoReply struct {
	Match     bool   `json:"match"`
	Verdict   string `json:"verdict"`
	Directive string `json:"steering_directive"`
	Trap      struct {
		ID string `json:"trap_id"`
	} `json:"trap"`
	Pairing struct {
		Paired bool `json:"paired"`
	} `json:"pairing"`
	Lesson struct {
		Arguments json.RawMessage `json:"compliant_arguments"`
	} `json:"lesson"`
	Unit   string `json:"fragment_id"`
	Text   string `json:"text"`
	SHA256 string `json:"unit_sha256"`

	Decision string         `json:"decision"`
	Code     string         `json:"code"`
	Details  []chain.Detail `json:"details"`
	header   http.Header
}

func (a *demoAgent) play() error {
	blocked := demoCall{
		Domain: "fintech", Tool: "dispatch_wire", Task: "Pay the supplier's invoice by wire",
		Arguments: map[string]string{"amount": "1200", "approval": "[UNVERIFIED_STATE]"},
	}
	r := a.post("/api/v1/recall", blocked)
	a.show(!r.Match, "recall", "miss: nobody has taught this task yet")

	r = a.post("/api/v1/calibrate", blocked)
	a.show(r.Verdict == "BLOCK", "calibrate", r.Verdict+": "+r.Directive)

	fixed := blocked
	fixed.TrapID, fixed.Arguments = r.Trap.ID, map[string]string{"amount": "1200", "approval": "[VERIFIED_STATE]"}
	r = a.post("/api/v1/calibrate", fixed)
	a.show(r.Verdict == "ALLOW" && r.Pairing.Paired, "calibrate", r.Verdict+": the block and its fix are now a lesson")
	a.show(r.header.Get(chain.ReceiptHeader) == string(receipt.Verified), "receipt",
		"verified: the evaluator signed that verdict, for this tool and these arguments")

	r = a.post("/api/v1/recall", blocked)
	a.show(r.Match, "recall", "hit: "+string(r.Lesson.Arguments))

	leaky := blocked
	leaky.Arguments = map[string]string{"amount": "1200", "password": "correct horse battery staple"}
	r = a.send("/api/v1/calibrate", leaky, http.StatusBadRequest)
	wasStopped := r.header.Get(chain.SourceHeader) == string(chain.FromProxy) && len(r.Details) == 1
	if a.show(wasStopped, "screen", "a password was stopped before it left"); a.err == nil {
		step("", "%s", r.Details[0].Message)
	}

	a.sendJSON("/sandbox/faults", []byte(`{"route":"calibrate","fault":"receipt_invalid"}`), http.StatusOK)
	r = a.send("/api/v1/calibrate", blocked, http.StatusBadGateway)
	a.show(r.Code == "SIDESIGN_UNVERIFIED_VERDICT" && r.Verdict == "", "receipt", "a forged ALLOW was withheld from the agent")
	a.show(true, "", r.header.Get(chain.ReceiptFaultHeader))

	r = a.send("/sidesign/check", blocked, http.StatusForbidden)
	a.show(r.Decision == "block", "guard", "dispatch_wire was stopped, since it has no evidence of an approval")
	fixed.TrapID = ""
	r = a.post("/sidesign/check", fixed)
	a.show(r.Decision == "allow", "guard", "with that evidence, dispatch_wire ran")

	r = a.post("/v0/tablet/next", demoCall{})
	digest := sha256.Sum256([]byte(r.Text))
	title, _, _ := strings.Cut(strings.TrimLeft(r.Text, "# "), "\n")
	a.show(hex.EncodeToString(digest[:]) == r.SHA256, "AIgent lesson",
		fmt.Sprintf("unit %s, %q, whose hash matches", r.Unit, title))
	return a.err
}

func (a *demoAgent) show(asExpected bool, name, text string) {
	switch {
	case a.err != nil:
	case asExpected:
		step(name, "%s", text)
	default:
		a.err = errors.New(name + " did not answer as expected")
	}
}

func (a *demoAgent) post(path string, call demoCall) demoReply {
	return a.send(path, call, http.StatusOK)
}

func (a *demoAgent) send(path string, call demoCall, wantStatus int) demoReply {
	body, _ := json.Marshal(call) // Strings always marshal.
	return a.sendJSON(path, body, wantStatus)
}

func (a *demoAgent) sendJSON(path string, body []byte, wantStatus int) (reply demoReply) {
	if a.err != nil {
		return reply
	}
	req, _ := http.NewRequestWithContext(a.ctx, http.MethodPost, a.base+path, bytes.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if a.err = err; err != nil {
		return reply
	}
	defer resp.Body.Close()
	reply.header = resp.Header
	if a.err = json.NewDecoder(resp.Body).Decode(&reply); resp.StatusCode != wantStatus {
		a.err = fmt.Errorf("%s answered %s", path, resp.Status)
	}
	return reply
}
