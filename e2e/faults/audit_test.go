//go:build linux

package faults

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

const auditedRoute = "/api/v1/calibrate"

// An audited is the services, and the settings of proxies that share a key and an audit file.
type audited struct {
	t        *testing.T
	services *testkit.Services
	env      testkit.Env
	path     string
}

type auditRecord struct {
	Event, ID, Client, Route, Nonce, Source, Code, Verdict, Receipt, Key string

	TraceID         string `json:"trace_id"`
	Status, Repeats int
	Request, Reply  auditContent
	Situation       []auditContent
	ReturnDeposit   []auditContent `json:"return_deposit"`
}

type auditContent struct {
	SHA256, Text string
	Size         int
	Base64       []byte
}

func newAudited(t *testing.T, settings ...string) *audited {
	a := &audited{t: t, services: testkit.NewServices(t, sandbox.Options{}), path: filepath.Join(t.TempDir(), "audit.jsonl")}
	kid, key := a.services.Sandbox.(*sandbox.Server).ReceiptKey()
	a.env = a.services.Env().With("SIDESIGN_AUDIT_FILE", a.path, "SIDESIGN_RECEIPT_KEYS", fmt.Sprintf("%s=%x", kid, key)).With(settings...)
	return a
}

func (a *audited) start() *testkit.Process {
	a.t.Helper()
	return testkit.Start(a.t, a.env).WaitForState(chain.Confirmed)
}

func (a *audited) verify(args ...string) string {
	a.t.Helper()
	return succeed(a.t, a.env, append([]string{"audit", "verify"}, args...)...).Stdout()
}

func (a *audited) records() (records []auditRecord) {
	a.t.Helper()
	for line := range strings.Lines(succeed(a.t, a.env, "audit", "show", "--json").Stdout()) {
		records = append(records, auditRecord{})
		must(a.t, json.Unmarshal([]byte(line), &records[len(records)-1]))
	}
	return records
}

// hold keeps the next calibration at the service until release is called.
func (a *audited) hold() (arrived <-chan struct{}, release func()) {
	here, gate := make(chan struct{}), make(chan struct{})
	a.services.Once(auditedRoute, func(w http.ResponseWriter, r *http.Request) {
		close(here)
		<-gate
		a.services.Sandbox.ServeHTTP(w, r)
	})
	release = sync.OnceFunc(func() { close(gate) })
	a.t.Cleanup(release)
	return here, release
}

// beginCalibration sends one whose records are each longer than a page, so that a full disk has no room for them.
func beginCalibration(t *testing.T, p *testkit.Process) *testkit.Conn {
	body := testkit.BlockedCall + strings.Repeat(" ", 16<<10)
	return testkit.Dial(t, p.URL).Send(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		auditedRoute, len(body), body))
}

func hexDigest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func TestTheAuditFileTellsWhoGotWhichVerdict(t *testing.T) {
	t.Parallel()
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	a := newAudited(t, "SIDESIGN_CLIENTS_FILE", filepath.Join(t.TempDir(), "clients"))
	token := strings.TrimSpace(succeed(t, a.env, "client", "add", "billing").Stdout())
	p := a.start()
	reply := testkit.Do(t, http.MethodPost, p.URL+auditedRoute, testkit.BlockedCall,
		"Authorization", "Bearer "+token, "traceparent", "00-"+trace+"-00f067aa0ba902b7-01").OK()
	key := p.Status().Achromat.PublicKey
	p.Kill()

	records := a.records()
	if len(records) != 2 {
		t.Fatalf("got %+v, want two records", records)
	}
	before, after := records[0], records[1]
	testkit.Equal(t, "before", [3]string{before.Event, before.ID, before.Request.Text}, [3]string{"sending", after.ID, testkit.BlockedCall})
	testkit.Equal(t, "after", fmt.Sprint([]any{after.Client, after.TraceID, after.Status, after.Verdict, after.Receipt, after.Key}),
		fmt.Sprint([]any{"billing", trace, 200, "BLOCK", "verified", key}))
	testkit.Equal(t, "nonce", after.Nonce, a.services.Last(auditedRoute).Header.Get("Achromat-Nonce"))
	testkit.Equal(t, "reply", after.Reply.Text, reply.Body)
	testkit.Lacks(t, testkit.ReadFile(t, a.path), token)
	info, err := os.Stat(a.path)
	must(t, err)
	testkit.Equal(t, "mode", info.Mode().Perm(), 0o600)

	testkit.Contains(t, a.verify(), "2, all intact", "1 verified", "Only --key")
	testkit.Lacks(t, a.verify(a.path, "--key", key), "Only --key")
	testkit.Contains(t, succeed(t, nil, "audit", "verify", a.path).Stdout(), "0 verified", "1 unknown-key")
	testkit.Contains(t, succeed(t, nil, "audit", "show", "--since", "1h", a.path, "--client", "billing").Stdout(),
		"billing  achromat calibrate", "200 BLOCK, receipt verified", "Pay the supplier by wire")
	testkit.Equal(t, "another client's", succeed(t, a.env, "audit", "show", "--client", "search").Stdout(), "")
	testkit.Equal(t, "the last instant's", succeed(t, a.env, "audit", "show", "--since", "1ns").Stdout(), "")

	testkit.WriteFile(t, a.path, strings.Replace(testkit.ReadFile(t, a.path), `"verdict":"BLOCK"`, `"verdict":"ALLOW"`, 1))
	edited := testkit.Run(t, a.env, "audit", "verify")
	testkit.Equal(t, "exit code", edited.Wait(), 1)
	testkit.Contains(t, edited.Logs(), "line 2:")
}

