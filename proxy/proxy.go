// Package proxy offers sidesign's listener to other Go programs: it admits an
// agent's request, picks a service for it, buffers its body, and relays the
// service's reply.
//
// Each service is an [http.RoundTripper] that adds its own credential and
// decides where the request goes.
package proxy

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"sidesign/internal/inbound"
	"sidesign/internal/record"
	"sidesign/internal/screen"
	"sidesign/internal/service"
)

// Options configure a [Server]. Services, Log and Metrics are required.
type Options struct {
	// Services are tried in order. The last gets the paths that none claims.
	Services []Service

	// Authenticate names the client that a token belongs to. If it is set, every
	// request needs a valid token. If not, every request needs a Host that is
	// the listener's own or in AllowedHosts.
	Authenticate func(token string) (client string, ok bool)
	AllowedHosts []string

	// TLS, if set, secures the listener.
	TLS *tls.Config

	// Intercept, if set, makes the listener a forward proxy as well. It returns
	// the certificate with which to answer for a service's host name.
	Intercept func(hostname string) (*tls.Certificate, error)

	// Tunnel, if set, carries forward-proxy traffic for all other hosts, by its
	// Proxy and DialContext functions. If not, such traffic is refused.
	Tunnel *http.Transport

	Log     *zap.Logger
	Metrics prometheus.Registerer
}

// A Service is somewhere that requests can go.
type Service struct {
	// Name labels the service, and /NAME/… reaches it less that prefix.
	Name string

	// Paths reach it as they are. One that ends in a slash stands for all below it.
	Paths []string

	// Host reaches it through the forward proxy, as do Origin's host and port.
	Host string

	// Origin is where Transport sends requests. Nil means that the service is off.
	Origin *url.URL

	// Route names a path for the metrics, from a small fixed set.
	Route func(path string) string

	// Transport gets requests with a target in normal form and no host, a body
	// that is in memory, and none of the agent's credentials.
	Transport http.RoundTripper
}

// A Server serves agents on one listener.
type Server struct{ inner *inbound.Server }

// New returns a Server that will serve on l, and owns it.
func New(l net.Listener, opts Options) *Server {
	inner := inbound.Options{
		Chain: service.Chain(), AllowedHosts: opts.AllowedHosts, TLS: opts.TLS, Intercept: opts.Intercept, Tunnel: opts.Tunnel,
		Recorder: record.New(new(screen.Screen), opts.Log, opts.Metrics), Log: opts.Log, Metrics: opts.Metrics,
	}
	for _, s := range opts.Services {
		inner.Services = append(inner.Services, s.adapt())
	}
	if opts.Authenticate != nil {
		inner.Clients = tokens(opts.Authenticate)
	}
	return &Server{inbound.New(l, inner)}
}

// Serve serves until [Server.Drain] is called, and then returns nil.
func (s *Server) Serve() error { return s.inner.Serve() }

// Drain stops accepting connections, and answers what comes on the open ones,
// closing each after its reply. When ctx ends, it cuts those that are left and
// returns ctx's error.
func (s *Server) Drain(ctx context.Context) error { return s.inner.Drain(ctx) }
