package achromat

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/net/upstream"
	"sidesign/signer"
)

// checkTimeout keeps a silent service from holding up readiness.
const checkTimeout = 10 * time.Second

var errIntercepted = chain.Fault{
	Cause:  "another sidesign, or something else with a key of its own, answers in Achromat's place",
	Advice: "SIDESIGN_ACHROMAT_URL and HTTPS_PROXY must lead to the service itself",
}

// maintain is the one goroutine that checks and registers an identity, however
// many requests are waiting for it. It returns when ctx ends.
func (id *identity) maintain(ctx context.Context) {
	// An empty update wakes the requests that wait for this identity, so that they find its successor.
	defer id.update(func(*snapshot) {})
	if id.keeper.opts.Lazy {
		select {
		case <-id.wake:
		case <-ctx.Done():
			return
		}
	}
	var attempts pace
	for {
		var next <-chan time.Time
		if wait, settled := id.step(ctx, &attempts); !settled {
			next = id.keeper.clock.after(wait)
		}
		select {
		case <-next:
		case <-id.wake:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return
		}
	}
}

// step asks the service about the key, and registers it if it is unknown and an
// attempt is due. Asking first is what makes a lost 201, or another process
// with the same key, cost nothing.
func (id *identity) step(ctx context.Context, pace *pace) (wait time.Duration, settled bool) {
	now, seen, mark := id.keeper.clock.raw, id.snapshot(), id.keeper.lease.Mark()
	state, err := id.ask(ctx)
	switch {
	case ctx.Err() != nil:
		return 0, true
	case err != nil:
		id.markUnanswered(err)
		if v := id.snapshot(); v.unregistered() {
			return pace.poll(now(), v.stalled), false
		}
		return backoff(seen.failures), false
	case state == chain.Confirmed:
		id.markConfirmed("Achromat identity confirmed")
		return 0, true
	case state == chain.Revoked:
		id.markRevoked()
		return 0, true
	}

	id.markUnknown(seen)
	if pace.due(now()) {
		id.update(func(v *snapshot) {
			v.KeyStatus, v.stalled = registering, false
		})
		finish, isOurs := id.keeper.lease.Take(ctx, mark)
		if !isOurs { // Another process may have registered the key, so the service is asked again.
			return 0, false
		}
		f := id.register(ctx)
		finish(f != nil && ctx.Err() == nil) // To be interrupted is not to fail.
		if ctx.Err() != nil {
			return 0, true
		}
		until := pace.attempted(now(), f)
		if f == nil {
			id.markConfirmed("registered with Achromat")
			return 0, true
		}
		id.markPostponed(f, until)
		if f.remedy == askAfterLoss || f.remedy == askAfterRace {
			return 0, false
		}
	}
	return pace.poll(now(), id.snapshot().stalled), false
}

// ask returns Confirmed, Revoked, or Registering for a key that is unknown. It spends no quota.
func (id *identity) ask(ctx context.Context) (chain.KeyState, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	reply, _, err := id.send(ctx, id.keeper.opts.Client.Fetch, upstream.Message{
		Method: http.MethodGet, URL: &url.URL{Path: pathMe},
	})
	switch {
	case err != nil:
		return "", err
	case signerIn(reply) != "" && signerIn(reply) != id.key.PublicKey():
		return "", errIntercepted
	case reply.StatusCode == http.StatusOK && json.Valid(reply.Content):
		return chain.Confirmed, nil
	case refusalIn(reply) == codeUnknown:
		return chain.Registering, nil
	case refusalIn(reply) == codeInactive:
		return chain.Revoked, nil
	default:
		return "", chain.Fault{
			Cause:  pathMe + " gave no usable answer (" + reply.Describe() + ")",
			Advice: "check SIDESIGN_ACHROMAT_URL if this lasts",
		}
	}
}

// signerIn returns the public key that a reply from agents/me names, or "".
func signerIn(reply *chain.Reply) string {
	var me struct {
		Agent struct {
			PublicKey string `json:"public_key"`
		} `json:"agent"`
	}
	_ = json.Unmarshal(reply.Content, &me) // Any other reply names no key.
	return me.Agent.PublicKey
}

// checkDirect returns an error if another sidesign stands before the service. It
// asks with no signature, which the service itself would answer for no key.
func (k *Keeper) checkDirect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	reply, err := k.opts.Client.Fetch(ctx, upstream.Message{Method: http.MethodGet, URL: &url.URL{Path: pathMe}})
	if err == nil && (signerIn(reply) != "" || refusalIn(reply) == codeInactive || reply.Source() == chain.FromProxy) {
		return errIntercepted
	}
	return nil // A service that cannot be reached is for the registration to report.
}

// Ask asks the service about key once, which registers nothing and spends no quota.
// The state is Confirmed, Revoked, or Registering for a key that the service does
// not know. It needs no call of [Keeper.Use].
func (k *Keeper) Ask(ctx context.Context, key signer.Signer) (chain.KeyState, error) {
	return newIdentity(k, key, nil).ask(ctx)
}

// Register sees to it that the service knows key, without putting it to use.
// Unlike [Keeper.Use], it gives up rather than wait long.
func (k *Keeper) Register(ctx context.Context, key signer.Signer) error {
	const maxFailures = 5
	id := k.start(ctx, key)
	defer k.Wait()
	defer id.stop()
	for {
		v := id.snapshot()
		switch {
		case v.State == chain.Confirmed:
			return nil
		case v.State == chain.Revoked:
			return errors.New("the service has revoked the key")
		case v.stalled, v.intercepted, v.failures >= maxFailures:
			return errors.New(v.Cause)
		}
		select {
		case <-v.outdated:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
