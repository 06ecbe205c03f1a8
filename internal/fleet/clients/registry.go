package clients

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/fleet/issuer"
)

var errUnknownToken = errors.New("unknown token")

// A Registry holds the clients file in force, which a reload can replace at any
// time. It is safe for concurrent use. The zero value admits nobody.
type Registry struct {
	// Issuer verifies the tokens of the file's oidc: lines. It is nil if there is none.
	Issuer *issuer.Issuer

	file        atomic.Pointer[File]
	authorities atomic.Pointer[[]*x509.Certificate]
}

// Use puts f in force.
func (r *Registry) Use(f *File) { r.file.Store(f) }

// File returns the file in force. Before the first [Registry.Use] that is an empty one.
func (r *Registry) File() *File {
	if f := r.file.Load(); f != nil {
		return f
	}
	return new(File)
}

// Trust says which CAs the listener now verifies client certificates with, so
// that a connection does not outlive the CA that let it in.
func (r *Registry) Trust(authorities []*x509.Certificate) { r.authorities.Store(&authorities) }

// Authenticate returns the client that a credential belongs to, with its rules
// as they are now. It is cheap enough to call again while a request runs. The
// error is a [*chain.Error] where there is more to say than that a token is unknown.
func (r *Registry) Authenticate(ctx context.Context, credential chain.Credential) (chain.Principal, error) {
	file := r.File()
	name, ok := file.Lookup(credential.Token)
	var workload chain.Workload
	if !ok {
		subjects, pod, err := r.subjects(ctx, credential)
		if err != nil {
			return chain.Principal{}, err
		}
		_, workload.Subject, _ = strings.Cut(subjects[0], ":")
		workload.Pod = pod
		file = r.File() // The issuer may have taken a while.
		if name, ok = file.match(subjects...); !ok {
			return chain.Principal{}, chain.Unauthenticated(
				fmt.Sprintf("the clients file has no line for %.300q", strings.Join(subjects, " or ")),
				"an operator can add one with `sidesign client add NAME SUBJECT`")
		}
	}
	return chain.Principal{IsClient: true, Name: name, Rules: file.Rules(name), Workload: workload, Credential: credential}, nil
}

// subjects returns the names that a credential proves, each with its label, and the pod that it is bound to, if any.
func (r *Registry) subjects(ctx context.Context, credential chain.Credential) (_ []string, pod string, _ error) {
	if credential.Certificate != nil {
		subjects, err := r.certified(credential)
		return subjects, "", err
	}
	if r.Issuer == nil {
		return nil, "", errUnknownToken
	}
	workload, err := r.Issuer.Verify(ctx, credential.Token)
	return []string{OIDCLabel + workload.Subject}, workload.Pod, err
}

// certified checks again what can have changed since the handshake.
func (r *Registry) certified(credential chain.Credential) ([]string, error) {
	subjects := subjectsOf(credential.Certificate)
	switch expiry := credential.Certificate.NotAfter; {
	case time.Now().After(expiry):
		return nil, chain.Unauthenticated("the client certificate expired at "+expiry.UTC().Format(time.RFC3339)+
			"", "connect again with a new one")
	case credential.Authority != nil && !r.trusts(credential.Authority):
		return nil, chain.Unauthenticated("the client certificate's CA is no longer trusted", "connect again with a new one")
	case len(subjects) == 0:
		return nil, chain.Unauthenticated("the client certificate has no URI or DNS name, "+
			"and its common name does not count", "get one with a subjectAltName")
	}
	return subjects, nil
}

// trusts goes by the key, which a CA keeps when its own certificate is renewed.
func (r *Registry) trusts(authority *x509.Certificate) bool {
	trusted := r.authorities.Load()
	return trusted != nil && slices.ContainsFunc(*trusted, func(c *x509.Certificate) bool {
		return bytes.Equal(c.RawSubjectPublicKeyInfo, authority.RawSubjectPublicKeyInfo)
	})
}

// Recognises reports whether token is meant for this signer, valid or not, and
// so must go nowhere else. It waits for nothing.
func (r *Registry) Recognises(token string) bool {
	_, ok := r.File().Lookup(token)
	return ok || r.Issuer != nil && r.Issuer.Recognises(token)
}
