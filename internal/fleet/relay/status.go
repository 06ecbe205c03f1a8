package relay

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/internal/net/upstream"
	"sidesign/internal/text/rawjson"
)

// A State is one word for how the last exchange with the signer went.
type State string

// The states, as they appear in the status.
const (
	Unconfirmed State = "unconfirmed" // Nothing has been sent yet.
	Confirmed   State = "confirmed"   // The signer answered, and did not refuse the token.
	Refused     State = "refused"     // The signer refused the token.
	Unreachable State = "unreachable" // No answer came from the signer.
)

// States returns every State.
func States() []State { return []State{Unconfirmed, Confirmed, Refused, Unreachable} }

// A SignerState is what a relay knows of its signer, as /status shows it.
type SignerState struct {
	URL   string      `json:"url"`
	State State       `json:"state"`
	Cause string      `json:"cause,omitempty"`
	At    time.Time   `json:"at,omitzero"` // when the last exchange ended
	Fault chain.Fault `json:"-"`           // Cause in its parts
}

var errRefused = chain.Fault{
	Cause:  "the signer refuses this relay's token",
	Advice: "check SIDESIGN_SIGNER_TOKEN_FILE, the token's audience, and that the signer's clients file has a line for it",
}

// Status returns what is known now. It asks the signer nothing.
func (t *Transport) Status() SignerState {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.status
}

// record notes the result of an exchange, and logs each change of state.
func (t *Transport) record(reply *chain.Reply, err error) {
	now := SignerState{State: Confirmed, At: time.Now()}
	switch {
	case err != nil:
		now.State, now.Cause, now.Fault = Unreachable, err.Error(), chain.FaultOf(err)
	case reply.StatusCode == http.StatusUnauthorized && reply.Source() == chain.FromProxy:
		now.State, now.Cause, now.Fault = Refused, errRefused.Error(), errRefused
	}

	t.mu.Lock()
	before := t.status
	now.URL = before.URL
	t.status = now
	t.mu.Unlock()

	peer := "signer"
	if t.opts.IsSidecar {
		peer = "sidecar"
	}
	switch now.State {
	case before.State:
	case Confirmed:
		t.opts.Log.Info("the "+peer+" answers", zap.String(peer, now.URL))
	default:
		t.opts.Log.Warn("cannot use the "+peer, zap.String(peer, now.URL), zap.String("cause", now.Cause))
	}
}

// Check reports why the signer cannot be used, or nil. It spends no quota and no key.
func (t *Transport) Check(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A signer answers this by itself, unless AIgent Sphere is off or shut to us.
	reply, err := t.probe(ctx, http.MethodPost, "/aigent/v0/key")
	if err != nil {
		return err
	}
	if reply.Source() != chain.FromProxy {
		return fmt.Errorf("what answers at %s is not a sidesign (%s); check SIDESIGN_SIGNER_URL", t.opts.Signer, reply.Describe())
	}
	if reply.StatusCode == http.StatusForbidden {
		if reply, err = t.probe(ctx, http.MethodGet, "/achromat/api/v1/health"); err != nil {
			return err
		}
	}
	switch {
	case reply.StatusCode == http.StatusOK || reply.Source() != chain.FromProxy:
		return nil
	case reply.StatusCode == http.StatusUnauthorized:
		return errRefused
	default:
		fields, _ := rawjson.ParseObject(reply.Content)
		return fmt.Errorf("the signer answers %s: %.300q", reply.Describe(), fields.Text("error"))
	}
}

func (t *Transport) probe(ctx context.Context, method, path string) (*chain.Reply, error) {
	reply, err := t.send(ctx, upstream.Message{Method: method, URL: &url.URL{Path: path}, Buffer: true})
	if err == nil {
		_ = reply.Body.Close()
	}
	return reply, err
}
