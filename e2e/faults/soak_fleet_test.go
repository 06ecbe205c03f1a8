//go:build linux

package faults

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"sidesign/internal/fleet/valkey/valkeytest"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// relayPlace is the relay's index among the members. The replicas come before it.
const relayPlace = 2

// A soakFleet is a relay, a load balancer, and two replicas that share keys, an
// audit file and, under TEST_VALKEY, a store.
type soakFleet struct {
	t        *testing.T
	services *hostileServices
	exposed  *exposure

	members   []*member
	processes []*testkit.Process // all that were ever started
	keyEnv    testkit.Env        // for commands
	auditFile string
	hasStore  bool
	balanced  sync.Map // the load balancer's open connections
}

// A member listens on a Unix socket, which no other program can take while it is down.
type member struct {
	place        int
	name, socket string
	token        string // what its agents present
	env          testkit.Env
	process      *testkit.Process

	goroutines, descriptors int // at rest
}

func newSoakFleet(t *testing.T, services *hostileServices, exposed *exposure) *soakFleet {
	dir := t.TempDir()
	f := &soakFleet{t: t, services: services, exposed: exposed, auditFile: filepath.Join(dir, "audit.jsonl"), hasStore: os.Getenv("TEST_VALKEY") == "1"}
	kid, key := services.honest.Sandbox.(*sandbox.Server).ReceiptKey()
	f.keyEnv = services.envs[0].With("SIDESIGN_STATE_DIR", filepath.Join(dir, "state"), "SIDESIGN_CLIENTS_FILE", filepath.Join(dir, "clients"),
		"SIDESIGN_RECEIPT_KEYS", fmt.Sprintf("%s=%x", kid, key))
	replicaEnv := f.keyEnv.With("SIDESIGN_AUDIT_FILE", f.auditFile, "SIDESIGN_UPSTREAM_TIMEOUT", "1s",
		"SIDESIGN_RECALL_LIMIT", "100000000", "SIDESIGN_CALIBRATE_LIMIT", "100000000", "SIDESIGN_RECALL_MISS_TTL", "10s")
	replicaEnv["SIDESIGN_RULES_FILE"] = filepath.Join(dir, "rules.toml")
	testkit.WriteFile(t, replicaEnv["SIDESIGN_RULES_FILE"], soakRules)
	if f.hasStore {
		replicaEnv["SIDESIGN_REDIS_URL"] = f.startValkey()
	}
	testkit.Equal(t, "the exit code of init", f.prepare(f.keyEnv, "init", "--aigent").Launch().Wait(), 0)

	agentToken, tokenFile := f.enrol("agent"), filepath.Join(dir, "token")
	testkit.WriteFile(t, tokenFile, f.enrol("relay"))
	f.members = []*member{
		{name: "HTTP/1.1 replica", token: agentToken, env: replicaEnv},
		{name: "HTTP/2 replica", token: agentToken, env: replicaEnv.With()},
		{name: "relay", token: "sidesign-placeholder", env: testkit.Env{"SIDESIGN_SIGNER_TOKEN_FILE": tokenFile}},
	}
	maps.Copy(f.members[1].env, services.envs[1])
	for i, m := range f.members {
		m.place, m.socket = i, filepath.Join(dir, fmt.Sprint(i, ".sock"))
	}
	f.members[relayPlace].env["SIDESIGN_SIGNER_URL"] = f.balance()
	for _, m := range f.members {
		f.start(m)
	}
	return f
}

// startValkey has the server report each command that it gets.
func (f *soakFleet) startValkey() (url string) {
	password := f.exposed.invent("Valkey password")
	url = valkeytest.Start(f.t, valkeytest.Options{Password: password}).URL
	_, address, _ := strings.Cut(url, "@")
	monitor, err := net.Dial("tcp", address)
	must(f.t, err)
	_, err = fmt.Fprintf(monitor, "AUTH %s\r\nMONITOR\r\n", password)
	must(f.t, err)
	go func() {
		defer monitor.Close()
		_, _ = io.Copy(f.exposed.valkey, monitor)
	}()
	return url
}

