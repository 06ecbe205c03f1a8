// Package relay is the end of the chain in a sidesign that holds no key. It passes
// each request to a shared signer with a token, which the agent never sees.
package relay

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/internal/net/target"
	"sidesign/internal/net/upstream"
	"sidesign/internal/screen/redact"
)

// HostHeader tells the signer by which of its names a forward-proxy client asked for a service.
const HostHeader = chain.OwnHeaderPrefix + "Host"

// headStart is how much longer than the signer a relay waits. The signer may wait
// ten seconds for a key before its own timeout starts, and only it can say
// whether a request has run.
const headStart = 15 * time.Second

// Options configure a [Transport]. All are required.
type Options struct {
	Signer    *url.URL
	Egress    *http.Transport // it is cloned
	Timeout   time.Duration   // the signer's own, for a service's reply
	UserAgent string
	Log       *zap.Logger
	IsSidecar bool // Signer is the sidecar of SIDESIGN_SIDECAR_URL
}

// A Transport sends agents' requests, for any service, to the signer. Close it after use.
type Transport struct {
	opts    Options
	signer  atomic.Pointer[signerClient]
	token   atomic.Pointer[token] // nil for a signer that asks for none
	secrets redact.Secrets

	mu     sync.Mutex
	status SignerState
}

// NewTransport returns a Transport that has no token yet, and trusts the system's roots.
func NewTransport(opts Options) *Transport {
	t := &Transport{opts: opts, status: SignerState{URL: opts.Signer.String(), State: Unconfirmed}}
	t.signer.Store(t.newClient(nil))
	return t
}

// Close closes the connections that are not in use.
func (t *Transport) Close() { t.signer.Load().transport.CloseIdleConnections() }

// Handle implements [chain.Handler]. It sends a request once, and leaves every
// judgement of it to the signer.
func (t *Transport) Handle(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
	prefix := "/" + req.Service.Name
	msg := upstream.MessageFor(req)
	msg.URL = target.URL(prefix+target.Path(req.URL), req.URL.RawQuery)
	msg.Header, msg.Buffer = forSigner(req), req.Route.Kind != chain.Plain && req.Route.Kind != chain.MCP
	reply, err := t.send(ctx, msg)
	if err != nil {
		return nil, err
	}

	location := reply.Header.Get("Location")
	if path, ok := strings.CutPrefix(location, prefix+"/"); ok {
		// The listener puts the prefix back if the agent needs it.
		reply.Header.Set("Location", "/"+strings.TrimLeft(path, "/"))
	}
	return reply, nil
}

func (t *Transport) send(ctx context.Context, msg upstream.Message) (*chain.Reply, error) {
	if token := t.token.Load(); token != nil {
		msg.Credential = token
	}
	reply, err := t.signer.Load().client.Send(ctx, msg)
	if ctx.Err() == nil { // An agent that hangs up tells us nothing about the signer.
		t.record(reply, err)
	}
	if err != nil {
		return nil, err
	}
	return t.secrets.Hide(reply, msg.Method)
}

func forSigner(req *chain.Request) http.Header {
	header := make(http.Header, len(req.Header)+1)
	maps.Copy(header, req.Header)
	// Our listener has judged where the request comes from. The signer would take
	// our own origin for another site.
	header.Del("Origin")
	header.Del("Sec-Fetch-Site")
	if req.Host != "" {
		header.Set(HostHeader, req.Host)
	}
	return header
}
