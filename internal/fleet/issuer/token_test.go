package issuer

import (
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"testing"

	"sidesign/internal/chain"
)

func FuzzToken(f *testing.F) {
	f.Add(`{"alg":"RS256","kid":"1"}`, `{"iss":"https://issuer.test","aud":["sidesign"],"sub":"pod","exp":9999999999}`)
	f.Add(`{"alg":"none"}`, `{"iss":"https://issuer.test","aud":"sidesign","sub":"pod","exp":1e300}`)
	f.Add(`{"alg":"HS256"}`, `{"aud":null,"exp":null}`)
	f.Fuzz(func(t *testing.T, header, claims string) {
		encode := base64.RawURLEncoding.EncodeToString
		token, err := parseToken(encode([]byte(header)) + "." + encode([]byte(claims)) + ".c2lnbmF0dXJl")
		if err != nil {
			if refusal, ok := errors.AsType[*chain.Error](err); !errors.Is(err, ErrNotJWT) && (!ok || refusal.Status != http.StatusUnauthorized) {
				t.Errorf("the refusal is %v", err)
			}
			return
		}
		if token.algorithm == "" || strings.EqualFold(token.algorithm, "none") || strings.HasPrefix(token.algorithm, "HS") {
			t.Errorf("accepted the algorithm %q", token.algorithm)
		}
		if token.objection("https://issuer.test", "sidesign") == nil &&
			(token.Issuer != "https://issuer.test" || !token.Audience.Contains("sidesign") || token.Subject == "" || token.Expiry == nil) {
			t.Errorf("no objection to %+v", token.Claims)
		}
	})
}
