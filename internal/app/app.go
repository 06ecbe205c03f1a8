// Package app wires sidesign's parts together as a plan says, and runs them.
//
// An [App] is the chain with all that stands behind it, and can be called in
// process. A [Server] is an App with its listeners. The chain is in chain.go,
// and the list of services in services.go.
package app

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"sidesign/config"
	"sidesign/internal/achromat/receipt"
	"sidesign/internal/audit"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/clients"
	"sidesign/internal/fleet/relay"
	"sidesign/internal/fleet/valkey"
	"sidesign/internal/keys/sshagent"
	"sidesign/internal/keys/state"
	"sidesign/internal/net/upstream"
	"sidesign/internal/observe/admin"
	"sidesign/internal/observe/traffic"
	"sidesign/internal/screen"
)

// Settings are a plan, and what its command brings.
type Settings struct {
	*config.Plan
	Version string
	Log     *zap.Logger
	// Collectors are metrics of what the command has made, such as the log.
	Collectors []prometheus.Collector
	// ChecksKeyLazily is for a process that makes one call. See [achromat.Options].
	ChecksKeyLazily bool
	// MoreServices are served beside the built-in ones. Each comes with its Transport.
	MoreServices chain.List
}

// An App takes requests through the chain to the services. Close it after use.
type App struct {
	Settings
	// Egress makes every outgoing connection.
	Egress *http.Transport

	// These are the plan's, unless a sandbox has put its own in their place.
	achromatURL, aigentURL *url.URL
	stateDir               state.Dir

	metrics     *prometheus.Registry
	recorder    *traffic.Recorder
	files       *state.Watcher
	screen      screen.Screen
	receiptKeys receipt.Keys
	services    chain.List
	chain       chain.Handler

	sessionMu sync.Mutex // held to replace the session, or to give it a key
	session   atomic.Pointer[session]

	tlsValidity atomic.Pointer[admin.Validity]

	// Each of these is nil unless the plan calls for it.
	clients *clients.Registry
	tls     *tls.Config
	store   *valkey.Store
	agent   *sshagent.Agent
	audit   *audit.Log
	relay   *relay.Transport

	ctx         context.Context // ends with Close
	cancel      context.CancelFunc
	cleanups    []func()
	lostRecords error
}

// New returns an App that has done nothing yet, for a command that needs only some of its parts. Such a command
// may run beside a proxy, and does not go through that, which would answer for its own key instead of a new one.
func New(s Settings) *App {
	a := newApp(s)
	var siblings upstream.Listeners
	if addr, err := net.ResolveTCPAddr("tcp", s.Listen); err == nil {
		if addr.IP == nil {
			addr.IP = net.IPv6unspecified
		}
		siblings = append(siblings, addr.AddrPort())
	}
	a.useEgress(nil, siblings)
	return a
}

// Open returns an App that serves calls in process, with no listener. It waits for no service.
func Open(s Settings) (*App, error) {
	a := newApp(s)
	err := a.prepare(nil)
	if err == nil {
		err = a.connect()
	}
	if err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

func newApp(s Settings) *App {
	a := &App{
		Settings: s, achromatURL: s.Achromat, aigentURL: s.AIgent, stateDir: state.Dir(s.StateDir),
		metrics: prometheus.NewRegistry(), files: state.NewWatcher(s.Log),
	}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.metrics.MustRegister(s.Collectors...)
	a.recorder = traffic.New(&a.screen, s.Log, a.metrics)
	a.session.Store(new(session))
	if s.SSHAgentKeyFile != "" { // Opened first, and so closed last: the audit file signs until it closes.
		a.agent = sshagent.New(s.SSHAgentSocket)
		a.onClose(a.agent.Close)
	}
	return a
}

func (a *App) useEgress(own, siblings upstream.Listeners) {
	a.Egress = upstream.NewTransport(a.ctx, own, siblings, a.Log)
	a.onClose(a.Egress.CloseIdleConnections)
}

// prepare does all that can be done without making or using a key, so that a
// start that fails here has cost no identity. Own are the process's listeners.
func (a *App) prepare(own upstream.Listeners) error {
	for variable, origin := range map[string]*url.URL{
		"SIDESIGN_ACHROMAT_URL": a.Achromat, "SIDESIGN_AIGENT_URL": a.AIgent, "SIDESIGN_SIGNER_URL": a.Signer,
	} {
		if origin != nil && a.Mode != config.Sandbox && own.Include(a.ctx, origin) {
			return config.Faultf(variable, "%s is sidesign's own listener; it must name the service or the shared signer", origin)
		}
	}
	a.useEgress(own, nil)
	var faults []error
	for _, input := range a.Inputs() {
		faults = append(faults, input.load())
	}
	if err := errors.Join(faults...); err != nil || a.Mode != config.Sandbox {
		return err
	}
	return a.enterSandbox()
}

// connect gives the services their keys, and builds the chain.
func (a *App) connect() error {
	if err := a.connectServices(); err != nil {
		return err
	}
	a.chain = a.newChain()
	if a.clients != nil && a.clients.Issuer != nil {
		go a.clients.Issuer.Run(a.ctx)
	}
	go a.files.Run(a.ctx)
	return nil
}

// Services returns the services, for making the requests that [App.Handle] takes.
func (a *App) Services() chain.List { return a.services }

// Handle takes a request from within the process through the chain, and records
// it. The reply comes buffered.
func (a *App) Handle(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
	entry := traffic.Entry{Start: time.Now(), Principal: req.Principal, Method: req.Method, Service: req.Service, Request: req}
	defer a.recorder.Record(&entry)
	reply, err := a.chain.Handle(ctx, req)
	if err == nil {
		err = reply.Buffer()
	}
	if err != nil {
		refusal := chain.ErrorFrom(err, req.Method)
		entry.Refused(refusal)
		entry.NoteHangUp(ctx)
		return nil, refusal
	}
	entry.Answered(reply)
	entry.Bytes = int64(len(reply.Content))
	return reply, nil
}

// Reload reads every file again now, and follows a rotation of the audit file, as SIGHUP asks.
func (a *App) Reload() {
	a.files.Force()
	if a.audit != nil {
		a.audit.Reopen()
	}
}

// Close stops the App's work and releases all that it holds. An error says that audit records are lost.
func (a *App) Close() error {
	a.cancel()
	for _, cleanup := range slices.Backward(a.cleanups) {
		cleanup()
	}
	return a.lostRecords
}

func (a *App) onClose(cleanup func()) { a.cleanups = append(a.cleanups, cleanup) }
