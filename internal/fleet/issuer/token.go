package issuer

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"sidesign/internal/chain"
)

const (
	maxTokenLength = 16 << 10

	// clockLeeway is how far ahead of ours go-oidc lets an issuer's clock be. Expiry has none.
	clockLeeway = 5 * time.Minute
)

// ErrNotJWT says that a token is of some other kind.
var ErrNotJWT = errors.New("not a JWT")

// A token is a JWT as it describes itself. Nothing in it is trusted before
// [keySet.verify] has passed it.
type token struct {
	text             string
	algorithm, keyID string
	claims
}

type claims struct {
	jwt.Claims
	Kubernetes struct {
		Pod struct {
			Name string `json:"name"`
		} `json:"pod"`
	} `json:"kubernetes.io"`
}

func parseToken(text string) (*token, error) {
	if strings.Count(text, ".") != 2 || !strings.HasPrefix(text, "ey") {
		return nil, ErrNotJWT
	}
	if len(text) > maxTokenLength {
		return nil, chain.Unauthenticated("the token is over 16 KiB", "ask the issuer for one with fewer claims")
	}
	parsed, err := jwt.ParseSigned(text, []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	})
	t := &token{text: text}
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&t.claims) != nil {
		return nil, chain.Unauthenticated("the token is not a whole JWT with an RSA, ECDSA or Ed25519 signature", "")
	}
	t.algorithm, t.keyID = parsed.Headers[0].Algorithm, parsed.Headers[0].KeyID
	return t, nil
}

// objection says what is wrong with the claims, in words that a caller can act
// on, or nothing. It costs no signature check and no fetch. The issuer's name
// is empty until it is known.
func (t *token) objection(issuer, audience string) error {
	switch now := time.Now(); {
	case issuer != "" && t.Issuer != issuer:
		return chain.Unauthenticated("the token is from another issuer", fmt.Sprintf("this signer accepts those of %q", issuer))
	case !t.Audience.Contains(audience):
		return chain.Unauthenticated("the token is for another audience", fmt.Sprintf("ask for one with the audience %q", audience))
	case t.Expiry == nil:
		return chain.Unauthenticated("the token has no expiry", "ask for one that has")
	case !now.Before(t.Expiry.Time()):
		return chain.Unauthenticated("the token expired at "+t.Expiry.Time().UTC().Format(time.RFC3339),
			"get a new one, or read its file again")
	case t.NotBefore != nil && now.Add(clockLeeway).Before(t.NotBefore.Time()):
		return chain.Unauthenticated("the token is not valid yet", "check the clocks of the issuer and the signer")
	case t.Subject == "":
		return chain.Unauthenticated("the token has no subject", "ask for one that has")
	}
	return nil
}
