package cli

import (
	"errors"
	"os"
	"slices"
	"strings"

	"sidesign/config"
	"sidesign/internal/app"
	"sidesign/internal/record"
)

// load reads the environment, less the ignored variables, whose faults then stop
// nothing. Adapt, if not nil, changes the settings to suit the command and returns
// its own objections, so that all are reported at once.
func (c *command) load(adapt func(*app.Settings) error, ignored ...string) (app.Settings, error) {
	if c.sandboxed {
		ignored = append(ignored, "SIDESIGN_STATE_DIR", "ACHROMAT_AGENT_KEY_FILE", "SIDESIGN_KEY_PASSPHRASE_FILE", "SIDESIGN_AIGENT_KEY_FILE",
			"SIDESIGN_SSH_AGENT_KEY_FILE", "SIDESIGN_SIGNER_URL", "SIDESIGN_SIGNER_TOKEN_FILE", "SIDESIGN_SIGNER_CA_FILE")
	}
	environ := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(ignored, name)
	})
	if slices.Contains(ignored, "SIDESIGN_LISTEN") {
		environ = append(environ, "SIDESIGN_LISTEN=127.0.0.1:0") // The default could clash with the admin address.
	}
	cfg, warnings, err := config.Load(environ)
	s := app.Settings{Config: cfg, Version: c.version, Sandbox: c.sandboxed, Quotas: c.quotas}
	if adapt != nil {
		err = oneFaultEach(errors.Join(err, adapt(&s)))
	}
	s.Log = record.NewLog(c.stderr, s.LogLevel, s.LogFormat)
	s.Collectors = append(s.Collectors, c.stderr.Collector())
	for _, warning := range warnings {
		s.Log.Warn(warning)
	}
	c.stderr.Flush() // They belong above whatever the command prints.
	if err != nil {
		return s, usageError{err}
	}
	return s, nil
}

// loadPrivate is load for a proxy that has one caller, and leaves standard output to
// it. It ignores the settings of a shared listener, and checks the files.
func (c *command) loadPrivate(adapt func(*app.Settings)) (app.Settings, error) {
	ignored := []string{
		"SIDESIGN_LISTEN", "SIDESIGN_TLS_CERT_FILE", "SIDESIGN_TLS_KEY_FILE", "SIDESIGN_TLS_CLIENT_CA_FILE",
		"SIDESIGN_CLIENTS_FILE", "SIDESIGN_OIDC_ISSUER", "SIDESIGN_OIDC_AUDIENCE",
	}
	return c.load(func(s *app.Settings) (err error) {
		if adapt != nil {
			adapt(s)
		}
		if s.AuditFile == "-" {
			err = errors.New("SIDESIGN_AUDIT_FILE: can be - under `sidesign serve` only, since standard output is taken here; name a file")
		}
		return errors.Join(err, s.CheckFiles())
	}, ignored...)
}

// oneFaultEach keeps the first line about each variable, since a later one follows from it.
func oneFaultEach(err error) error {
	if err == nil {
		return nil
	}
	var faults []error
	seen := map[string]bool{}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		if variable, _, _ := strings.Cut(line, ": "); !seen[variable] {
			seen[variable] = true
			faults = append(faults, errors.New(line))
		}
	}
	return errors.Join(faults...)
}