func TestTheAuditFileKeepsWhatIsPrivateByHashAlone(t *testing.T) {
	t.Parallel()
	const private, deposit = "a-private-matter", "what I learned is a-private-matter, and more than forty characters long"
	credential := "AKIA" + strings.Repeat("Q", 16)
	for _, mode := range []string{"credentials", "off"} {
		a := newAudited(t, "SIDESIGN_SCREEN", mode)
		p := a.start()
		testkit.Do(t, http.MethodGet, p.URL+"/v0/find?situation="+private, "").OK()
		post(t, p, "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"find_lesson","arguments":{"situation":"`+private+`"}}}`)
		post(t, p, pathNext, `{"return_deposit":"`+deposit+`"}`)
		post(t, p, pathRecall, strings.Replace(testkit.BlockedCall, "[UNVERIFIED_STATE]", private, 1)).OK()
		post(t, p, "/api/v1/admin/"+private, private).Want(http.StatusForbidden, "SIDESIGN_FORBIDDEN")
		testkit.Do(t, http.MethodGet, p.URL+"/api/v1/health", "").OK()
		aigentKey := strings.TrimSpace(testkit.ReadFile(t, p.StateFile("aigent_key")))
		leak := strings.Replace(testkit.BlockedCall, "[UNVERIFIED_STATE]", credential, 1)
		post(t, p, auditedRoute, leak).Want(http.StatusBadRequest, "INVALID_REQUEST")
		p.Stop()

		testkit.Lacks(t, testkit.ReadFile(t, a.path), private, credential[1:], aigentKey)
		r := a.records()
		testkit.Equal(t, "in a query", r[0].Situation[0].SHA256, hexDigest(private))
		testkit.Equal(t, "over MCP", r[1].Situation[0].SHA256, hexDigest(private))
		testkit.Equal(t, "in a body", r[2].ReturnDeposit[0].Size, len(deposit))
		testkit.Equal(t, "the recall", r[3].Route, "recall")
		testkit.Equal(t, "the refusal", r[4].Code, "SIDESIGN_FORBIDDEN")
		testkit.Equal(t, "the credential", r[5].Request.SHA256, hexDigest(leak))
		a.verify()
	}
}

func TestTheAuditFileKeepsTheExactBytesBesideText(t *testing.T) {
	t.Parallel()
	a := newAudited(t)
	p := a.start()
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte(testkit.BlockedCall))
	must(t, zipper.Close())
	testkit.Do(t, http.MethodPost, p.URL+auditedRoute, zipped.String(), "Content-Encoding", "gzip")
	latin1 := strings.Replace(testkit.BlockedCall, "supplier", "caf\xe9", 1)
	post(t, p, auditedRoute, latin1)

	r := a.records()
	testkit.Equal(t, "gzip", [2]string{string(r[0].Request.Base64), r[0].Request.Text}, [2]string{zipped.String(), testkit.BlockedCall})
	testkit.Equal(t, "Latin-1", string(r[2].Request.Base64), latin1)
	testkit.Contains(t, r[2].Request.Text, "Pay the caf\uFFFD")
	a.verify()
}

func TestAKillBeforeTheOutcomeLeavesTheCalibrationOnRecord(t *testing.T) {
	t.Parallel()
	a := newAudited(t)
	p := a.start()
	arrived, _ := a.hold()
	beginCalibration(t, p)
	<-arrived
	p.Kill()
	testkit.Equal(t, "hash", a.records()[0].Request.SHA256, hexDigest(a.services.Last(auditedRoute).Body))

	post(t, a.start(), auditedRoute, testkit.AllowedCall).OK()
	testkit.Contains(t, a.verify(), "3, all intact")
}

func TestAVerdictIsRecordedThoughItsAgentHangsUpAndSidesignDrains(t *testing.T) {
	t.Parallel()
	a := newAudited(t)
	p := a.start()
	arrived, release := a.hold()
	agent := beginCalibration(t, p)
	<-arrived
	must(t, agent.Close())
	p.Signal(syscall.SIGTERM)
	p.WaitForLog("shutting down")
	release()
	testkit.Equal(t, "exit code", p.Wait(), 0)
	testkit.Equal(t, "verdict", a.records()[1].Verdict, "BLOCK")
}

