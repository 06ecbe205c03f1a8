package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"sidesign/proxy/forward"
	"sidesign/proxy/limit"
)

// drainGrace is how long a connection may stay silent during a drain. Its client
// may have a request on the wire, and could not tell a lost one from one that ran.
const drainGrace = 250 * time.Millisecond

// A Server serves agents on one listener.
type Server struct {
	opts         Options
	listener     *listener
	http         *http.Server
	intercepted  *forward.Listener
	largeReplies *limit.Limiter
	inFlight     prometheus.Gauge
	draining     atomic.Bool
}

// New returns a Server that will serve on l, and owns it.
func New(l net.Listener, opts Options) *Server {
	s := &Server{
		opts: opts, intercepted: forward.NewListener(l.Addr()), largeReplies: limit.New(maxLargeReplies),
		listener: &listener{
			Listener: l, tls: opts.TLS, log: opts.Log, sockets: map[*socket]struct{}{},
			connections: limit.New(maxConnections), slots: limit.New(maxSlots),
		},
	}
	s.registerMetrics()

	errorLog, _ := zap.NewStdLogAt(opts.Log, zap.WarnLevel) // It fails only for an unknown level.
	var onlyHTTP1 http.Protocols
	onlyHTTP1.SetHTTP1(true) // One request to a connection keeps the limits simple, and CONNECT possible.
	s.http = &http.Server{
		Handler:                      http.HandlerFunc(s.handle),
		Protocols:                    &onlyHTTP1,
		DisableGeneralOptionsHandler: true,
		MaxHeaderBytes:               maxHeaderBytes,
		ReadTimeout:                  readTimeout,
		IdleTimeout:                  idleTimeout,
		ConnState:                    trackState,
		ConnContext:                  withConn,
		ErrorLog:                     errorLog,
	}
	return s
}

// Serve serves until [Server.Drain] is called, and then returns nil.
func (s *Server) Serve() error {
	// One http.Server for both ways in gives intercepted requests the same limits.
	go func() { _ = s.http.Serve(s.intercepted) }()
	if err := s.http.Serve(s.listener); !errors.Is(err, net.ErrClosed) && !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Drain stops accepting connections, and answers what comes on the open ones,
// closing each after its reply. When ctx ends, it cuts those that are left and
// returns ctx's error.
//
// It does not use [http.Server.Shutdown], which drops a request that is just
// arriving and cannot see tunnels.
func (s *Server) Drain(ctx context.Context) error {
	defer s.http.Close()
	defer s.intercepted.Close()
	_ = s.listener.Close()
	s.draining.Store(true)

	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for start := time.Now(); ; {
		open := s.listener.open()
		if len(open) == 0 {
			return nil
		}
		for _, c := range open {
			if ctx.Err() != nil || min(c.idleFor(), time.Since(start)) > drainGrace {
				_ = c.Close()
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		<-tick.C
	}
}
