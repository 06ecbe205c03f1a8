package issuer

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"go.uber.org/zap"

	"sidesign/internal/chain"
)

const testIssuer = "https://issuer.test"

func newKey(id string) jose.JSONWebKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return jose.JSONWebKey{Key: key, KeyID: id}
}

// sign returns a token for ann that is good for an hour, unless change spoils it.
func sign(key jose.JSONWebKey, change func(*jwt.Claims)) string {
	claims := jwt.Claims{Issuer: testIssuer, Subject: "ann", Audience: jwt.Audience{"sidesign"}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))}
	if change != nil {
		change(&claims)
	}
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: key}, nil)
	token, _ := jwt.Signed(signer).Claims(claims).Serialize()
	return token
}

// A fakeSource hangs while it has nothing published.
type fakeSource struct {
	now     atomic.Pointer[published]
	fetches atomic.Int32
}

func (*fakeSource) String() string { return testIssuer }

func (s *fakeSource) fetch(ctx context.Context) (*published, error) {
	s.fetches.Add(1)
	if found := s.now.Load(); found != nil {
		return found, nil
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func (s *fakeSource) publish(keys ...jose.JSONWebKey) {
	found := &published{Name: testIssuer, Keys: []json.RawMessage{[]byte(`{"kty":"future"}`)}}
	for _, key := range keys {
		text, _ := key.Public().MarshalJSON()
		found.Keys = append(found.Keys, text)
	}
	s.now.Store(found)
}

func start(t *testing.T, source Source) *Issuer {
	i := New(source, "sidesign", zap.NewNop())
	go i.Run(t.Context())
	synctest.Wait()
	return i
}

func want(t *testing.T, i *Issuer, token string, status int, words string) {
	t.Helper()
	workload, err := i.Verify(t.Context(), token)
	if refusal, ok := errors.AsType[*chain.Error](err); ok {
		if refusal.Status != status || !strings.Contains(refusal.Message, words) || strings.Contains(refusal.Message, token) {
			t.Errorf("got %d %v, want %d %q", refusal.Status, err, status, words)
		}
	} else if err != nil || status != 200 || workload.Subject != words {
		t.Errorf("got %q, %v, want %d %q", workload, err, status, words)
	}
}

func TestSignatureIssuerAudienceAndExpiryAreAllRequired(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		key, source := newKey("1"), new(fakeSource)
		source.publish(key)
		i, good := start(t, source), sign(key, nil)
		want(t, i, good, 200, "ann")
		for words, token := range map[string]string{
			"another issuer":   sign(key, func(c *jwt.Claims) { c.Issuer += "/" }),
			"another audience": sign(key, func(c *jwt.Claims) { c.Audience = nil }),
			"no expiry":        sign(key, func(c *jwt.Claims) { c.Expiry = nil }),
			"no subject":       sign(key, func(c *jwt.Claims) { c.Subject = "" }),
			"not valid yet":    sign(key, func(c *jwt.Claims) { c.NotBefore = c.Expiry }),
			"not the issuer's": sign(newKey("1"), nil),
			"does not publish": sign(newKey("2"), nil),
			"not a whole JWT":  "eyJhbGciOiJub25lIn0." + strings.Split(good, ".")[1] + ".",
		} {
			want(t, i, token, 401, words)
			time.Sleep(retryInterval)
		}
		if n := remembered(i.keys.Load()); n != 1 {
			t.Errorf("%d tokens are remembered", n)
		}
		time.Sleep(time.Hour)
		want(t, i, good, 401, "expired at")
		if !i.Recognises(good) || i.Recognises(sign(key, func(c *jwt.Claims) { c.Audience = jwt.Audience{"vault"} })) {
			t.Error("a token is ours by its issuer and audience alone")
		}
	})
}

func TestKeysComeAndGoAtABoundedRate(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		old, next, source := newKey("old"), newKey("next"), new(fakeSource)
		source.publish(old)
		i, token := start(t, source), sign(old, nil)
		source.publish(old, next)
		want(t, i, sign(next, nil), 200, "ann")
		for n := range 200 {
			if n%50 == 0 && n > 0 {
				want(t, i, sign(newKey(fmt.Sprint(n)), nil), 401, "does not publish")
			} else {
				want(t, i, sign(newKey(fmt.Sprint(n)), nil), 503, "try again")
			}
			time.Sleep(100 * time.Millisecond)
		}
		if n := source.fetches.Load(); n != 5 {
			t.Errorf("%d fetches in 20 s", n)
		}
		want(t, i, token, 200, "ann")
		source.publish(next)
		time.Sleep(refreshInterval)
		want(t, i, token, 401, "does not publish")
	})
}

