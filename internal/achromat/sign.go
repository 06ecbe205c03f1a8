package achromat

import (
	"context"
	"net/http"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/internal/net/upstream"
	"sidesign/signer"
)

// The service checks all of these before any handler runs or quota is spent.
const (
	codeExpired  = "AGENT_SIGNATURE_EXPIRED"
	codeUnknown  = "AGENT_KEY_UNKNOWN"
	codeInactive = "AGENT_KEY_INACTIVE"
	codeReplayed = "AGENT_NONCE_REPLAYED"
)

// A signature is the credential of one message. Each attempt is signed afresh.
type signature struct {
	id     *identity
	offset time.Duration // of the service's clock
	body   []byte
	nonce  string // of the latest attempt
}

func (s *signature) AddTo(req *http.Request) error {
	if err := signer.SignRequest(s.id.key, req, s.body, s.id.keeper.clock.raw().Add(s.offset)); err != nil {
		fault := chain.Fault{Kind: chain.CannotSign, Cause: "cannot sign, so nothing was sent: " + err.Error()}
		if req.Context().Err() == nil { // An agent that hangs up says nothing about the key.
			s.id.markSignerFailed(fault)
		}
		refusal := chain.NotReady(fault.Cause, "", time.Second)
		refusal.Fault = fault
		return refusal
	}
	s.id.markSignerWorks()
	s.nonce = req.Header[signer.NonceHeader][0]
	return nil
}

// A sender is [upstream.Client.Send] or [upstream.Client.Fetch].
type sender func(context.Context, upstream.Message) (*chain.Reply, error)

// send signs msg and sends it, and does so once more if the signature was refused
// for a reason that a new one cures. It returns the last nonce even with an error.
func (id *identity) send(ctx context.Context, via sender, msg upstream.Message) (reply *chain.Reply, nonce string, err error) {
	clock := &id.keeper.clock
	sig := &signature{id: id, offset: clock.skew(), body: msg.Body}
	msg.Credential = sig
	for expired, replayed := false, false; ; {
		if reply, err = via(ctx, msg); err != nil {
			return nil, sig.nonce, err
		}
		reply.ClockOffset = sig.offset
		if offset := clock.learn(reply, sig.offset); offset != sig.offset {
			sig.offset = offset
			id.log.Info("now signing by Achromat's clock", zap.Duration("offset", offset))
		}
		switch refusal := refusalIn(reply); {
		case refusal == codeExpired && !expired:
			expired = true
		case refusal == codeReplayed && !replayed && chain.Repeatable(msg.Method):
			replayed = true // net/http resent it below us, and the first copy ran.
		default:
			reply.SignedBy = id.key.PublicKey()
			return reply, sig.nonce, nil
		}
		_ = reply.Body.Close()
	}
}

// refusalIn returns the code with which the service turned a signature or key away, or "".
func refusalIn(reply *chain.Reply) string {
	if reply.Code != codeInactive && reply.Header.Get(chain.StagedHeader) != "" {
		return "" // A test has staged it for its agent to see, so there is nothing to cure.
	}
	if reply.StatusCode != http.StatusUnauthorized && reply.StatusCode != http.StatusForbidden {
		return ""
	}
	return reply.Code
}
