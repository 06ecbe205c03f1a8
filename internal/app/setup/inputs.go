package setup

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"go.uber.org/zap"

	"sidesign/config"
	"sidesign/internal/audit"
	"sidesign/internal/fleet/clients"
	"sidesign/internal/fleet/issuer"
	"sidesign/internal/keys/ca"
	"sidesign/internal/keys/state"
	"sidesign/internal/net/tlsfiles"
	"sidesign/internal/screen"
)

// Inputs are what a start reads before it makes or uses a key, so that a start that fails on one has cost no identity.
type Inputs struct {
	// Watcher loads them again when their files change.
	Watcher *state.Watcher
	Screen  *screen.Screen
	Rules   Rules

	// Each of these is nil until it is loaded, and unless the plan calls for it.
	Clients *clients.Registry
	TLS     *tlsfiles.Files
	Audit   *audit.Log

	plan   Plan
	egress *http.Transport
	log    *zap.Logger
}

// NewInputs returns the inputs of a plan, of which none is loaded yet.
func NewInputs(plan Plan, egress *http.Transport, log *zap.Logger) *Inputs {
	return &Inputs{Watcher: state.NewWatcher(log), Screen: new(screen.Screen), plan: plan, egress: egress, log: log}
}

// An Input is one of the [Inputs].
type Input struct {
	Name, Path string
	// Check reports what would stop the start. It creates nothing.
	Check func() error
	load  func() error
}

// List returns those that the plan calls for. The start loads them, and the doctor checks them.
func (in *Inputs) List() (list []Input) {
	add := func(name, path string, load, check func() error) {
		if path != "" {
			list = append(list, Input{name, path, check, load})
		}
	}
	p := in.plan
	add("clients file", p.ClientsFile, in.loadClients, in.loadClients)
	add("rules file", strings.Join(p.ListenerRules, ", "), in.loadRules, in.loadRules)
	add("TLS files", p.TLSCertFile, in.loadTLS, in.loadTLS)
	add("patterns file", p.ScreenPatternsFile, in.LoadPatterns, in.LoadPatterns)
	add("audit file", p.AuditFile, in.openAudit, func() error { return audit.Check(p.AuditFile) })
	if p.ForwardProxy && p.Mode != config.Sandbox {
		add("CA bundle", p.CABundleFile, in.checkBundle, in.checkBundle)
	}
	return list
}

// Load loads every input, and reports all their faults at once.
func (in *Inputs) Load() error {
	var faults []error
	for _, input := range in.List() {
		faults = append(faults, input.load())
	}
	return errors.Join(faults...)
}

func (in *Inputs) loadClients() error {
	p := in.plan
	in.Clients = new(clients.Registry)
	if p.Issuer != nil {
		source, err := p.Issuer.Source(in.egress)
		if err != nil {
			return config.SettingErrorf("SIDESIGN_OIDC_ISSUER", "%w", err)
		}
		in.Clients.Issuer = issuer.New(source, p.OIDCAudience, in.log)
	}
	return in.Watcher.Add("clients", func() error {
		file, err := clients.Read(p.ClientsFile)
		if err != nil {
			return err
		}
		for _, warning := range file.Warnings(p.Issuer != nil, p.TLSClientCAFile != "") {
			in.log.Warn(warning)
		}
		in.Clients.Use(file)
		in.warnOfUnknownClients()
		return nil
	}, p.ClientsFile)
}

func (in *Inputs) loadTLS() error {
	p := in.plan
	in.TLS = new(tlsfiles.Files)
	if p.TLSClientCAFile != "" && in.Clients != nil {
		if err := in.Watcher.Add("client_ca", in.loadClientCA, p.TLSClientCAFile); err != nil {
			return err
		}
	}
	return in.Watcher.Add("tls", func() error {
		if err := in.TLS.LoadPair(p.TLSCertFile, p.TLSKeyFile); err != nil {
			return fmt.Errorf("cannot use SIDESIGN_TLS_CERT_FILE %s with SIDESIGN_TLS_KEY_FILE %s: %w", p.TLSCertFile, p.TLSKeyFile, err)
		}
		return nil
	}, p.TLSCertFile, p.TLSKeyFile)
}

func (in *Inputs) loadClientCA() error {
	authorities, err := clients.ReadAuthorities(in.plan.TLSClientCAFile)
	if err != nil {
		return fmt.Errorf("cannot use SIDESIGN_TLS_CLIENT_CA_FILE %s: %w", in.plan.TLSClientCAFile, err)
	}
	in.Clients.Trust(authorities)
	in.TLS.VerifyClientsBy(authorities)
	return nil
}

// LoadPatterns gives the Screen the operator's patterns, if there are any.
func (in *Inputs) LoadPatterns() error {
	const variable = "SIDESIGN_SCREEN_PATTERNS_FILE"
	path := in.plan.ScreenPatternsFile
	if path == "" {
		return nil
	}
	return in.Watcher.Add("screen_patterns", func() error {
		data, err := os.ReadFile(path)
		if err != nil {
			return config.SettingErrorf(variable, "%w; correct the path", err)
		}
		patterns, err := screen.ParsePatterns(data)
		if err != nil {
			return config.SettingErrorf(variable, "%s, %w", path, err)
		}
		if len(patterns) == 0 {
			in.log.Warn(variable + " has no patterns, so only the built-in kinds are refused")
		}
		in.Screen.SetPatterns(patterns)
		return nil
	}, path)
}

func (in *Inputs) openAudit() (err error) {
	if in.Audit, err = audit.Open(in.plan.AuditFile, in.plan.Mode == config.Sandbox); errors.Is(err, audit.ErrWrongKind) {
		return config.SettingError{Err: err}
	}
	return err
}

func (in *Inputs) checkBundle() error {
	if err := ca.CheckBundle(state.Dir(in.plan.StateDir), in.plan.CABundleFile, os.Getenv("SSL_CERT_FILE")); err != nil {
		return fmt.Errorf("SIDESIGN_CA_BUNDLE_FILE: %w", err)
	}
	return nil
}
