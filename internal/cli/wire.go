package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/ca"
	"sidesign/internal/fleet"
	"sidesign/internal/guard"
	"sidesign/internal/state"
	"sidesign/internal/textfile"
	"sidesign/internal/upstream"
	"sidesign/proxy"
)

// proxyOptions builds what stands behind the listener. Achromat comes last, so
// that no registration begins in a start that then fails.
func (a *app) proxyOptions(transport *http.Transport) (proxy.Options, error) {
	opts := proxy.Options{AllowedHosts: a.AllowedHosts, Log: a.log, Metrics: a.metrics, Services: []proxy.Service{
		{Name: "aigent", Host: aigent.Host, Origin: origin(a.AIgentURL), Route: aigent.Route, Paths: aigent.Paths()},
		{Name: "achromat", Host: achromat.Host, Origin: origin(a.AchromatURL), Route: achromat.Route},
	}}
	for _, wire := range []func(*proxy.Options, *http.Transport) error{a.wireClients, a.wireTLS, a.wireForwardProxy, a.wireAIgent, a.wireAchromat} {
		if err := wire(&opts, transport); err != nil {
			return opts, err
		}
	}
	return opts, nil
}

func (a *app) wireClients(opts *proxy.Options, _ *http.Transport) error {
	exposed := a.addr.Network() == "tcp" && !guard.IsLoopback(a.addr)
	if a.ClientsFile == "" {
		if exposed {
			a.log.Warn("whoever can reach " + a.addr.String() + " can use the keys, because SIDESIGN_INSECURE_NO_AUTH is set")
		}
		return nil
	}
	if exposed && a.TLSCertFile == "" {
		a.log.Warn("client tokens cross the network in plain HTTP; set SIDESIGN_TLS_CERT_FILE and SIDESIGN_TLS_KEY_FILE, unless a mesh encrypts them")
	}
	opts.Authenticate = func(token string) (string, bool) { return a.clients.Load().Lookup(token) }
	return a.files.add("clients", func() error {
		clients, err := readClients(a.ClientsFile)
		if err != nil {
			return err
		}
		if len(clients.Names()) == 0 {
			a.log.Warn("the clients file admits nobody; add a client with `sidesign client add NAME`")
		}
		a.clients.Store(clients)
		return nil
	}, a.ClientsFile)
}

func (a *app) wireTLS(opts *proxy.Options, _ *http.Transport) error {
	if a.TLSCertFile == "" {
		return nil
	}
	var current atomic.Pointer[tls.Certificate]
	opts.TLS = &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil },
		NextProtos:     []string{"http/1.1"},
	}
	return a.files.add("tls", func() error {
		certPEM, certErr := os.ReadFile(a.TLSCertFile)
		keyPEM, keyErr := os.ReadFile(a.TLSKeyFile)
		pair, err := tls.X509KeyPair(textfile.Clean(certPEM), textfile.Clean(keyPEM))
		if err := cmp.Or(certErr, keyErr, err); err != nil {
			return fmt.Errorf("cannot use SIDESIGN_TLS_CERT_FILE %s with SIDESIGN_TLS_KEY_FILE %s: %w", a.TLSCertFile, a.TLSKeyFile, err)
		}
		current.Store(&pair)
		return nil
	}, a.TLSCertFile, a.TLSKeyFile)
}

func (a *app) wireForwardProxy(opts *proxy.Options, transport *http.Transport) error {
	if !a.ForwardProxy {
		if a.CABundleFile != "" {
			a.log.Warn("SIDESIGN_CA_BUNDLE_FILE is not written, because SIDESIGN_FORWARD_PROXY is not true")
		}
		return nil
	}
	authority, err := a.openCA()
	if err != nil {
		return err
	}
	opts.Intercept = authority.Certificate
	if a.OtherHosts == "tunnel" {
		opts.Tunnel = transport
	}
	if a.CABundleFile == "" {
		return nil
	}
	if err := authority.WriteBundle(a.CABundleFile, os.Getenv("SSL_CERT_FILE"), a.extraRoots...); err != nil {
		return fmt.Errorf("SIDESIGN_CA_BUNDLE_FILE: %w", err)
	}
	return nil
}

