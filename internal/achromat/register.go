package achromat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/internal/net/upstream"
	"sidesign/pow"
	"sidesign/signer"
)

const (
	challengeLifetime = 10 * time.Minute

	// onboardingTimeout bounds each of the two calls, so that a silent service is retried as often as an absent one.
	onboardingTimeout = 20 * time.Second
)

// A failure is why an attempt to register failed, and what to do next.
type failure struct {
	remedy     remedy
	cause      error
	retryAfter time.Duration
}

type challenge struct {
	ID         string `json:"challenge_id"`
	Challenge  string `json:"challenge"`
	Signature  string `json:"challenge_signature"`
	Algorithm  string `json:"algorithm"`
	Difficulty int    `json:"difficulty_bits"`
	ExpiresAt  string `json:"expires_at"`
}

type registration struct {
	PublicKey          string `json:"public_key"`
	ChallengeID        string `json:"challenge_id"`
	ChallengeSignature string `json:"challenge_signature"`
	Nonce              string `json:"nonce"`
	ProofSignature     string `json:"proof_signature"`
}

// register makes one attempt: challenge, proof of work, registration.
func (id *identity) register(ctx context.Context) *failure {
	// The challenge is bound to the network that asked for it. Behind a NAT
	// pool or on a dual-stack host, only one connection is sure to be one address.
	client, done := id.keeper.opts.Client.Dedicated()
	defer done()

	content, f := id.onboard(ctx, client, http.MethodGet, pathChallenge, nil)
	if f != nil {
		return f
	}
	var ch challenge
	if json.Unmarshal(content, &ch) != nil || ch.ID == "" || ch.Challenge == "" {
		return &failure{cause: errors.New("the service's reply is not a challenge")}
	}
	nonce, f := id.solve(ctx, ch)
	if f != nil {
		return f
	}
	proof, err := signer.ProvePossession(ctx, id.key, ch.Challenge)
	if err != nil {
		return &failure{cause: chain.Fault{Kind: chain.CannotSign, Cause: "cannot sign: " + err.Error()}}
	}
	body, _ := json.Marshal(registration{ // Strings always marshal.
		PublicKey: id.key.PublicKey(), ChallengeID: ch.ID, ChallengeSignature: ch.Signature,
		Nonce: nonce, ProofSignature: proof,
	})
	_, f = id.onboard(ctx, client, http.MethodPost, pathRegister, body)
	return f
}

// onboard makes one of the two unsigned calls, and returns its JSON reply.
func (id *identity) onboard(ctx context.Context, client *upstream.Client, method, path string, body []byte) ([]byte, *failure) {
	ctx, cancel := context.WithTimeout(ctx, onboardingTimeout)
	defer cancel()
	target := &url.URL{Path: path}
	if ref := id.keeper.opts.Ref; ref != "" {
		target.RawQuery = url.Values{"ref": {ref}}.Encode()
	}
	reply, err := client.Fetch(ctx, upstream.Message{Method: method, URL: target, Body: body})
	if err != nil {
		return nil, &failure{remedy: askAfterLoss, cause: err}
	}
	if reply.StatusCode/100 == 2 && json.Valid(reply.Content) {
		return reply.Content, nil
	}
	remedy, cause, advice := diagnose(reply)
	return nil, &failure{remedy, chain.Fault{Cause: cause + " (" + reply.Describe() + ")", Advice: advice}, reply.RetryAfter()}
}

func diagnose(reply *chain.Reply) (_ remedy, cause, advice string) {
	switch reply.Code {
	case "AGENT_KEY_EXISTS", "CHALLENGE_USED":
		return askAfterRace, "another process may have registered this key", ""
	case "CHALLENGE_EXPIRED", "CHALLENGE_INVALID", "INVALID_CHALLENGE":
		return tryAgain, "the service no longer accepts its challenge", ""
	case "CHALLENGE_WRONG_NETWORK":
		return tryAgain, "the egress address changed between the challenge and the registration", ""
	case "REGISTRATION_LIMIT":
		return waitForAllowance, "this network has used its ten registrations a day, " +
				"or its provider's whole network (such as a cloud's) its 500",
			"wait, or set ACHROMAT_AGENT_KEY_FILE to a key that is already registered"
	case "INVALID_REQUEST", "POW_INVALID", "PROOF_OF_POSSESSION_FAILED":
		return retryThenWait, "the service refused the registration",
			"if this lasts, its protocol has changed and sidesign needs an upgrade"
	}
	if reply.StatusCode == http.StatusTooManyRequests { // RATE_LIMITED, or the edge's own limit
		return waitForMinute, "this network has used its ten onboarding calls a minute", ""
	}
	return tryAgain, "the service has a fault", "" // SERVICE_MISCONFIGURED, and whatever it has not documented
}

// solve does the proof of work, for as long as the challenge lasts.
func (id *identity) solve(ctx context.Context, ch challenge) (string, *failure) {
	if ch.Algorithm != pow.Algorithm {
		return "", &failure{remedy: waitForChange, cause: fmt.Errorf(
			"the service asks for the unknown proof-of-work algorithm %.40q; sidesign needs an upgrade", ch.Algorithm)}
	}
	lifetime := challengeLifetime
	if expiry, err := time.Parse(time.RFC3339, ch.ExpiresAt); err == nil {
		lifetime = min(lifetime, expiry.Sub(id.keeper.clock.raw())-id.keeper.clock.skew())
	}
	ctx, cancel := context.WithTimeout(ctx, lifetime)
	defer cancel()

	seconds := 0
	puzzle := pow.Puzzle{Challenge: ch.Challenge, PublicKey: id.key.PublicKey(), Difficulty: ch.Difficulty}
	nonce, err := puzzle.Solve(ctx, func(hashes uint64) {
		if seconds%5 == 0 {
			id.log.Info("solving the proof of work", zap.Int("difficulty_bits", ch.Difficulty), zap.Uint64("hashes", hashes),
				zap.Int("percent_of_expected", int(100*math.Ldexp(float64(hashes), -ch.Difficulty))))
		}
		seconds++
	})
	switch {
	case err == nil:
		id.log.Info("solved the proof of work", zap.Int("difficulty_bits", ch.Difficulty))
		return nonce, nil
	case ctx.Err() != nil:
		return "", &failure{cause: chain.Fault{
			Cause:  fmt.Sprintf("the challenge expired before its %d-bit proof of work was solved", ch.Difficulty),
			Advice: "more CPU would help",
		}}
	default:
		return "", &failure{remedy: waitForChange, cause: fmt.Errorf("the service's challenge is refused: %w", err)}
	}
}
