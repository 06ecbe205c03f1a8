package achromat

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/net/upstream"
)

// maxRegistrationWaits bounds how often one request is held back because the
// service does not know the key.
const maxRegistrationWaits = 2

// A Transport sends agents' requests to Achromat, signed where the route calls for that.
type Transport struct {
	keeper *Keeper
	api    *upstream.Client
	pages  *upstream.Client // for pages that agents ask the canonical host for

	registrationWait time.Duration // how long a request waits for a registration
}

// NewTransport returns a Transport that signs with the keeper's key.
func NewTransport(keeper *Keeper) *Transport {
	api := keeper.opts.Client
	t := &Transport{keeper: keeper, api: api, pages: api, registrationWait: 10 * time.Second}
	if keeper.opts.Lazy { // Its process ends with the request, and would take an unfinished registration with it.
		t.registrationWait = 30 * time.Second
	}
	if api.Origin().String() == "https://"+apiHost {
		t.pages = api.At(&url.URL{Scheme: "https", Host: canonicalHost})
	}
	return t
}

// Handle implements [chain.Handler]. The replies to recalls and calibrations come buffered.
func (t *Transport) Handle(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
	switch {
	case req.Route.Keyed:
		return t.sendSigned(ctx, req)
	case isCanonicalPage(req):
		return t.pages.Send(ctx, upstream.MessageFor(req))
	case req.Route.Name == routeRegister:
		t.keeper.opts.Log.Warn("an agent is registering a key of its own: sidesign signs with its own key, " +
			"so that one goes unused and spends one of the network's ten registrations a day")
	}
	return t.api.Send(ctx, upstream.MessageFor(req))
}

// sendSigned sends req under the current identity. If the key turns out to be
// unknown, the request waits for the registration and is sent again.
func (t *Transport) sendSigned(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
	msg := upstream.MessageFor(req)
	msg.Buffer = req.HasCall()
	var giveUp <-chan time.Time
	for waits := 0; ; {
		id := t.keeper.current.Load()
		seen := id.snapshot()
		if seen.unregistered() {
			if giveUp == nil {
				giveUp = time.After(t.registrationWait)
			}
			if err := t.await(ctx, seen, giveUp); err != nil {
				return nil, err
			}
			continue
		}

		reply, nonce, err := id.send(ctx, t.api.Send, msg)
		if req.Outcome.Nonce = nonce; err != nil {
			return nil, err
		}
		switch refusal := refusalIn(reply); {
		case refusal == codeUnknown:
			if id.markUnknown(seen) {
				id.recheck() // That check leads to the registration.
			}
			if waits++; waits <= maxRegistrationWaits {
				_ = reply.Body.Close()
				continue
			}
		case refusal == codeInactive:
			id.markRevoked()
		case seen.State == chain.Revoked && reply.StatusCode == http.StatusOK:
			id.recheck()
		}
		return reply, nil
	}
}

// await returns nil once seen is out of date, or the reason not to wait for that.
func (t *Transport) await(ctx context.Context, seen *snapshot, giveUp <-chan time.Time) error {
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
		wait = seen.RetryAt.Sub(t.keeper.clock.raw())
	}
	return chain.NotReady("the Achromat key is not registered yet: "+seen.Fault.Cause, seen.Fault.Advice, wait)
}