func (f *soakFleet) enrol(client string) (token string) {
	added := succeed(f.t, f.keyEnv, "client", "add", client)
	token = strings.TrimSpace(added.Stdout())
	f.exposed.secrets[client+"'s token"] = []byte(strings.TrimPrefix(token, "sdsn_"))
	f.exposed.add(f.exposed.logs, added.Logs())
	return token
}

// balance passes each connection to the next replica that is up.
func (f *soakFleet) balance() (url string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(f.t, err)
	f.t.Cleanup(func() { _ = l.Close() })
	go func() {
		for turn := 0; ; turn++ {
			near, err := l.Accept()
			if err != nil {
				return
			}
			go f.pass(near, turn)
		}
	}()
	return "http://" + l.Addr().String()
}

func (f *soakFleet) pass(near net.Conn, turn int) {
	defer near.Close()
	f.balanced.Store(near, true)
	defer f.balanced.Delete(near)
	for try := range 2 {
		if far, err := net.Dial("unix", f.members[(turn+try)%2].socket); err == nil {
			go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			_, _ = io.Copy(near, far)
			return
		}
	}
}

// A life is the test as one process sees it.
type life struct {
	testing.TB
	process *testkit.Process
}

// Logf keeps only the log of a process that failed by itself, or a failure would print a thousand.
func (l *life) Logf(format string, args ...any) {
	if l.process.Cmd.ProcessState.ExitCode() > 0 {
		l.TB.Logf(format, args...)
	}
}

// prepare returns a process whose output will be searched for secrets.
func (f *soakFleet) prepare(env testkit.Env, args ...string) *testkit.Process {
	l := &life{TB: f.t}
	l.process = testkit.Prepare(l, env, args...)
	f.processes = append(f.processes, l.process)
	return l.process
}

func (f *soakFleet) start(m *member) {
	m.process = f.prepare(m.env.With("SIDESIGN_LISTEN", "unix:"+m.socket)).Launch().Listening()
}

func (f *soakFleet) reload() {
	for _, m := range f.members {
		m.process.Signal(syscall.SIGHUP)
	}
}

func (f *soakFleet) look(m *member) {
	f.exposed.add(f.exposed.admin, m.process.Metrics(), testkit.Do(f.t, http.MethodGet, m.process.AdminURL+"/status", "").Body)
}

func (f *soakFleet) stop() {
	for _, m := range f.members {
		f.look(m)
		testkit.Equal(f.t, "the exit code of the "+m.name, m.process.Stop(), 0)
	}
	for _, p := range f.processes {
		f.exposed.add(f.exposed.logs, p.Stdout(), p.Logs())
	}
}

// hangUp closes the connections that the members keep for later.
func (f *soakFleet) hangUp() {
	for _, origin := range f.services.origins {
		origin.CloseClientConnections()
	}
	for conn := range f.balanced.Range {
		_ = conn.(net.Conn).Close()
	}
}

func (f *soakFleet) noteRest() {
	f.hangUp()
	for _, m := range f.members {
		m.goroutines, m.descriptors = atRest(f.t, m.process)
		if f.hasStore && m.place != relayPlace {
			m.descriptors += 8 // The pool of connections to Valkey may not be full yet.
		}
	}
}

func (f *soakFleet) wantRest() {
	t := f.t
	// Before the services hang up, which would free what a member had failed to let go.
	testkit.Eventually(t, "every stalled reply to be given up", func() bool { return f.services.busy.Load() == 0 })
	for _, m := range f.members {
		rest := fmt.Sprintf("the %s to be back at %d goroutines and %d descriptors", m.name, m.goroutines, m.descriptors)
		testkit.Eventually(t, rest, func() bool {
			f.hangUp()
			return metric(t, m.process, "go_goroutines") <= m.goroutines && metric(t, m.process, "process_open_fds") <= m.descriptors
		})
		t.Logf("the %s is back within %d goroutines and %d descriptors", m.name, m.goroutines, m.descriptors)
	}
}
