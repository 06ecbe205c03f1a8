package achromat

import (
	"context"
	"net/http"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/service"
	"sidesign/internal/upstream"
)

// The service checks all of these before any handler runs or quota is spent.
const (
	codeExpired  = "AGENT_SIGNATURE_EXPIRED"
	codeUnknown  = "AGENT_KEY_UNKNOWN"
	codeInactive = "AGENT_KEY_INACTIVE"
	codeReplayed = "AGENT_NONCE_REPLAYED"
)

// maxHeals bounds how often one request waits for the key to be registered.
const maxHeals = 2

// sendSigned sends an agent's request. If the key turns out to be unknown, the
// request waits for the registration and is sent again.
func (s *Service) sendSigned(req *http.Request, msg upstream.Message) (*http.Response, error) {
	var giveUp <-chan time.Time
	for heals := 0; ; {
		id := s.current.Load()
		seen := id.view()
		if seen.unregistered() {
			if giveUp == nil {
				giveUp = time.After(s.patience)
			}
			if err := s.await(req.Context(), seen, giveUp); err != nil {
				return nil, err
			}
			continue
		}

		resp, err := id.exchange(req.Method, msg, func(msg upstream.Message) (*http.Response, error) {
			return s.opts.Client.Send(req, msg)
		})
		if err != nil {
			return nil, err
		}
		switch refusal := refusalIn(resp); {
		case refusal == codeUnknown:
			id.forgotten(seen)
			if heals++; heals <= maxHeals {
				_ = resp.Body.Close()
				continue
			}
		case refusal == codeInactive:
			id.revoked()
		case seen.State == service.Revoked && resp.StatusCode == http.StatusOK:
			id.recheck()
		}
		return resp, nil
	}
}

// await returns nil once seen is out of date, or the reason not to wait for that.
func (s *Service) await(ctx context.Context, seen *view, giveUp <-chan time.Time) error {
	if !seen.stalled {
		select {
		case <-seen.outdated:
			return nil
		case <-giveUp:
		case <-ctx.Done():
		}
	}
	wait := shortPoll
	if seen.stalled {
		wait = seen.RetryAt.Sub(s.clock.raw())
	}
	return service.NotReady("the Achromat key is not registered yet: "+seen.Cause, wait)
}

// exchange signs msg afresh for each call of send, and calls it once more when
// the first signature was refused for a reason that a new one cures.
// A Credential in msg gets to see each signed request.
func (id *identity) exchange(method string, msg upstream.Message, send func(upstream.Message) (*http.Response, error)) (*http.Response, error) {
	clock := &id.service.clock
	signed := upstream.Message{Body: msg.Body, Credential: func(req *http.Request) {
		id.key.Sign(req, msg.Body, clock.now())
		if msg.Credential != nil {
			msg.Credential(req)
		}
	}}
	for expired, replayed := false, false; ; {
		resp, err := send(signed)
		if err != nil {
			return nil, err
		}
		if clock.learn(resp) {
			id.log.Info("now signing by Achromat's clock", zap.Duration("offset", clock.skew()))
		}
		switch refusal := refusalIn(resp); {
		case refusal == codeExpired && !expired:
			expired = true
		case refusal == codeReplayed && !replayed && service.Repeatable(method):
			replayed = true // net/http resent it below us, and the first copy ran.
		default:
			return resp, nil
		}
		_ = resp.Body.Close()
	}
}

// refusalIn returns the code with which the service turned a signature or key away, or "".
func refusalIn(resp *http.Response) string {
	if resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
		return ""
	}
	return upstream.Code(resp)
}
