// Package proxy is the way in over HTTP: it authenticates an agent's request,
// routes it, buffers its body, hands it to the chain, and relays the reply.
//
// It knows no service's protocol. To follow one request, read handler.go, then
// admit.go, route.go, buffer.go and relay.go. The limits are in limits.go.
// Its types are the program's own, so other programs cannot use it.
package proxy

import (
	"context"
	"crypto/tls"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/internal/observe/traffic"
)

// Options configure a [Server]. Services, Chain, Recorder, Log and Metrics are required.
type Options struct {
	Services chain.List
	Chain    chain.Handler

	// Clients, if set, must know every request's caller. If not, every request
	// needs a Host that is the listener's own or in AllowedHosts.
	Clients      Authenticator
	AllowedHosts []string

	// OwnUserOnly refuses the connections of the machine's other users, root aside.
	OwnUserOnly bool

	// TLS, if set, secures the listener. A client certificate that it verifies is
	// offered to Clients when a request has no valid token.
	TLS *tls.Config

	// Intercept, if set, makes the listener a forward proxy as well. It returns
	// the certificate with which to answer for a service's host name.
	Intercept func(hostname string) (*tls.Certificate, error)

	// Tunnel, if set, carries forward-proxy traffic for all other hosts, by its
	// Proxy and DialContext functions. If not, such traffic is refused.
	Tunnel *http.Transport

	Recorder *traffic.Recorder
	Log      *zap.Logger
	Metrics  prometheus.Registerer
}

// An Authenticator knows the clients. It must be safe for concurrent use.
type Authenticator interface {
	// Authenticate returns the client that a credential belongs to now. An error
	// that is a [*chain.Error] says why there is none in words for the caller.
	Authenticate(ctx context.Context, credential chain.Credential) (chain.Principal, error)

	// Recognises reports whether token is meant for us, and so must not reach
	// another host, even if it admits nobody just now. It never waits.
	Recognises(token string) bool
}