func TestTheEndOfRunWaitsForAVerdictOrRecordsThatNoneCame(t *testing.T) {
	t.Parallel()
	for timeout, want := range map[string]int{"1m": http.StatusOK, "1ms": http.StatusBadGateway} {
		a := newAudited(t, "SIDESIGN_SHUTDOWN_TIMEOUT", timeout)
		p := testkit.Prepare(t, a.env, "run", "--", "cat")
		stdin, err := p.Cmd.StdinPipe()
		must(t, err)
		arrived, release := a.hold()
		agent := beginCalibration(t, p.Launch().Listening())
		<-arrived
		must(t, stdin.Close())
		_, _ = agent.Reader.ReadByte() // It returns when sidesign cuts its agents off.
		if want == http.StatusOK {
			release()
		}
		testkit.Equal(t, "exit code", p.Wait(), 0)
		testkit.Equal(t, "status", a.records()[1].Status, want)
	}
}

func TestTwoWritersKeepOneChainThroughRotationsAndKills(t *testing.T) {
	t.Parallel()
	a := newAudited(t)
	writers := []*testkit.Process{a.start(), a.start()}
	var files []string
	random := newRandom()
	const rounds, calls = 6, 16
	for round := range rounds {
		var agents []*testkit.Conn
		for i := range calls {
			agents = append(agents, beginCalibration(t, writers[i%2]))
		}
		agents[0].Reply().OK()
		victim := random.IntN(2)
		if round%2 == 0 { // Only one writer is told of the rotation.
			files = append(files, fmt.Sprint(a.path, ".", round))
			must(t, os.Rename(a.path, files[len(files)-1]))
			writers[victim].Signal(syscall.SIGHUP)
		} else {
			writers[victim].Kill()
			writers[victim] = a.start()
		}
		for i := 1; i < calls; i++ {
			if i%2 != victim || round%2 == 0 {
				agents[i].Reply().OK()
			}
		}
	}
	files = append(files, a.path)
	a.verify(files...)
	sending := strings.Count(succeed(t, nil, append([]string{"audit", "show", "--json"}, files...)...).Stdout(), `"event":"sending"`)
	if seen := len(a.services.Seen(auditedRoute)); sending < seen {
		t.Errorf("the service saw %d calibrations, and only %d are on record", seen, sending)
	}
	testkit.Equal(t, "without a file", testkit.Run(t, nil, "audit", "verify", files[0], files[2]).Wait(), 1)
	slices.Reverse(files)
	testkit.Equal(t, "newest first", testkit.Run(t, nil, append([]string{"audit", "verify"}, files...)...).Wait(), 0)
}

func TestTheAuditFileIsVerifiableAcrossAKeyRotation(t *testing.T) {
	t.Parallel()
	a := newAudited(t)
	p := a.start()
	post(t, p, auditedRoute, testkit.BlockedCall).OK()
	old := p.Status().Achromat.PublicKey
	succeed(t, a.env, "rotate", "achromat")
	p.Signal(syscall.SIGHUP)
	p.WaitForLog("switched to the new Achromat key")
	post(t, p, auditedRoute, testkit.BlockedCall).OK()

	a.verify("--key", old, "--key", p.Status().Achromat.PublicKey)
	testkit.Contains(t, testkit.Run(t, a.env, "audit", "verify", "--key", old).Logs(), "line 3:", "no --key")
}

func TestAnAuditFileThatCannotBeOpenedStopsTheStartBeforeAKeyIsMade(t *testing.T) {
	t.Parallel()
	other := filepath.Join(t.TempDir(), "settings.json")
	testkit.WriteFile(t, other, `{"precious":`)
	for _, path := range []string{other, t.TempDir(), filepath.Join(t.TempDir(), "missing", "audit.jsonl")} {
		p := testkit.Run(t, testkit.Env{"SIDESIGN_AUDIT_FILE": path})
		testkit.Equal(t, "exit code", p.Wait(), 1)
		testkit.Contains(t, p.Logs(), "SIDESIGN_AUDIT_FILE", path)
		_, err := os.Stat(p.StateFile(achromatKeyFile))
		testkit.Equal(t, "no key", os.IsNotExist(err), true)
	}
	testkit.Equal(t, "the other file", testkit.ReadFile(t, other), `{"precious":`)
}

