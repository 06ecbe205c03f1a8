package app

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"

	"sidesign/config"
	"sidesign/internal/keys/ca"
	"sidesign/internal/net/listen"
	"sidesign/internal/net/upstream"
	"sidesign/proxy"
)

// A Server is an App that serves agents and its admin routes.
type Server struct {
	*App
	proxyListener net.Listener
	adminListener net.Listener // nil when off
	proxy         *proxy.Server
	authority     *ca.Authority // nil without the forward proxy
	bundle        string        // where to write the certificates that agents trust, if anywhere
	extraRoots    []string      // more files of certificates for it

	draining atomic.Bool
	failed   chan error
}

// Start opens the listeners and serves on them. It waits for no service.
func Start(settings Settings) (*Server, error) {
	s := newServer(settings)
	if err := s.start(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func newServer(settings Settings) *Server {
	return &Server{App: newApp(settings), bundle: settings.CABundleFile, failed: make(chan error, 2)}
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
	opts := proxy.Options{
		AllowedHosts: s.AllowedHosts, OwnUserOnly: s.OwnUserOnly, TLS: s.tls,
		Recorder: s.recorder, Log: s.Log, Metrics: s.metrics,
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
		admin := listen.PlainServer(s.adminHandler(), s.Log)
		s.onClose(func() { _ = admin.Close() })
		go s.watch(func() error { return admin.Serve(s.adminListener) })
		fields = append(fields, zap.String("admin", listen.Describe(s.AdminAddr())))
	}
	s.Log.Info("listening", append(fields, zap.String("version", s.Version), zap.Bool("sandbox", s.Mode == config.Sandbox))...)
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
	if s.proxyListener, err = open("SIDESIGN_LISTEN", s.Listen); err == nil && s.AdminListen != "" {
		s.adminListener, err = open("SIDESIGN_ADMIN_LISTEN", s.AdminListen)
	}
	return own, err
}

// admitClients has the listener ask who calls, if there are clients, and warns
// of a listener that the network can abuse.
func (s *Server) admitClients(opts *proxy.Options) {
	if s.clients != nil {
		opts.Clients = s.clients
	}
	switch addr := s.Addr(); {
	case addr.Network() != "tcp" || listen.IsLoopback(addr):
	case s.clients == nil:
		s.Log.Warn("whoever can reach " + addr.String() + " can use the keys, because SIDESIGN_INSECURE_NO_AUTH is set")
	case s.TLSCertFile == "":
		s.Log.Warn("client tokens cross the network in plain HTTP; set SIDESIGN_TLS_CERT_FILE and SIDESIGN_TLS_KEY_FILE, " +
			"unless a mesh encrypts them")
	}
}

func (s *Server) watch(serve func() error) {
	if err := serve(); err != nil && !errors.Is(err, http.ErrServerClosed) {
		s.failed <- err
	}
}

// Addr returns the address at which agents reach the server.
func (s *Server) Addr() net.Addr { return s.proxyListener.Addr() }

// AdminAddr returns the address of the admin listener, which must be on.
func (s *Server) AdminAddr() net.Addr { return s.adminListener.Addr() }

// Run serves until ctx ends or a listener breaks, and then stops as the settings say.
func (s *Server) Run(ctx context.Context) (err error) {
	select {
	case err = <-s.failed:
	case <-ctx.Done():
		s.Log.Info("shutting down", zap.Duration("delay", s.ShutdownDelay))
		s.draining.Store(true) // Not ready, yet still serving, while load balancers take note.
		time.Sleep(s.ShutdownDelay)
	}
	return errors.Join(err, s.Stop(s.ShutdownTimeout))
}

// Stop gives the requests in flight up to timeout to finish, and closes the App.
func (s *Server) Stop(timeout time.Duration) error {
	s.draining.Store(true)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if s.proxy.Drain(ctx) != nil && timeout > 0 {
		s.Log.Warn("cut the requests, streams and tunnels that outlasted SIDESIGN_SHUTDOWN_TIMEOUT")
	}
	return s.Close()
}