func TestAHungIssuerHoldsUpOnlyUnknownKeys(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		key, source := newKey("1"), new(fakeSource)
		i, began := start(t, source), time.Now()
		want(t, i, sign(key, nil), 503, "try again")
		want(t, i, sign(key, nil), 503, "try again")
		if waited := time.Since(began); waited != callerWait {
			t.Errorf("callers waited %v", waited)
		}
		source.publish(key)
		time.Sleep(fetchTimeout + retryInterval)
		source.now.Store(nil)
		time.Sleep(24 * time.Hour)
		began = time.Now()
		want(t, i, sign(key, nil), 200, "ann")
		if status := i.Status(); time.Since(began) != 0 || status.Keys != 1 || status.Error == "" {
			t.Errorf("after %v, the status is %+v", time.Since(began), status)
		}
	})
}

func TestRememberedTokensAreBounded(t *testing.T) {
	t.Parallel()
	set := newKeySet(new(published))
	for n := range maxRemembered + 10 {
		set.verified.Add(tokenHash{byte(n), byte(n >> 8)}, identity{})
	}
	if remembered(set) != maxRemembered {
		t.Errorf("%d are remembered", remembered(set))
	}
}

func TestThePodsTokenGoesToTheAPIServerAlone(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another server was asked") }))
	defer elsewhere.Close()
	key, _ := new(newKey("1")).Public().MarshalJSON()
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch token := r.Header.Get("Authorization"); {
		case token == "Bearer moved":
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		case token != "Bearer fresh":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == discoveryPath:
			fmt.Fprintf(w, `{"issuer":%q,"jwks_uri":%q}`, testIssuer, elsewhere.URL+clusterKeys)
		case r.URL.Path == clusterKeys:
			fmt.Fprintf(w, `{"keys":[%s]}`, key)
		}
	}))
	defer api.Close()
	source := cluster{api.URL, t.TempDir()}
	for _, step := range []struct{ file, content, want string }{
		{"ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})), "automountServiceAccountToken"},
		{"token", "stale", "answers 401"},
		{"token", "moved", "answers 302"},
		{"token", "fresh\n", testIssuer + " 1 <nil>"},
		{"ca.crt", "", "unknown authority"},
	} {
		if err := os.WriteFile(filepath.Join(source.accountDir, step.file), []byte(step.content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintln(Check(t.Context(), source)); !strings.Contains(got, step.want) {
			t.Errorf("got %q, want %q", got, step.want)
		}
	}
}

func TestAWrongDiscoveryDocumentSaysWhy(t *testing.T) {
	t.Parallel()
	for document, want := range map[string]string{
		`<html>`:                          "does not give JSON",
		`{"issuer":"https://other.test"}`: "calls itself",
		`{"issuer":"SELF","jwks_uri":"ftp://127.0.0.1/"}`:   "not an https URL",
		`{"issuer":"SELF/","jwks_uri":"SELF/k"}`:            "no list of keys",
		`{"issuer":"SELF","jwks_uri":"SELF/k","keys":[{}]}`: "publishes no",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = strings.NewReplacer("SELF", "http://"+r.Host).WriteString(w, document)
		}))
		address, err := ParseAddress(server.URL)
		if err == nil {
			_, _, err = Check(t.Context(), provider{address.url, server.Client().Transport})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		server.Close()
	}
}

func remembered(set *keySet) int { return set.verified.Len() }

func TestAKeyThatComesJustAfterAStrangersIsNotRefusedForGood(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		old, next, source := newKey("old"), newKey("next"), new(fakeSource)
		source.publish(old)
		i := start(t, source)
		want(t, i, sign(newKey("stranger"), nil), 401, "does not publish")
		source.publish(old, next)
		want(t, i, sign(next, nil), 503, "try again")
		time.Sleep(retryInterval)
		want(t, i, sign(next, nil), 200, "ann")
	})
}