// wantOnlyCalibrationsRefused checks a proxy whose audit file takes no records.
func (a *audited) wantOnlyCalibrationsRefused(p *testkit.Process) {
	a.t.Helper()
	seen := len(a.services.Seen(auditedRoute))
	post(a.t, p, auditedRoute, testkit.BlockedCall).Want(http.StatusServiceUnavailable, "SIDESIGN_NOT_READY")
	testkit.Equal(a.t, "calibrations sent", len(a.services.Seen(auditedRoute)), seen)
	post(a.t, p, pathRecall, testkit.BlockedCall).OK()
	post(a.t, p, pathNext, "{}").OK()
	awaitMetric(a.t, p, "sidesign_audit_writable", 0)
}

// failAndRecover breaks the file while a calibration is at the service, and then mends it.
func (a *audited) failAndRecover(p *testkit.Process, fail, mend func()) {
	a.t.Helper()
	arrived, release := a.hold()
	agent := beginCalibration(a.t, p)
	<-arrived
	fail()
	release()
	withheld := agent.Reply().Want(http.StatusBadGateway, "SIDESIGN_UPSTREAM_INTERRUPTED")
	testkit.Equal(a.t, "retryable", withheld.Retryable, false)
	a.wantOnlyCalibrationsRefused(p)
	mend()
	awaitMetric(a.t, p, "sidesign_audit_writable", 1)
	post(a.t, p, auditedRoute, testkit.AllowedCall).OK()
	p.Stop()
	a.verify()
	testkit.Contains(a.t, succeed(a.t, a.env, "audit", "show").Stdout(),
		"502 SIDESIGN_UPSTREAM_INTERRUPTED BLOCK", "503 SIDESIGN_NOT_READY", "achromat recall", "aigent next", "200 ALLOW")
}

func TestAWriterThatHangsWithTheLockHoldsUpOnlyCalibrations(t *testing.T) {
	t.Parallel()
	a := newAudited(t)
	lock := flock.New(filepath.Join(filepath.Dir(a.path), ".audit.jsonl.lock"))
	a.failAndRecover(a.start(), func() { must(t, lock.Lock()) }, func() { must(t, lock.Unlock()) })
}

func TestAFullDiskUnderTheAuditFileHoldsUpOnlyCalibrations(t *testing.T) {
	privileged(t, func() {
		d := newDisk(t)
		a := newAudited(t, "SIDESIGN_AUDIT_FILE", filepath.Join(filepath.Dir(d.ballast), "audit.jsonl"))
		a.failAndRecover(a.start(), func() { d.fill(0) }, d.free)
	})
}

func TestACalibrationThatCannotBeRecordedCostsNoQuota(t *testing.T) {
	t.Parallel()
	a := newAudited(t, "SIDESIGN_CLIENTS_FILE", filepath.Join(t.TempDir(), "clients"), "SIDESIGN_CALIBRATE_LIMIT", "2")
	token := strings.TrimSpace(succeed(t, a.env, "client", "add", "billing").Stdout())
	p := a.start()
	calibrate := func() testkit.Reply {
		return testkit.Do(t, http.MethodPost, p.URL+auditedRoute, testkit.BlockedCall, "Authorization", "Bearer "+token)
	}
	calibrate().OK()
	must(t, os.Rename(a.path, a.path+".1"))
	must(t, os.Mkdir(a.path, 0o700))
	for range 3 {
		calibrate().Want(http.StatusServiceUnavailable, "SIDESIGN_NOT_READY")
	}
	must(t, os.Remove(a.path))
	calibrate().OK()
	a.verify(a.path+".1", a.path)
}

func TestAReaderOfStandardOutputThatHangsOrExitsHoldsUpOnlyCalibrations(t *testing.T) {
	t.Parallel()
	a := newAudited(t, "SIDESIGN_AUDIT_FILE", "-")
	reader, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	p := testkit.Prepare(t, a.env)
	p.Cmd.Stdout = writer
	p.Launch().Listening().WaitForState(chain.Confirmed)
	for status := http.StatusOK; status == http.StatusOK; { // until the pipe is full
		status = post(t, p, auditedRoute, testkit.BlockedCall).Status
	}
	a.wantOnlyCalibrationsRefused(p)
	must(t, reader.Close())
	a.wantOnlyCalibrationsRefused(p)
	testkit.Equal(t, "exit code", p.Stop(), 1)
}

func TestStandardOutputIsVerifiableAcrossRestarts(t *testing.T) {
	t.Parallel()
	a := newAudited(t, "SIDESIGN_AUDIT_FILE", "-")
	var collected string
	for range 2 {
		p := a.start()
		post(t, p, auditedRoute, testkit.BlockedCall).OK()
		p.Stop()
		collected += p.Stdout()
	}
	verify := testkit.Prepare(t, nil, "audit", "verify", "-")
	verify.Cmd.Stdin = strings.NewReader(collected)
	testkit.Equal(t, "exit code", verify.Launch().Wait(), 0)
	testkit.Contains(t, verify.Stdout(), "4, all intact", "Restarts on standard output: 1")
}
