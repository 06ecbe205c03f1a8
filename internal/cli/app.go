package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"

	"sidesign/internal/achromat"
	"sidesign/internal/admin"
	"sidesign/internal/aigent"
	"sidesign/internal/egress"
	"sidesign/internal/fleet"
	"sidesign/proxy"
)

// An app is a running proxy with all that belongs to it.
type app struct {
	*settings
	version string
	metrics *prometheus.Registry
	files   reloader

	addr     net.Addr
	server   *proxy.Server
	achromat *achromat.Service // nil when off, as is fleet
	fleet    *fleet.Fleet
	aigent   *aigent.Service // nil when off
	clients  atomic.Pointer[fleet.Clients]

	draining atomic.Bool
	failed   chan error // gets the error of a listener that has broken

	ctx      context.Context // ends when the requests have drained
	cancel   context.CancelFunc
	cleanups []func()
}

// start opens the listeners and serves on them. It waits for no service.
// Each value from hangup makes it read its files again.
func start(s *settings, version string, hangup <-chan os.Signal) (*app, error) {
	a := &app{settings: s, version: version, metrics: prometheus.NewRegistry(), files: reloader{log: s.log}, failed: make(chan error, 4)}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if err := a.open(); err != nil {
		a.release()
		return nil, err
	}
	go a.files.run(a.ctx, hangup)
	return a, nil
}

func (a *app) open() error {
	var own egress.Listeners
	open := func(variable, setting string) (net.Listener, error) {
		l, err := listen(variable, setting)
		if err != nil {
			return nil, err
		}
		a.onRelease(func() { _ = l.Close() })
		if tcp, ok := l.Addr().(*net.TCPAddr); ok {
			own = append(own, tcp.AddrPort())
		}
		return l, nil
	}
	listener, err := open("SIDESIGN_LISTEN", a.Listen)
	if err != nil {
		return err
	}
	a.addr = listener.Addr()
	var adminListener net.Listener
	if a.AdminListen != "" {
		if adminListener, err = open("SIDESIGN_ADMIN_LISTEN", a.AdminListen); err != nil {
			return err
		}
	}
	if a.sandbox {
		if err := a.enterSandbox(); err != nil {
			return err
		}
	}
	for variable, raw := range map[string]string{"SIDESIGN_ACHROMAT_URL": a.AchromatURL, "SIDESIGN_AIGENT_URL": a.AIgentURL} {
		if u := origin(raw); u != nil && own.Include(a.ctx, u) {
			return usageError{fmt.Errorf("%s: %s is sidesign's own listener; it must name the service", variable, raw)}
		}
	}

	opts, err := a.proxyOptions(egress.Transport(a.ctx, own, nil, a.log))
	if err != nil {
		return err
	}
	a.server = proxy.New(listener, opts)
	go a.watch(a.server.Serve)
	fields := []zap.Field{zap.String("listen", describe(a.addr))}
	if adminListener != nil {
		a.serveAdmin(adminListener)
		fields = append(fields, zap.String("admin", describe(adminListener.Addr())))
	}
	a.log.Info("listening", append(fields, zap.String("version", a.version), zap.Bool("sandbox", a.sandbox))...)
	return nil
}

func (a *app) serveAdmin(l net.Listener) {
	opts := admin.Options{Status: a.status, Metrics: a.metrics, Addr: l.Addr(), AllowedHosts: a.AllowedHosts}
	if a.fleet != nil {
		opts.Fleet = a.fleet.Status
	}
	server := plainServer(admin.NewHandler(opts), a.log)
	a.onRelease(func() { _ = server.Close() })
	go a.watch(func() error { return server.Serve(l) })
}

func (a *app) watch(serve func() error) {
	if err := serve(); err != nil && !errors.Is(err, http.ErrServerClosed) {
		a.failed <- err
	}
}

func (a *app) status() admin.Status {
	status := admin.Status{
		Version: a.version, Draining: a.draining.Load(), Sandbox: a.sandbox,
		Listen: describe(a.addr), ReloadErrors: a.files.errors(),
	}
	status.Ready = !status.Draining
	if a.achromat != nil {
		status.Achromat = &admin.Achromat{URL: a.AchromatURL, Status: a.achromat.Status()}
		status.Ready = status.Ready && status.Achromat.Ready
	}
	if a.aigent != nil {
		status.AIgent = &admin.AIgent{URL: a.AIgentURL, KeyStatus: a.aigent.Status()}
	}
	return status
}

// stop gives the requests in flight up to timeout to finish, and releases everything.
func (a *app) stop(timeout time.Duration) {
	a.draining.Store(true)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if a.server.Drain(ctx) != nil && timeout > 0 {
		a.log.Warn("cut the requests, streams and tunnels that outlasted SIDESIGN_SHUTDOWN_TIMEOUT")
	}
	a.release()
}

func (a *app) onRelease(cleanup func()) { a.cleanups = append(a.cleanups, cleanup) }

func (a *app) release() {
	a.cancel()
	for _, cleanup := range slices.Backward(a.cleanups) {
		cleanup()
	}
}
