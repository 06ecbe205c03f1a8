package app

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"sidesign/config"
	"sidesign/internal/achromat/receipt"
	"sidesign/internal/audit"
	"sidesign/internal/fleet/clients"
	"sidesign/internal/fleet/issuer"
	"sidesign/internal/keys/ca"
	"sidesign/internal/screen"
)

// An Input is something that a start reads before it makes or uses a key.
type Input struct {
	Name, Path string
	// Check reports what would stop the start. It creates nothing.
	Check func() error
	load  func() error
}

// Inputs returns those that the plan calls for. The start and the doctor go through the same list.
func (a *App) Inputs() (inputs []Input) {
	add := func(name, path string, load, check func() error) {
		if check == nil {
			check = load
		}
		if path != "" {
			inputs = append(inputs, Input{name, path, check, load})
		}
	}
	add("clients file", a.ClientsFile, a.loadClients, nil)
	add("TLS files", a.TLSCertFile, a.loadTLS, nil)
	add("patterns file", a.ScreenPatternsFile, a.loadPatterns, nil)
	add("receipt keys", strconv.Itoa(1+len(a.ReceiptKeys))+" trusted", a.loadReceiptKeys, nil)
	add("audit file", a.AuditFile, a.openAudit, func() error { return audit.Check(a.AuditFile) })
	if a.ForwardProxy && a.Mode != config.Sandbox {
		add("CA bundle", a.CABundleFile, a.checkBundle, nil)
	}
	return inputs
}

// loadClients reads the clients file, now and whenever it changes.
func (a *App) loadClients() error {
	a.clients = new(clients.Registry)
	if a.OIDCIssuer != "" {
		source, err := issuer.ParseSource(a.OIDCIssuer, a.Egress)
		if err != nil {
			return config.Faultf("SIDESIGN_OIDC_ISSUER", "%w", err)
		}
		a.clients.Issuer = issuer.New(source, a.OIDCAudience, a.Log)
	}
	return a.files.Add("clients", func() error {
		file, err := clients.Read(a.ClientsFile)
		if err != nil {
			return err
		}
		for _, warning := range file.Warnings(a.OIDCIssuer != "", a.TLSClientCAFile != "") {
			a.Log.Warn(warning)
		}
		a.clients.Use(file)
		return nil
	}, a.ClientsFile)
}

// LoadScreen returns the screen with the operator's patterns, for a command that does not start.
func (a *App) LoadScreen() (*screen.Screen, error) {
	if a.ScreenPatternsFile == "" {
		return &a.screen, nil
	}
	return &a.screen, a.loadPatterns()
}

// loadPatterns reads the patterns file, now and whenever it changes.
func (a *App) loadPatterns() error {
	const variable = "SIDESIGN_SCREEN_PATTERNS_FILE"
	return a.files.Add("screen_patterns", func() error {
		data, err := os.ReadFile(a.ScreenPatternsFile)
		if err != nil {
			return config.Faultf(variable, "%w; correct the path", err)
		}
		patterns, err := screen.ParsePatterns(data)
		if err != nil {
			return config.Faultf(variable, "%s, %w", a.ScreenPatternsFile, err)
		}
		if len(patterns) == 0 {
			a.Log.Warn(variable + " has no patterns, so only the built-in kinds are refused")
		}
		a.screen.SetPatterns(patterns)
		return nil
	}, a.ScreenPatternsFile)
}

func (a *App) loadReceiptKeys() (err error) {
	if a.receiptKeys, err = receipt.ParseKeys(a.ReceiptKeys); err != nil {
		return config.Faultf("SIDESIGN_RECEIPT_KEYS", "%w", err)
	}
	return nil
}

func (a *App) openAudit() (err error) {
	if a.audit, err = audit.Open(a.AuditFile, a.Mode == config.Sandbox); errors.Is(err, audit.ErrWrongKind) {
		return config.Fault{Err: err}
	}
	return err
}

func (a *App) checkBundle() error {
	if err := ca.CheckBundle(a.stateDir, a.CABundleFile, os.Getenv("SSL_CERT_FILE")); err != nil {
		return fmt.Errorf("SIDESIGN_CA_BUNDLE_FILE: %w", err)
	}
	return nil
}
