package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"

	"sidesign/config"
	"sidesign/internal/keys/ca"
	"sidesign/internal/net/listen"
	"sidesign/internal/net/upstream"
	"sidesign/internal/observe/admin"
	"sidesign/proxy"
)

// A Server is an App that serves agents and its admin routes.
type Server struct {
	*App
	proxyListener net.Listener
	adminListener net.Listener // nil when off
	proxy         *proxy.Server
	hosts         []string
	authority     *ca.Authority // nil without the forward proxy

	draining atomic.Bool
	failed   chan error
}

// Start opens the listeners and serves on them. It waits for no service.
func Start(settings Settings) (*Server, error) {
	s := &Server{App: newApp(settings), failed: make(chan error, 2)}
	if err := s.start(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) start() error {
	s.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	own, err := s.listen()
	if err != nil {
		return err
	}
	if err := s.prepare(own); err != nil {
		return err
	}
	set := s.settings
	s.hosts = s.services.Hosts() // Now, since a relay will give its services the signer's address.
	opts := proxy.Options{
		AllowedHosts: set.AllowedHosts, OwnUserOnly: set.OwnUserOnly, TLS: s.inputs.TLS.Config(),
		Recorder: s.traffic, Log: set.Log, Metrics: s.metrics,
	}
	s.admitClients(&opts)
	if err := s.useForwardProxy(&opts); err != nil {
		return err
	}
	if err := s.connect(); err != nil {
		return err
	}
	opts.Services, opts.Chain = s.services, s.chain
	s.proxy = proxy.New(s.proxyListener, opts)
	go s.watch(s.proxy.Serve)

	fields := []zap.Field{zap.String("listen", listen.Describe(s.Addr()))}
	if s.adminListener != nil {
		probes := listen.PlainServer(s.adminHandler(), s.settings.Log)
		s.onClose(func() { _ = probes.Close() })
		go s.watch(func() error { return probes.Serve(s.adminListener) })
		fields = append(fields, zap.String("admin", listen.Describe(s.AdminAddr())))
	}
	set.Log.Info("listening", append(fields, zap.String("version", set.Version), zap.Bool("sandbox", set.Mode == config.Sandbox))...)
	return nil
}

// listen opens the listeners, and returns their TCP addresses.
func (s *Server) listen() (own upstream.Listeners, err error) {
	open := func(variable, address string) (net.Listener, error) {
		l, err := listen.Open(variable, address)
		if err != nil {
			return nil, err
		}
		s.onClose(func() { _ = l.Close() })
		if tcp, ok := l.Addr().(*net.TCPAddr); ok {
			own = append(own, tcp.AddrPort())
		}
		return l, nil
	}
	if s.proxyListener, err = open("SIDESIGN_LISTEN", s.settings.Listen); err == nil && s.settings.AdminListen != "" {
		s.adminListener, err = open("SIDESIGN_ADMIN_LISTEN", s.settings.AdminListen)
	}
	return own, err
}

// admitClients has the listener ask who calls, if there are clients, and warns
// of a listener that the network can abuse.
func (s *Server) admitClients(opts *proxy.Options) {
	if s.inputs.Clients != nil {
		opts.Clients = s.inputs.Clients
	}
	switch addr := s.Addr(); {
	case addr.Network() != "tcp" || listen.IsLoopback(addr):
	case s.inputs.Clients == nil:
		s.settings.Log.Warn("whoever can reach " + addr.String() + " can use the keys, because SIDESIGN_INSECURE_NO_AUTH is set")
	case s.settings.TLSCertFile == "":
		s.settings.Log.Warn("client tokens cross the network in plain HTTP; set SIDESIGN_TLS_CERT_FILE and SIDESIGN_TLS_KEY_FILE, " +
			"unless a mesh encrypts them")
	}
}

// useForwardProxy makes the listener an HTTPS_PROXY too, if the plan says so.
func (s *Server) useForwardProxy(opts *proxy.Options) (err error) {
	set, hosts := s.settings, s.hosts
	if !set.ForwardProxy {
		if set.CABundleFile != "" {
			set.Log.Warn("SIDESIGN_CA_BUNDLE_FILE is not written, because SIDESIGN_FORWARD_PROXY is not true")
		}
		return nil
	}
	if s.authority, err = s.home.OpenCA(hosts); err != nil {
		return err
	}
	if err := s.authority.Check(hosts); err != nil {
		set.Log.Warn(err.Error())
	}
	opts.Intercept = s.authority.WatchedCertificates(s.metrics, set.Log)
	if set.OtherHosts == "tunnel" {
		opts.Tunnel = s.home.Egress
	}
	if bundle := cmp.Or(set.Bundle, set.CABundleFile); bundle != "" {
		if err = s.authority.WriteBundle(bundle, os.Getenv("SSL_CERT_FILE"), set.MoreRoots...); err == nil {
			err = ca.OfferWgetrc(bundle)
		}
	}
	if err != nil {
		return fmt.Errorf("SIDESIGN_CA_BUNDLE_FILE: %w", err)
	}
	return nil
}

func (s *Server) adminHandler() http.Handler {
	set, in := s.settings, s.inputs
	process := &admin.Process{
		Version: set.Version, Listen: listen.Describe(s.Addr()), Sandbox: set.Mode == config.Sandbox,
		KeyInSSHAgent: set.SSHAgentKeyFile != "", ClusterIsIssuer: set.Issuer != nil && set.Issuer.IsCluster(),
		Services: s.services, Traffic: s.traffic, Files: in.Watcher, Draining: &s.draining,
		Achromat: s.achromat, Relay: s.relay, Clients: in.Clients, TLS: in.TLS, Audit: in.Audit, Authority: s.authority,
	}
	return admin.NewHandler(admin.Options{Process: process, Metrics: s.metrics, Addr: s.AdminAddr(), AllowedHosts: set.AllowedHosts})
}

func (s *Server) watch(serve func() error) {
	if err := serve(); err != nil && !errors.Is(err, http.ErrServerClosed) {
		s.failed <- err
	}
}

// Hosts returns the host names that the forward proxy answers for.
func (s *Server) Hosts() []string { return s.hosts }

// Addr returns the address at which agents reach the server.
func (s *Server) Addr() net.Addr { return s.proxyListener.Addr() }

// AdminAddr returns the address of the admin listener, which must be on.
func (s *Server) AdminAddr() net.Addr { return s.adminListener.Addr() }

// Run serves until ctx ends or a listener breaks, and then stops as the settings say.
func (s *Server) Run(ctx context.Context) (err error) {
	select {
	case err = <-s.failed:
	case <-ctx.Done():
		s.settings.Log.Info("shutting down", zap.Duration("delay", s.settings.ShutdownDelay))
		s.draining.Store(true) // Not ready, yet still serving, while load balancers take note.
		time.Sleep(s.settings.ShutdownDelay)
	}
	return errors.Join(err, s.Stop(s.settings.ShutdownTimeout))
}

// Stop gives the requests in flight up to timeout to finish, and closes the App.
func (s *Server) Stop(timeout time.Duration) error {
	s.draining.Store(true)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if s.proxy.Drain(ctx) != nil && timeout > 0 {
		s.settings.Log.Warn("cut the requests, streams and tunnels that outlasted SIDESIGN_SHUTDOWN_TIMEOUT")
	}
	return s.Close()
}
