// Package app wires sidesign's parts together as a plan says, and does nothing else.
//
// An [App] is the chain with all that stands behind it, and can be called in process.
// A [Server] is an App with its listeners. The chain's steps are listed in chain.go.
package app

import (
	"context"
	"net/url"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"sidesign/config"
	"sidesign/internal/achromat/session"
	"sidesign/internal/aigent"
	"sidesign/internal/app/setup"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/relay"
	"sidesign/internal/guard"
	"sidesign/internal/keys"
	"sidesign/internal/mcp/server"
	"sidesign/internal/net/upstream"
	"sidesign/internal/observe/traffic"
	"sidesign/internal/sandbox/standin"
)

// Settings are a plan, and what its command brings.
type Settings struct {
	setup.Plan
	Version string
	Log     *zap.Logger
	// Collectors are metrics of what the command has made, such as the log.
	Collectors []prometheus.Collector
	// Bundle, if set, takes the place of the plan's CABundleFile. MoreRoots are further files of certificates for it.
	Bundle    string
	MoreRoots []string
	// KeepsJournal is for a hook and a wrapper.
	KeepsJournal bool
	// MoreServices are served beside the built-in ones. Each comes with its Transport.
	MoreServices chain.List
}

// An App takes requests through the chain to the services. Close it after use.
type App struct {
	Guard *guard.Guard
	Tools *server.Server

	settings Settings
	guarding guard.Options // made before a sandbox changes the settings
	home     *keys.Home
	inputs   *setup.Inputs
	metrics  *prometheus.Registry
	traffic  *traffic.Recorder
	services chain.List

	chain     chain.Handler // for the listener, which records its requests itself
	inProcess chain.Handler

	// Each of these is nil unless the plan calls for it.
	achromat *session.Session
	aigent   *aigent.Session
	relay    *relay.Transport

	ctx         context.Context // ends with Close
	cancel      context.CancelFunc
	cleanups    []func()
	lostRecords error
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
	a := &App{settings: s, guarding: s.guardOptions(), metrics: prometheus.NewRegistry()}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.metrics.MustRegister(s.Collectors...)
	return a
}

// prepare does all that can be done without making or using a key, so that a
// start that fails here has cost no identity. Own are the process's listeners.
func (a *App) prepare(own upstream.Listeners) error {
	s := &a.settings
	if s.Mode == config.Sandbox {
		offline, err := standin.Start(s.Plan, s.Log)
		if err != nil {
			return err
		}
		a.onClose(offline.Close)
		s.Plan = offline.Plan
	}
	for variable, origin := range map[string]*url.URL{
		"SIDESIGN_ACHROMAT_URL": s.Achromat, "SIDESIGN_AIGENT_URL": s.AIgent, "SIDESIGN_SIGNER_URL": s.Signer,
	} {
		if origin != nil && own.Include(a.ctx, origin) {
			return config.SettingErrorf(variable, "%s is sidesign's own listener; it must name the service or the shared signer", origin)
		}
	}
	a.home = keys.NewHome(s.Plan.Plan, upstream.NewTransport(a.ctx, own, nil, s.Log), s.Version, s.Log)
	a.onClose(a.home.Close)
	a.inputs = setup.NewInputs(s.Plan, a.home.Egress, s.Log)
	a.traffic = traffic.New(a.inputs.Screen, s.Log, a.metrics)
	a.services = slices.Concat(s.MoreServices, s.Services())
	return a.inputs.Load()
}

// Services implements [chain.Backend].
func (a *App) Services() chain.List { return a.services }

// Handle implements [chain.Backend].
func (a *App) Handle(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
	return a.inProcess.Handle(ctx, req)
}

// Reload reads every file again now, and follows a rotation of the audit file, as SIGHUP asks.
func (a *App) Reload() {
	a.inputs.Watcher.Force()
	if a.inputs.Audit != nil {
		a.inputs.Audit.Reopen()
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
