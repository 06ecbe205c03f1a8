// Package app builds sidesign from its settings and runs it.
//
// An [App] is the chain with all that stands behind it, and can be called in
// process. A [Server] is an App with its listeners. The chain is in chain.go,
// and the list of services in services.go.
package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/cache"
	"sidesign/internal/achromat/quota"
	"sidesign/internal/achromat/receipt"
	"sidesign/internal/aigent"
	"sidesign/internal/audit"
	"sidesign/internal/clients"
	"sidesign/internal/record"
	"sidesign/internal/relay"
	"sidesign/internal/sandbox"
	"sidesign/internal/screen"
	"sidesign/internal/service"
	"sidesign/internal/sshagent"
	"sidesign/internal/state"
	"sidesign/internal/upstream"
	"sidesign/internal/valkey"
)

// An App takes requests through the chain to the services. Close it after use.
type App struct {
	settings Settings
	metrics  *prometheus.Registry
	recorder *record.Recorder
	files    *state.Watcher
	egress   *http.Transport
	services service.List
	chain    service.Handler

	// Each of these is nil unless the settings call for it.
	clients  *clients.Registry
	store    *valkey.Store
	identity *achromat.Keeper
	quota    *quota.Step
	cache    *cache.Step
	agent    *sshagent.Agent
	aigent   *aigent.Transport
	sandbox  *sandbox.Server
	audit    *audit.Log
	relay    *relay.Transport

	screen      screen.Screen
	receiptKeys receipt.Keys

	ctx      context.Context // ends with Close
	cancel   context.CancelFunc
	cleanups []func()
}

// Open returns an App with no listener. It waits for no service.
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
	a := &App{settings: s, metrics: prometheus.NewRegistry(), files: state.NewWatcher(s.Log)}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	a.metrics.MustRegister(s.Collectors...)
	a.recorder = record.New(&a.screen, s.Log, a.metrics)
	return a
}

// prepare does all that can be done without making or using a key, so that a
// start that fails here has cost no identity. Own are the process's listeners.
func (a *App) prepare(own upstream.Listeners) error {
	if a.settings.Sandbox {
		if err := a.enterSandbox(); err != nil {
			return err
		}
	}
	for _, b := range a.settings.backends() {
		if b.Origin != nil && own.Include(a.ctx, b.Origin) {
			return SettingsError{fmt.Errorf("%s: %s is sidesign's own listener; it must name the service", b.urlVariable, b.Origin)}
		}
	}
	if s := &a.settings; s.IsRelay() && own.Include(a.ctx, parseOrigin(s.SignerURL)) {
		return SettingsError{fmt.Errorf("SIDESIGN_SIGNER_URL: %s is sidesign's own listener; it must name the shared signer", s.SignerURL)}
	}
	a.egress = upstream.NewTransport(a.ctx, own, nil, a.settings.Log)
	a.onClose(a.egress.CloseIdleConnections)
	if a.settings.SSHAgentKeyFile != "" { // Opened first, and so closed last: the audit file signs until it closes.
		a.agent = sshagent.New(os.Getenv("SSH_AUTH_SOCK"))
		a.onClose(a.agent.Close)
	}
	return errors.Join(a.openClients(), a.openStore(), a.openScreen(), a.openAudit())
}

// connect gives the services their keys, and builds the chain.
func (a *App) connect() error {
	if err := a.connectServices(); err != nil {
		return err
	}
	a.chain = a.newChain()
	go a.files.Run(a.ctx)
	return nil
}

// Services returns the services, for making the requests that [App.Handle] takes.
func (a *App) Services() service.List { return a.services }

// Handle takes a request from within the process through the chain, and records
// it. The reply comes buffered.
func (a *App) Handle(ctx context.Context, req *service.Request) (*service.Reply, error) {
	entry := record.Entry{Start: time.Now(), Principal: req.Principal, Method: req.Method, Service: req.Service, Request: req}
	defer a.recorder.Record(&entry)
	reply, err := a.chain.Handle(ctx, req)
	if err == nil {
		err = reply.Buffer()
	}
	if err != nil {
		refusal := service.ErrorFrom(err, req.Method)
		entry.Refused(refusal)
		entry.NoteHangUp(ctx)
		return nil, refusal
	}
	entry.Answered(reply)
	entry.Bytes = int64(len(reply.Content))
	return reply, nil
}

// Reload reads every file again now, as SIGHUP asks.
func (a *App) Reload() {
	a.files.Force()
	a.reopenAudit()
}

// Close stops the App's work and releases all that it holds.
func (a *App) Close() {
	a.cancel()
	for _, cleanup := range slices.Backward(a.cleanups) {
		cleanup()
	}
}

func (a *App) onClose(cleanup func()) { a.cleanups = append(a.cleanups, cleanup) }
