package proxy

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"sidesign/internal/chain"
)

// watchInterval is how soon a client that has lost its rights loses what it has running.
const watchInterval = time.Second

// watch closes the agent's connection, and calls end, if its client loses the
// right to what is running before stop is called. Replies and tunnels need this,
// since they have no next request at which to be refused.
func (s *Server) watch(e *exchange, end func()) (stop func()) {
	if s.opts.Clients == nil {
		return func() {}
	}
	principal, req, socket := e.Principal, e.Request, e.conn.socket
	ctx, cancel := context.WithCancel(context.Background())
	var outcome sync.Once // Once stop has returned, the connection may serve somebody else.

	// Nearly every reply is over by then, and so costs no goroutine.
	timer := time.AfterFunc(watchInterval, func() {
		for s.stillAllowed(ctx, principal, req) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(watchInterval):
			}
		}
		outcome.Do(func() {
			_ = socket.Close()
			end()
		})
	})
	return func() {
		outcome.Do(func() {})
		timer.Stop()
		cancel()
	}
}

// stillAllowed reports whether the credential still proves the same client, and
// that client may still make req, which is nil for traffic to another host.
func (s *Server) stillAllowed(ctx context.Context, was chain.Principal, req *chain.Request) bool {
	now, err := s.opts.Clients.Authenticate(ctx, was.Credential)
	switch {
	case err != nil:
		return isUndecided(err) // An issuer's outage ends nothing.
	case now.Name != was.Name:
		return false
	case req == nil:
		return true
	}
	again := *req
	again.Principal = now
	return chain.CheckRules(&again) == nil
}

// isUndecided reports whether an [Authenticator] could not tell, rather than said no.
func isUndecided(err error) bool {
	refusal, ok := errors.AsType[*chain.Error](err)
	return ok && refusal.Status == http.StatusServiceUnavailable
}