func (s *settings) openCA() (*ca.Authority, error) {
	dir, err := s.stateDir()
	if err != nil {
		return nil, err
	}
	authority, err := ca.Open(dir, s.interceptedHosts(), time.Now)
	if err != nil {
		return nil, err
	}
	if err := authority.Check(s.interceptedHosts()); err != nil {
		s.log.Warn(err.Error())
	}
	return authority, nil
}

func (a *app) wireAIgent(opts *proxy.Options, transport *http.Transport) error {
	if a.AIgentURL == "" {
		return nil
	}
	dir, err := a.stateDir()
	if err != nil && a.AIgentKeyFile == "" {
		return err
	}
	a.aigent = aigent.New(a.ctx, upstream.NewClient(origin(a.AIgentURL), transport, a.UpstreamTimeout), a.newIssuer(dir, transport))
	a.onRelease(a.aigent.Wait)
	opts.Services[0].Transport = a.aigent

	path, required := cmp.Or(a.AIgentKeyFile, dir.Path(aigent.KeyFile)), a.AIgentKeyFile != ""
	return a.files.add("aigent_key", func() error {
		key, err := aigent.ReadKey(path)
		if err == nil {
			a.aigent.Use(key)
			required = true
		} else if !required && errors.Is(err, fs.ErrNotExist) {
			return nil // It is fetched at first need.
		}
		return err
	}, path)
}

func (s *settings) newIssuer(dir state.Dir, transport *http.Transport) *aigent.Issuer {
	// However impatient the agents are, hanging up on this request throws a key away.
	client := upstream.NewClient(origin(s.AIgentURL), transport, max(s.UpstreamTimeout, time.Minute))
	return &aigent.Issuer{Dir: dir, Client: client, Log: s.log, Now: time.Now}
}

func (a *app) wireAchromat(opts *proxy.Options, transport *http.Transport) error {
	if a.AchromatURL == "" {
		return nil
	}
	a.achromat = a.newAchromat(transport)
	a.onRelease(a.achromat.Wait)

	shared := fleet.Options{
		Next: a.achromat, Identity: a.achromat.Key, Now: a.achromat.Now,
		RecallLimit: a.RecallLimit, CalibrateLimit: a.CalibrateLimit,
		CacheTTL: a.RecallCacheTTL, Timeout: a.UpstreamTimeout, RedisURL: a.RedisURL,
		Log: a.log, Metrics: a.metrics,
	}
	if a.ClientsFile != "" {
		shared.Clients = a.clients.Load
	}
	path, err := a.ensureAchromatKey()
	if err != nil {
		return err
	}
	if err := a.files.add("achromat_key", func() error {
		key, err := achromat.ReadKey(path, a.KeyPassphraseFile)
		if err == nil {
			a.log.Info("read the Achromat key", zap.String("file", path), zap.Stringer("public_key", key))
			a.achromat.Use(a.ctx, key)
		}
		return err
	}, path, a.KeyPassphraseFile); err != nil {
		return err
	}
	if a.fleet, err = fleet.New(shared); err != nil {
		return usageError{err}
	}
	a.onRelease(func() { _ = a.fleet.Close() })
	opts.Services[1].Transport = a.fleet
	return nil
}

func (s *settings) newAchromat(transport *http.Transport) *achromat.Service {
	return achromat.New(achromat.Options{
		Client: upstream.NewClient(origin(s.AchromatURL), transport, s.UpstreamTimeout),
		Ref:    s.AchromatRef, AllowedPaths: s.AllowedPaths, Log: s.log,
	})
}

// ensureAchromatKey returns the key's path. Only the state directory's key is ever created.
func (s *settings) ensureAchromatKey() (string, error) {
	if s.AchromatKeyFile != "" {
		return s.AchromatKeyFile, nil
	}
	dir, err := s.stateDir()
	if err != nil {
		return "", err
	}
	return dir.Path(achromat.KeyFile), achromat.EnsureKey(dir)
}
