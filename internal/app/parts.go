package app

import (
	"cmp"
	"errors"
	"net/url"
	"time"

	"sidesign/config"
	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/fleet/relay"
	"sidesign/internal/keys/ca"
	"sidesign/internal/keys/state"
	"sidesign/internal/net/upstream"
)

// These are the parts that the start, the doctor and the key commands all use.

// State returns the state directory.
func (a *App) State() (state.Dir, error) {
	if a.stateDir == "" {
		return "", config.Faultf("SIDESIGN_STATE_DIR", "this user has no config directory; name a directory to keep the keys in")
	}
	return a.stateDir, nil
}

// AchromatKey returns where the identity is.
func (a *App) AchromatKey() (achromat.KeySource, error) {
	source := achromat.KeySource{
		Path: cmp.Or(a.SSHAgentKeyFile, a.AchromatKeyFile), PassphraseFile: a.KeyPassphraseFile, Agent: a.agent,
	}
	if source.Path != "" {
		return source, nil
	}
	dir, err := a.State()
	source.Path, source.Dir, source.AdoptFrom = dir.Path(achromat.KeyFile), dir, a.AdoptKeyFile
	return source, err
}

// AIgentKeyPath returns where AIgent Sphere's key is, or will be.
func (a *App) AIgentKeyPath() string { return cmp.Or(a.AIgentKeyFile, a.stateDir.Path(aigent.KeyFile)) }

// NewKeeper returns a keeper of the Achromat identity, which has no key yet.
func (a *App) NewKeeper() *achromat.Keeper {
	return achromat.NewKeeper(achromat.Options{
		Client: a.newClient(a.achromatURL, a.UpstreamTimeout), Ref: a.AchromatRef, Log: a.Log, Lazy: a.ChecksKeyLazily,
	})
}

// NewIssuer returns what gets a key from AIgent Sphere.
func (a *App) NewIssuer() *aigent.Issuer {
	// However short the agents' timeout is, hanging up on this request throws a key away.
	client := a.newClient(a.aigentURL, max(a.UpstreamTimeout, time.Minute))
	return &aigent.Issuer{Dir: a.stateDir, Client: client, Log: a.Log, Now: time.Now}
}

// NewRelay returns the transport to the shared signer. It reads the token and the signer's CA, now and whenever they change.
func (a *App) NewRelay() (*relay.Transport, error) {
	transport := relay.NewTransport(relay.Options{
		Signer: a.Signer, Egress: a.Egress, Timeout: a.UpstreamTimeout, UserAgent: a.UserAgent(), Log: a.Log,
	})
	a.onClose(transport.Close)
	follow := func(name, variable, path string, load func(string) error) error {
		if path == "" {
			return nil
		}
		return a.files.Add(name, func() error {
			if err := load(path); err != nil {
				return config.Faultf(variable, "%w", err)
			}
			return nil
		}, path)
	}
	return transport, errors.Join(
		follow("signer_token", "SIDESIGN_SIGNER_TOKEN_FILE", a.SignerTokenFile, transport.LoadToken),
		follow("signer_ca", "SIDESIGN_SIGNER_CA_FILE", a.SignerCAFile, transport.LoadCA),
	)
}

// OpenCA returns the state directory's CA, which it creates if there is none.
func (a *App) OpenCA() (*ca.Authority, error) {
	dir, err := a.State()
	if err != nil {
		return nil, err
	}
	open := ca.Open
	if a.Mode == config.Sandbox {
		open = ca.OpenSandbox
	}
	return open(dir, a.Hosts(), time.Now)
}

func (a *App) newClient(origin *url.URL, timeout time.Duration) *upstream.Client {
	return upstream.NewClient(origin, upstream.Options{Transport: a.Egress, Timeout: timeout, UserAgent: a.UserAgent()})
}

// UserAgent returns the name by which sidesign calls others.
func (a *App) UserAgent() string { return "sidesign/" + a.Version }
